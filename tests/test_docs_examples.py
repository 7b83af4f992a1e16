"""Runs the curl and Python client examples of the README and docs/, in the order of each page, against one server."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import serving

ROOT = Path(__file__).parent.parent
DOCUMENTED_URL = "http://127.0.0.1:8000"
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
CLIENT_IMPORT = re.compile(r"^\s*from polyrec import .*Client", re.MULTILINE)
# Without --fail, curl takes an error reply for a success.
STRICT_SHELL = 'set -eo pipefail; curl() { command curl --disable --noproxy "*" --fail -sS --max-time 60 "$@"; }\n'


def blocks(page, *languages):
    return [text for _, language, text in FENCE.findall(page.read_text(encoding="utf-8")) if language in languages]


def commands(block):
    """A command goes on while its line ends in a backslash or a quote is open."""
    command = ""
    for line in block.splitlines(keepends=True):
        command += line
        try:
            shlex.split(command.rstrip("\n"), comments=True)
        except ValueError:
            continue
        yield command
        command = ""
    assert not command, f"unfinished command: {command}"


def curl_examples(page):
    """Only curl's lines: a block may also install or start something."""
    found = [command for block in blocks(page, "sh", "bash") for command in commands(block)]
    return [command for command in found if re.match(r"\s*(\w+=\$\()?curl ", command) and DOCUMENTED_URL in command]


def client_examples(page):
    """A page's Python blocks are one program, from the block that imports a client on."""
    python = blocks(page, "python")
    return next((python[number:] for number, block in enumerate(python) if CLIENT_IMPORT.search(block)), [])


def pages_with(examples):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [pytest.param(examples(page), id=page.name) for page in pages if examples(page)]


@pytest.fixture(scope="module")
def url(trained_home, tmp_path_factory):
    with serving(shutil.copytree(trained_home, tmp_path_factory.mktemp("docs") / "home")) as server:
        yield server.url


def run(program, source, url, folder):
    script = folder / "examples"
    script.write_text(source.replace(DOCUMENTED_URL, url), encoding="utf-8")
    result = subprocess.run([*program, script], cwd=folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("examples", pages_with(curl_examples))
def test_curl_examples(examples, url, tmp_path):
    run(["bash", "-x"], STRICT_SHELL + "".join(examples), url, tmp_path)


@pytest.mark.parametrize("examples", pages_with(client_examples))
def test_client_examples(examples, url, tmp_path):
    # An example may rely on the client's default address, which is the documented one.
    defaults = (
        "import polyrec\n"
        "for kind in polyrec.Client, polyrec.AsyncClient:\n"
        f"    kind.__init__.__defaults__ = ({url!r},)\n"
    )
    run([sys.executable], defaults + "\n".join(examples), url, tmp_path)


def test_the_examples_are_found():
    assert len(curl_examples(ROOT / "docs/api.md")) >= 10
    assert len(client_examples(ROOT / "docs/client.md")) >= 3


def test_a_refused_example_fails(url, tmp_path):
    with pytest.raises(AssertionError, match="422"):
        run(["bash"], f"{STRICT_SHELL}curl -X POST '{DOCUMENTED_URL}/recommend?n=0'", url, tmp_path)
