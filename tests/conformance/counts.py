"""How much of each whole program is explicit and compiled, so that a new cliff fails a test.

After a deliberate change: `python -m tests.conformance.counts`.
"""

import csv
import re
from pathlib import Path

import s2sad
from tests.conformance import judge
from tests.conformance.trees import clone

KEPT = Path(__file__).with_suffix(".csv")
FOLDERS = ("everyday", "programs", "spellings")


def counted(case):
    """The run-time steps of the default form, and the kernels with `jit=True`."""
    texts = [
        s2sad.source(s2sad.grad(case.function, judge.positions(case), jit=jit), *clone(case.args))
        for jit in (False, True)
    ]
    steps = re.findall(r"\bmemory\w*\.(?:step|call)\(", texts[0])
    return len(steps), len(re.findall(r'""".*\bkernel\b', texts[1]))


def kept():
    with KEPT.open(newline="") as file:
        return {r["program"]: (int(r["steps"]), int(r["kernels"])) for r in csv.DictReader(file)}


if __name__ == "__main__":
    from tests.conformance.test_conformance import CASES

    rows = [(name, *counted(case)) for name, case in CASES.items() if name.startswith(FOLDERS)]
    with KEPT.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("program", "steps", "kernels"), *rows])
