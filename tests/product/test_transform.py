"""`s2sad transform`, and the module that it writes."""

import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

X = np.array([0.3, -0.7, 1.1])
MODEL = """
import numpy as np
from numpy import tanh as squash

def well(x):
    return squash(x - 1.0) ** 2

def energy(x, k=2.0):
    return np.sum(k * well(x))

def smoothed(x):
    y, unused = x.copy(), 0
    for _ in range(3):
        y[1:] += 0.5 * y[:-1] ** 2
    return np.linalg.norm(y)

y = "a global that only shares its name with a variable"
"""


def slope(x, k=2.0):
    return 2 * k * np.tanh(x - 1) / np.cosh(x - 1) ** 2


@pytest.fixture
def model(project):
    return project.write("model.py", MODEL)


@pytest.mark.parametrize("options", [(), ("--args", "np.ones(3), k=2.0")])
def test_the_three_entry_points(project, model, options):
    written = project.transformed("model.py:energy", *options)
    value, pullback = written.energy_vjp(X)
    assert value == project.load("model").energy(X) == written.energy_value_and_grad(X)[0]
    assert_allclose(pullback(2.0)[0], 2 * slope(X))
    assert_allclose(written.energy_grad(X, k=3), slope(X, 3))


def test_wrt_gives_a_tuple_in_its_own_order(project, model):
    d_k, d_x = project.transformed("model:energy", "--wrt", "k, x").energy_grad(X, 2.0)
    assert_allclose(d_x, slope(X))
    assert_allclose(d_k, np.sum(np.tanh(X - 1) ** 2))


def test_it_runs_without_the_compiler_or_the_users_module(project, model):
    assert not project.s2sad("transform", "model:energy", "model:smoothed", "-o", "written.py").err
    code = f"import written; print(*written.smoothed_grad(np.array({X.tolist()})))"
    printed = project.without_compiler(code, "model")
    assert_allclose(np.array(printed.split(), float), s2sad.grad(project.load("model").smoothed)(X))


def test_it_serves_a_device(project, model):
    written = project.transformed("model:energy", "--args", "np.ones(3), 2.0")
    with s2sad.testing.fake_device() as cupy:
        assert_allclose(cupy.asnumpy(written.energy_grad(cupy.asarray(X), 2.0)), slope(X))


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_it_passes_ruff(project, model, mode):
    project.transformed("model:energy", "model:smoothed", "--mode", mode)
    assert "passed" in project.python("-m", "ruff", "check", "--isolated", "written.py")
    project.python("-m", "ruff", "format", "--isolated", "--check", "written.py")


def test_the_bytes_depend_on_neither_hash_seed_nor_spelling(project, model):
    texts = {project.s2sad("transform", "model:energy", "model:smoothed").out}
    for seed, file in enumerate(["model.py", model]):
        targets = (f"{file}:energy", f"{file}:smoothed")
        variables = {**os.environ, "PYTHONHASHSEED": str(seed)}
        texts.add(project.python("-m", "s2sad", "transform", *targets, env=variables))
    assert len(texts) == 1


