"""Emitted text is the same on every run. After a deliberate change: `python -m tests.golden`."""

import os
import subprocess
import sys

import pytest

from tests.golden.__main__ import FOLDER


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("*.txt")}


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_emitted_text_is_as_kept(hash_seed, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "tests.golden", tmp_path],
        cwd=FOLDER.parents[2],
        env={**os.environ, "PYTHONHASHSEED": hash_seed},
        check=True,
    )
    emitted, kept = texts(tmp_path), texts(FOLDER)
    assert emitted and emitted.keys() == kept.keys()
    for name, text in emitted.items():
        assert text == kept[name], f"{name} has changed: run `python -m tests.golden` if it should"
