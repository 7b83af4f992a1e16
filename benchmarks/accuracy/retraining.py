"""The cost and accuracy of ten continued training runs in a row, beside a full run on the same events.

python -m benchmarks.accuracy.retraining DATA [NAME ...]

The log grows by 5% before each run, in order of time. The users and files are those of frozen.py, whose homes serve
as the full run.
"""

import tempfile
from pathlib import Path

from benchmarks.accuracy.datasets import READERS
from benchmarks.accuracy.frozen import measure, split, tables_of
from benchmarks.accuracy.harness import parser_for, train, train_once
from benchmarks.shop import report

RUNS, GROWTH = 10, 1.05


def main() -> None:
    args = parser_for(__doc__).parse_args()
    for name in args.names or ("ml-1m",):
        data = READERS[name](args.data / name)
        events, case_sets = split(data)
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            continued, full = scratch / "continued", (args.homes or scratch) / name
            for run in range(RUNS + 1):
                known = events[: round(len(events) * GROWTH ** (run - RUNS))]
                cost = train(continued, scratch, args.train, **tables_of(data, known))
                report(data=name, run=run, events=len(known), **cost)
            measure(f"{name}, continued", data, case_sets, continued, [0.0])
            report(data=name, run="full", **train_once(full, scratch, args.train, **tables_of(data, events)))
            measure(name, data, case_sets, full, [0.0])


if __name__ == "__main__":
    main()
