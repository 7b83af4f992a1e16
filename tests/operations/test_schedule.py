import subprocess
import sys

from tests.support.redis import wait_until

SCHEDULE = """
import sys, time
from pathlib import Path
from polyrec.commands.schedule import in_own_process

def work(started):
    Path(started).touch()
    time.sleep(40)

if __name__ == "__main__":
    in_own_process(work, sys.argv[1])
"""


def test_a_run_ends_when_its_schedule_is_killed(tmp_path):
    script, started = tmp_path / "schedule.py", tmp_path / "started"
    script.write_text(SCHEDULE)
    # Every process of the schedule holds this pipe, so it closes when the last has ended.
    with subprocess.Popen([sys.executable, script, started], stdout=subprocess.PIPE) as schedule:
        try:
            wait_until(started.exists)
        finally:
            schedule.kill()
        schedule.communicate(timeout=30)
