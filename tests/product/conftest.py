"""A folder to work in as a user does, with the command and with modules written there."""

import importlib
import os
import subprocess
import sys
import textwrap
from typing import NamedTuple

import pytest

from s2sad import cli
from s2sad_rules.table.forms import declared

# As on a machine that has NumPy and s2sad_rules, but none of these.
_BARE = """
import sys
class Hider:
    def find_spec(name, *rest):
        if name in ["s2sad", "gast", "astunparse", "pygments", "scipy", *sys.argv[1:]]:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Hider)
import numpy as np
"""


class Outcome(NamedTuple):
    out: str
    err: str


class Project:
    def __init__(self, folder, capture):
        self.folder, self._capture = folder, capture

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def s2sad(self, *args, status=0):
        """The command, in this process but with the project's modules imported afresh."""
        self.forget_modules()
        self._capture.readouterr()
        try:
            found = cli.main(args)
        except SystemExit as exit:
            found = exit.code
        outcome = Outcome(*self._capture.readouterr())
        assert found == status, outcome.out + outcome.err
        assert "Traceback" not in outcome.err
        return outcome

    def load(self, module):
        importlib.invalidate_caches()
        return importlib.import_module(module)

    def transformed(self, *args):
        self.s2sad("transform", *args, "-o", "written.py")
        return self.load("written")

    def python(self, *args, **options):
        command = [sys.executable, *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def without_compiler(self, code, *hidden):
        return self.python("-c", _BARE + textwrap.dedent(code), *hidden)

    def forget_modules(self):
        importlib.invalidate_caches()
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.startswith(f"{self.folder}{os.sep}"):
                del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    for name in [name for name in declared if name.startswith("custom.")]:
        monkeypatch.delitem(declared, name)  # a real command has no rules of other tests
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    project = Project(tmp_path, capfd)
    yield project
    project.forget_modules()
