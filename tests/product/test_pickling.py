"""Derivative functions in other processes."""

import copy
import pickle

import cloudpickle
import pytest

import s2sad


def cube(x):
    return x**3


@s2sad.grad
def slope(x, *, power=3):
    return x**power


class Spring:
    k = 1.0

    def energy(self, x):
        return self.k * x**3

    @s2sad.grad
    def force(self, x):
        return self.k * x**3


TWELVE_AT_TWO = {
    "plain": s2sad.grad(cube, "x", jit=True),
    "decorated": slope,
    "method": s2sad.grad(Spring().energy),
    "decorated method": Spring().force,
    "second": s2sad.grad(slope),
    "jacobian": s2sad.jacobian(cube),
    "hessian": s2sad.hessian(cube),
}


@pytest.mark.parametrize("name", TWELVE_AT_TWO)
def test_a_copy_is_the_same_derivative(name):
    original = TWELVE_AT_TWO[name]
    copies = [pickle.loads(module.dumps(original)) for module in (pickle, cloudpickle)]
    for twin in [*copies, copy.copy(original), copy.deepcopy(original)]:
        assert (twin(2.0), twin(3.0)) == (12, original(3.0))


SCRIPT = """
import multiprocessing, pathlib, cloudpickle, s2sad

def helper(x):
    return x**3

@s2sad.grad
def slope(x):
    return 2 * helper(x)

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(slope, [1.0, 2.0]))
    pathlib.Path("slope.pickle").write_bytes(cloudpickle.dumps(slope))
"""


def test_a_scripts_gradient_runs_in_a_pool_and_where_the_script_is_not(project):
    script = project.write("script.py", SCRIPT)
    assert project.python(script) == "[6.0, 24.0]\n"
    script.unlink()
    assert pickle.loads((project.folder / "slope.pickle").read_bytes())(2.0) == 24
