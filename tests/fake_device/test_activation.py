import importlib
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

from s2sad.testing import fake_device
from s2sad.testing.fake_cupy.modules import with_namespace
from s2sad_rules.arrays.namespaces import namespace
from s2sad_rules.table import registry


def test_takes_the_place_of_cupy_and_gives_it_back(monkeypatch):
    real = {path: ModuleType(path) for path in ("cupy", "cupy.sparse", "cupyx")}
    for path, module in real.items():
        monkeypatch.setitem(sys.modules, path, module)
    with pytest.raises(ZeroDivisionError), fake_device() as cp:
        assert importlib.import_module("cupy") is cp
        assert importlib.import_module("cupyx.scipy.linalg").solve_triangular
        with pytest.raises(ImportError):
            importlib.import_module("cupy.sparse")
        raise ZeroDivisionError
    assert all(sys.modules[path] is module for path, module in real.items())
    assert "cupyx.scipy.linalg" not in sys.modules


def test_modes_nest_and_share_their_objects():
    with fake_device() as outer:
        before = outer.sum, outer.add, outer.ndarray
        with fake_device("hip") as inner:
            assert inner.cuda.runtime.is_hip
            assert (inner.sum, inner.add, inner.ndarray) == before
        assert not outer.cuda.runtime.is_hip
        assert sys.modules["cupy"] is outer
    with pytest.raises(ValueError, match="'metal'"), fake_device("metal"):
        pass


def test_rules_are_found_for_its_functions(cp):
    assert registry.name_of(cp.add) == "numpy.add"
    assert registry.name_of(cp.add.at) == "numpy.add.at"


def test_both_routes_to_the_namespace(cp):
    plain = cp.ones(2)
    assert cp.get_array_module(1.0, plain) is cp
    assert namespace(plain).ndarray is cp.ndarray
    assert cp.get_array_module(np.ones(2)) is np
    assert (with_namespace(plain) + 1).sum().__array_namespace__() is cp


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import s2sad", ("cupy", "s2sad.testing")),
        ("import s2sad.testing\nwith s2sad.testing.fake_device(): pass", ("cupy",)),
    ],
)
def test_imports_stay_light(statement, absent):
    program = f"{statement}\nimport sys; print([m for m in sys.modules if m.startswith({absent})])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