def test_check_sees_an_edit_to_a_helper_in_another_file(project):
    project.write("helper.py", "def square(x):\n    return x * x\n")
    project.write("model.py", "from helper import square\ndef f(x):\n    return square(x)\n")
    command = ("transform", "model.py:f", "-o", "written.py")
    assert "missing" in project.s2sad(*command, "--check", status=1).err
    project.s2sad(*command)
    written = project.folder / "written.py"
    written.write_bytes(before := written.read_bytes().replace(b"\n", b"\r\n"))
    project.s2sad(*command, "--check")
    project.write("helper.py", "def square(x):\n    return x * x * x\n")
    assert "stale" in project.s2sad(*command, "--check", status=1).err
    assert written.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_no_litter(project, model, monkeypatch):
    def fail(*paths):
        raise OSError(28, "No space left on device")

    old = project.write("written.py", "old")
    monkeypatch.setattr(os, "replace", fail)
    assert "No space" in project.s2sad("transform", "model:energy", "-o", old.name, status=1).err
    assert old.read_text() == "old"
    assert {path.name for path in project.folder.iterdir()} == {"model.py", "written.py"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_replacing_keeps_a_link_and_the_mode(project, model):
    real = project.write("real.py", "old")
    real.chmod(0o640)
    (project.folder / "written.py").symlink_to(real)
    project.transformed("model:energy")
    assert "def energy_grad" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_package_with_relative_imports_and_data(project):
    project.write("pack/__init__.py", "")
    project.write("pack/data.py", "import numpy as np\nWEIGHTS = np.arange(3.0)\n")
    project.write("pack/fit.py", "from . import data\ndef f(x):\n    return x**2 @ data.WEIGHTS\n")
    written = project.transformed("pack/fit.py:f")
    assert_allclose(written.f_grad(X), 2 * X * [0, 1, 2])
    project.load("pack.data").WEIGHTS = np.ones(3)
    assert_allclose(written.f_grad(X), 2 * X)


CALLABLES = """
import functools
import numpy as np
import s2sad

class Spring:
    def __init__(self, k):
        self.k = k
    def energy(self, x):
        return self.k * np.sum(x**2)
    @staticmethod
    def static(x):
        return 3.0 * np.sum(x**2)
    @classmethod
    def made(cls, x):
        return cls(3.0).energy(x)
    __call__ = energy

def tripled(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return 3 * f(*args, **kwargs)
    return wrapper

@tripled
def decorated(x, power=2):
    return np.sum(x**power)

@s2sad.grad
def gradient(x):
    return 3.0 * np.sum(x**2)

def make(k):
    def loss(x):
        return k * np.sum(x**2)
    return loss

spring, closure = Spring(3.0), make(3.0)
partial = functools.partial(Spring.energy, spring)
unnamed = lambda x: 3.0 * np.sum(x**2)
"""


@pytest.mark.parametrize(
    "path",
    [
        "Spring.static",
        "Spring.made",
        "spring.energy",
        "spring",
        "decorated",
        "gradient",
        "closure",
        "partial",
        "unnamed",
    ],
)
def test_any_callable_is_a_target(project, path):
    project.write("things.py", CALLABLES)
    written = project.transformed(f"things.py:{path}")
    assert_allclose(getattr(written, f"{path.replace('.', '_')}_grad")(X), 6 * X)


def test_a_method_takes_its_instance_first(project):
    project.write("things.py", CALLABLES)
    written = project.transformed("things:Spring.energy", "--args", "spring, np.ones(3)")
    assert_allclose(written.Spring_energy_grad(project.load("things").Spring(2.0), X), 4 * X)


def test_what_a_script_prints_or_parses_is_not_ours(project):
    script = "import argparse\nargparse.ArgumentParser().parse_args()\nprint('loading')\n"
    project.write("script.py", script + "def f(x):\n    return x * x\n")
    outcome = project.s2sad("transform", "script.py:f")
    assert outcome.out.startswith('"""Derivatives')
    assert outcome.err == "loading\n"


@pytest.mark.parametrize("x", [X + 1j, X[None], 1.0, [1.0]], ids=repr)
def test_what_it_assumed_of_an_argument_is_checked(project, model, x):
    written = project.transformed("model:energy", "--args", "np.ones(3)")
    with pytest.raises(TypeError, match=r"`x`.*--args"):
        written.energy_grad(x)


def test_a_global_that_was_none_is_checked(project):
    project.write("model.py", "TWICE = None\ndef f(x):\n    return x if TWICE is None else 2 * x\n")
    written = project.transformed("model:f")
    assert written.f_grad(1.0) == 1
    project.load("model").TWICE = True
    with pytest.raises(TypeError, match="TWICE"):
        written.f_grad(1.0)


def test_a_lambda_in_the_example_is_not_taken_for_every_lambda(project):
    project.write("model.py", "one = lambda x: x\ndef f(x, g):\n    return g(x)\n")
    assert project.transformed("model:f", "--args", "1.0, one").f_grad(3.0, lambda x: x * x) == 6


def test_a_callee_that_needs_the_compiler_is_reported(project):
    project.write("model.py", "def square(x):\n    return x * x\ndef f(x, g):\n    return g(x)\n")
    outcome = project.s2sad("transform", "model:f", "-o", "written.py")
    assert "model.py:4: needs s2sad at run time" in outcome.err
    call = "import model, written; print(written.f_grad(3.0, model.square))"
    assert project.python("-c", call) == "6.0\n"
    with pytest.raises(AssertionError, match=r"UnsupportedError.*not known when this module"):
        project.without_compiler(call)


def test_a_rule_of_the_users_comes_along(project):
    rule = "@s2sad.register_vjp(math.floor)\ndef through(x):\n    return x // 1, lambda d: (d,)\n"
    project.write(
        "model.py", f"import math, s2sad\n{rule}def f(x):\n    return 2 * math.floor(x)\n"
    )
    project.python("-m", "s2sad", "transform", "model:f", "-o", "written.py")
    assert project.python("-c", "import written; print(written.f_grad(1.5))") == "2.0\n"


def test_forward_mode(project, model):
    written = project.transformed("model:energy", "--mode", "forward")
    for primals, tangents in [((X,), (X,)), ((X, 2.0), (X,)), ((X, 2.0), (X, None))]:
        assert_allclose(written.energy_jvp(primals, tangents)[1], slope(X) @ X)
    with pytest.raises(TypeError, match="--wrt"):
        written.energy_jvp((X, 2.0), (X, 1.0))
    printed = project.without_compiler("import written; print(written.energy_jvp([2.], [1.])[1])")
    assert_allclose(float(printed), slope(2.0))


BAD = """
import zlib
number = 3
def f(x):
    return x * x
def compiled(x):
    return zlib.crc32(x)
async def waits(x):
    return x
"""


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["bad.py"], "is not a target"),
        (["absent.py:f"], "there is no file absent.py"),
        (["absent:f"], "No module named 'absent'"),
        (["bad.py:g"], "has no `g`; it has f, compiled"),
        (["bad.py:number"], "not a function"),
        (["bad.py:f", "bad:f"], "the same name"),
        (["bad.py:f", "--wrt", "y"], "f(x) has no parameter 'y'"),
        (["bad.py:f", "--args", "1.0, 2.0"], "--args does not fit f(x)"),
        (["bad.py:f", "--args", "np.ones("], "SyntaxError"),
        (["bad.py:f", "--args", "np.arange(3)"], ".astype(float)"),
        (["bad.py:compiled"], "bad.py:7"),
        (["bad.py:waits"], "bad.py:8"),
        (["syntax.py:f"], "line 1"),
        (["raises.py:f"], "raises.py:2: ZeroDivisionError"),
        (["relative.py:f"], "__init__.py"),
    ],
)
def test_bad_input_is_a_short_message_and_the_output_stays(project, args, message):
    project.write("bad.py", BAD)
    project.write("syntax.py", "def f(:\n")
    project.write("raises.py", "\n1 / 0\n")
    project.write("relative.py", "from . import bad\n")
    old = project.write("written.py", "old")
    outcome = project.s2sad("transform", *args, "-o", old.name, status=1)
    assert message in outcome.err
    assert len(outcome.err.splitlines()) <= 4
    assert old.read_text() == "old"


