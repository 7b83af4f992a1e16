"""docker/service.sh, with a `polyrec` that only prints its arguments."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "docker/service.sh"


@pytest.fixture
def service(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/.gitignore").touch()
    (tmp_path / "polyrec").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "polyrec").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DATA_DIR": "data", "STATE_DIR": "state"}

    def run(*words, **extra):
        done = subprocess.run([SCRIPT, *words], cwd=tmp_path, env=variables | extra, capture_output=True, text=True)
        return done.stderr if done.returncode else done.stdout.splitlines()

    return run


def test_an_empty_folder_gives_the_demo_in_a_home_of_its_own(service):
    assert service("first-model") == ["demo", "--home", "state/demo", "--no-serve"]
    assert service("retrain") == ["train", "--home", "state/demo", "--every", "6h"]


def test_mounted_files_are_trained_on_and_flags_stay_text(service, tmp_path):
    (tmp_path / "data/events 2026.csv").touch()
    words = service("first-model", IMPORT_FLAGS="--ignore-columns 'a $(b) *'")
    assert words[:3] == ["train", "--home", "state/shop"]
    assert words[3:] == ["--events", "data/events 2026.csv", "--ignore-columns", "a $(b) *"]


def test_the_shop_is_served_after_its_files_are_taken_away(service, tmp_path):
    (tmp_path / "state/shop").mkdir(parents=True)
    assert service("serve") == ["serve", "--home", "state/shop"]


def test_files_under_other_names_do_not_give_the_demo(service, tmp_path):
    (tmp_path / "data/orders_export.csv").touch()
    assert "Rename your files" in service("first-model")
