import runpy

import pytest

from tests.loops.agreement import assert_agrees, normal
from tests.loops.generator import Generator


@pytest.mark.parametrize("seed", range(6))
def test_a_random_nest_agrees(seed, tmp_path):
    path = tmp_path / "nest.py"
    path.write_text(Generator(seed).module())
    nest = runpy.run_path(str(path))["nest"]
    assert_agrees(nest, normal(19, seed=seed), normal(19, seed=seed + 1), tolerance=1e-8)
