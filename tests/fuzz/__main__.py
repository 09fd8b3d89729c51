"""The fuzzer's long mode: `python -m tests.fuzz --programs 20000`.

Program N is the same on every run. Each failure is cut down and printed, and the run goes on.
"""

import argparse
import collections
import gc
import os
import random
import re
import sys
import tempfile
import traceback

from tests.fuzz.compare import FORMS, Unfit, Wrong, check, points_of
from tests.fuzz.generate import program
from tests.fuzz.grammar import PRELUDE
from tests.fuzz.reduce import reduced

# One program in so many is checked in each form. The dear forms get fewer.
PERIODS = {
    "default": 1,
    "recorded": 3,
    "vjp": 31,
    "results": 19,
    "shipped": 43,
    "jit": 29,
    "whole": 23,
    "checkpoints": 41,
    "device": 59,
    "jvp": 5,
    "recorded jvp": 37,
    "hvp": 61,
    "recorded hvp": 131,
    "nested": 127,
    "plain tangents": 11,
    "compiled tangents": 47,
    "special points": 7,
    "kernel results": 53,
}


def failure(points, form):
    """What goes wrong in this form, as a kind that survives cutting and the error; or None."""
    try:
        check(points, form)
    except Unfit:
        raise
    except Wrong as error:
        return str(error).partition(":")[0], error
    except Exception as error:
        return (
            f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}",
            error,
        )
    return None


def report(text, form, kind):
    def still_fails(smaller):
        try:
            found = failure(points_of(smaller), form)
        except Exception:  # a cut may leave any nonsense
            return False
        return found is not None and found[0] == kind

    text = reduced(text, still_fails)
    _, error = failure(points_of(text), form) or (kind, "it failed only once")
    return f"{text.removeprefix(PRELUDE).strip()}\n{error}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, help="how many fit programs to run")
    parser.add_argument("--start", type=int, default=0, help="the first program's number")
    parser.add_argument(
        "--form", choices=FORMS, action="append", help="only this, on every program"
    )
    parser.add_argument("--match", default="", help="only programs with this regular expression")
    parser.add_argument("--longest", type=int, help="only programs of up to so many characters")
    parser.add_argument("--cuts", type=int, default=3, help="failures of one kind to cut down")
    options = parser.parse_args()
    periods = dict.fromkeys(options.form, 1) if options.form else PERIODS

    counts, kinds, number = collections.Counter(), collections.Counter(), options.start - 1
    while counts["programs"] < options.programs:
        number += 1
        text = program(random.Random(number))
        is_long = options.longest and len(text) - len(PRELUDE) > options.longest
        if is_long or not re.search(options.match, text):
            continue
        try:
            points = points_of(text)
        except Unfit:
            counts["unfit"] += 1
            continue
        counts["programs"] += 1
        for form in (form for form, period in periods.items() if number % period == 0):
            try:
                found = failure(points, form)
            except Unfit:
                continue
            counts[form] += 1
            if found:
                counts[f"{form} failed"] += 1
                kinds[found[0]] += 1
                print(f"--- program {number}, {form}: {found[0]}", flush=True)
                if kinds[found[0]] <= options.cuts:
                    print(report(text, form, found[0]), flush=True)
                break
    print(f"programs {options.start} to {number}: {dict(counts)}")
    return bool(kinds)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # every program stays cached, and scanning them all takes long
    with tempfile.TemporaryDirectory() as kernels:
        os.environ.update(S2SAD_JIT_MIN_SIZE="0", S2SAD_CACHE_DIR=kernels)
        sys.exit(main())
