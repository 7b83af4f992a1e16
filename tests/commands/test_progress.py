import os
import pty
import queue
import re
import subprocess
import sys

import pytest

from polyrec.core import progress
from polyrec.core.progress import report_progress, run_relayed, stage, tracked


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.02)


def wait_for(lines, pattern):
    while not re.fullmatch(pattern, lines.get(timeout=30)):
        pass


def test_a_slow_stage_has_a_heartbeat_and_then_the_time_left():
    lines = queue.Queue()
    with stage("Counting", lines.put):
        wait_for(lines, r"Counting: 0:00:\d\d so far")
        for step in tracked("abcd"):
            if step == "b":
                wait_for(lines, r"Counting: 25%, about 0:\d\d:\d\d left")
        with stage("Compiling", lines.put):
            wait_for(lines, "Compiling: .* so far")


def test_quick_work_and_work_outside_a_stage_say_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 60)
    report_progress(1, 2)
    with stage("Counting"):
        report_progress(0, 0)
    assert capsys.readouterr() == ("", "")


def test_a_childs_messages_and_progress_are_relayed(capsys):
    child = "from polyrec.core.progress import *; say('epoch 1'); report_progress(3, 4); exit(7)"
    lines = queue.Queue()
    with stage("Fitting", lines.put):
        assert run_relayed([sys.executable, "-c", child], os.environ) == 7
        wait_for(lines, "Fitting: 75%.*")
    assert capsys.readouterr().err == "epoch 1\n"


def test_a_terminal_gets_a_bar_and_redirected_output_stays_apart():
    child = (
        "from polyrec.core.progress import *\n"
        "with stage('Reading [b]a.csv'): report_progress(1, 2); input(); print('result'); say('[/note]')"
    )
    screen, terminal = pty.openpty()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen([sys.executable, "-c", child], env=os.environ | {"TERM": "xterm"}, **streams) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"Reading \[b\]a.csv .*50%, about 0:\d\d:\d\d left", shown):
            shown += os.read(screen, 4096)
        assert process.communicate(b"\n")[0] == b"result\n"
        while b"[/note]" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert "━".encode() in shown and process.returncode == 0
