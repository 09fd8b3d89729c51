"""Modules that an earlier s2sad wrote still run. They are kept as text, and never written again."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad_rules
from s2sad_rules.runtime.boundary.shipped import FORMAT
from s2sad_rules.table import forms, registry

STORED = Path(__file__).with_name("stored")
X, DIRECTION = np.array([0.35, 0.9, 0.55, 0.7]), np.array([1.0, -2.0, 0.5, 1.5])
CALL_EACH = f"""
import programs, reverse, generic, forward
x, v = np.array({X.tolist()}), np.array({DIRECTION.tolist()})
for module in (reverse, generic, forward):
    for name in vars(module):
        if name.endswith("_value_and_grad"):
            print(name.removesuffix("_value_and_grad"), getattr(module, name)(x)[1] @ v)
        elif name.endswith("_jvp") and not name.startswith("_"):
            print(name.removesuffix("_jvp"), getattr(module, name)((x,), (v,))[1])
"""


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_they_run_without_the_compiler_and_agree_with_differences(project, version):
    shutil.copy(STORED / "programs.py", project.folder)
    for name in ("reverse", "generic", "forward"):
        text = (STORED / f"format_{version}_{name}.txt").read_bytes()
        assert f"S2SAD_FORMAT = {version}".encode() in text
        project.write(f"{name}.py", text)
    lines = project.without_compiler(CALL_EACH).splitlines()
    assert len(lines) >= 20
    for name, slope in map(str.split, lines):
        f = getattr(project.load("programs"), name)
        expected = (f(X + 1e-6 * DIRECTION) - f(X - 1e-6 * DIRECTION)) / 2e-6
        assert_allclose(float(slope), expected, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_name_that_a_module_could_call_is_still_there(version):
    importlib.import_module("scipy")  # its pullbacks load once it has
    names = (STORED / f"format_{version}_names.txt").read_text().split()
    registry.refresh()
    rules = (rule for rules in forms.declared.values() for rule in rules)
    pullbacks = {p.function.__name__ for rule in rules for p in getattr(rule, "pullbacks", ())}
    assert set(names) - pullbacks - vars(s2sad_rules).keys() == set()


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ImportError, match="upgrade s2sad"):
        s2sad_rules.Transformed(abs, None, format=FORMAT + 1, wrt=[], expects={})


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_path_that_a_module_could_import_is_still_there(project, version):
    rows = map(str.split, (STORED / f"format_{version}_paths.txt").read_text().splitlines())
    imports = [f"from {path} import {', '.join(names)}" for path, *names in rows]
    script = "\n".join([*imports, "import s2sad_rules", "print(callable(s2sad_rules.scatter))"])
    assert project.python(project.write("load.py", script)) == "True\n"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_pickled_derivatives_load(project, version):
    shutil.copy(STORED / "pickled.py", project.folder)
    script = f"""
import pathlib, pickle
stored = pickle.loads(pathlib.Path({str(STORED / f"format_{version}.pickle")!r}).read_bytes())
print(*[float(derivative(2.0)) for derivative in stored])
"""
    assert project.python(project.write("load.py", script)).split() == ["12.0"] * 9