@pytest.mark.parametrize("output", ["model.py", "absent/written.py", "."])
def test_a_bad_output_is_refused(project, model, output):
    assert output in project.s2sad("transform", "model.py:energy", "-o", output, status=1).err
    assert model.read_text() == MODEL


CHOOSING = """
import os
import numpy as np

ACTIVATION = getattr(np, os.environ["ACTIVATION"])
POWER = float(os.environ["POWER"])

def raised(x, power=POWER):
    return x**power

def activated(x):
    return np.sum(ACTIVATION(x))

def scaled(x, scale=POWER):
    return np.sum(scale * x)

def through_helper(x):
    return np.sum(raised(x))
"""


def test_what_a_module_chooses_at_import_is_not_baked_in(project, monkeypatch):
    monkeypatch.setenv("ACTIVATION", "tanh")
    monkeypatch.setenv("POWER", "2")
    project.write("model.py", CHOOSING)
    written = project.transformed("model:activated", "model:scaled", "model:through_helper")
    assert_allclose(written.activated_grad(X), 1 / np.cosh(X) ** 2)
    assert_allclose(written.through_helper_grad(X), 2 * X)

    monkeypatch.setenv("ACTIVATION", "sin")
    monkeypatch.setenv("POWER", "3")
    project.forget_modules()
    written = project.load("written")
    assert_allclose(written.scaled_grad(X), [3, 3, 3])
    for stale in (written.activated_grad, written.through_helper_grad):
        with pytest.raises(TypeError, match="run `s2sad transform` again"):
            stale(X)
