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


def test_a_catalogue_alone_is_a_shop(service, tmp_path):
    (tmp_path / "data/items.csv").touch()
    assert service("first-model") == ["train", "--home", "state/shop", "--items", "data/items.csv"]


def test_flags_may_name_the_only_sources(service):
    flags = "--events postgresql://db/shop --events-query 'SELECT * FROM orders' --items=s3://shop/feed"
    sources = ["--events", "postgresql://db/shop", "--events-query", "SELECT * FROM orders", "--items=s3://shop/feed"]
    assert service("retrain", IMPORT_FLAGS=flags) == ["train", "--home", "state/shop", "--every", "6h", *sources]
    assert service("serve", IMPORT_FLAGS=flags) == ["serve", "--home", "state/shop"]
    assert service("serve", IMPORT_FLAGS="--items-sheet Stock") == ["serve", "--home", "state/demo"]


def test_flags_with_an_open_quote_are_refused(service):
    assert "unmatched" in service("first-model", IMPORT_FLAGS="--events-query 'SELECT")
