"""Rewrite the golden files: `python -m tests.golden`. Read their diff before you commit it."""

import sys
from pathlib import Path

import s2sad
from tests.golden.functions import EXAMPLES

FOLDER = Path(__file__).with_name("emitted")
ALSO_FORWARD = ("logistic_loss", "volatility")


def write_all(folder):
    for function, argnums, args in EXAMPLES:
        name, gradient = function.__name__, s2sad.grad(function, argnums)
        (folder / f"{name}.txt").write_text(s2sad.source(gradient, *args))
        if name in ALSO_FORWARD:
            (folder / f"{name}_jvp.txt").write_text(s2sad.source(gradient, *args, mode="forward"))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
