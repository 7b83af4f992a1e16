"""Trains and serves in an empty network namespace under strace, and lists what left the allowed places.

python -m benchmarks.isolation

Exits with 1 if a command addressed any network, or wrote outside the home, the temporary folder and the kernels' cache.
Needs Linux, strace, unshare and ip.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.shop import report
from polyrec.commands.demo_shop import write_demo_shop
from polyrec.pipeline.kernel_cache import cache_root
from tests.support.server import POLYREC, environment, serving

CHANGING_CALLS = r"creat|mkdir|mknod|rename|link|symlink|unlink|rmdir|truncate|f?chmod|f?chown|utime"
REQUESTS = [
    ("POST", "/events", {"events": [{"user_id": "visitor", "item_id": "p0001"}]}),
    ("PUT", "/items", {"items": [{"item_id": "new", "title": "Jug"}]}),
    ("POST", "/recommend?user_id=visitor", {"explain": True}),
    ("GET", "/stats", None),
    ("GET", "/metrics", None),
    ("DELETE", "/users?user_id=visitor", None),
]


def strace(log: Path) -> list[str]:
    calls = "trace=%file,connect,sendto,sendmsg,sendmmsg"
    return ["strace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path", "-e", calls, "-o", str(log)]


def escapes(log: Path, allowed: list[Path]) -> dict[str, list[str]]:
    """Attempts count, whether or not they succeeded."""
    addresses, paths = set(), set()
    for line in log.read_text(errors="replace").splitlines():
        addresses.update(re.findall(r"sa_family=AF_INET6?, ([^}]*)", line))
        if re.match(rf"\d+ +(({CHANGING_CALLS})\w*\(|open.*O_(WRONLY|RDWR|CREAT))", line):
            # A path may be relative to the folder in the argument before it.
            paths.update(Path(folder, name).resolve() for folder, name in re.findall(r'(?:<([^>]*)>, )?"(.*?)"', line))
    outside = [path for path in paths if not any(path.is_relative_to(place.resolve()) for place in allowed)]
    return {"addressed": sorted(addresses), "wrote_outside": sorted(map(str, outside))}


def watch(scratch: Path) -> dict[str, dict[str, list[str]]]:
    home, temporary, shop = scratch / "home", scratch / "tmp", scratch / "shop"
    temporary.mkdir()
    write_demo_shop(shop, users=150)
    # Python's own cache is left out: pip writes it when it installs.
    variables = {"TMPDIR": str(temporary), "PYTHONDONTWRITEBYTECODE": "1", "ORT_DISABLE_TELEMETRY": ""}
    tables = [f"--{table}={shop / table}.csv" for table in ("events", "items", "users")]
    train = [*strace(scratch / "train"), *POLYREC, "train", f"--home={home}", "--max-epochs=1", *tables]
    subprocess.run(train, env=environment(variables), stdout=subprocess.DEVNULL, check=True)
    with serving(home, "--workers", 2, env=variables, launcher=strace(scratch / "serve")) as server:
        tracer = server.process.pid
        try:
            for method, path, body in REQUESTS:
                httpx.request(method, server.url + path, json=body, timeout=60, trust_env=False).raise_for_status()
        finally:  # strace passes on no signal
            os.kill(int(Path(f"/proc/{tracer}/task/{tracer}/children").read_text()), signal.SIGTERM)
            server.process.wait()
    allowed = [home, temporary, cache_root(), Path(os.devnull)]
    return {command: escapes(scratch / command, allowed) for command in ("train", "serve")}


def main() -> None:
    if sys.argv[1:] != ["--inside"]:
        inside = 'ip link set lo up && exec "$0" -m benchmarks.isolation --inside'
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", "sh", "-c", inside, sys.executable])
    with tempfile.TemporaryDirectory() as scratch:
        found = watch(Path(scratch))
    report(**found)
    sys.exit(any(any(kinds.values()) for kinds in found.values()))


if __name__ == "__main__":
    main()
