import re

from tests.examples.scripts import run_script
from tests.examples.test_examples import run_example


def test_the_network_learns_through_the_numpy_layer(tmp_path):
    run_example("torch_layer", tmp_path)


def test_the_posterior_covers_the_truth(tmp_path):
    printed = run_script("examples/dosing_posterior.py", "--steps", 100, cwd=tmp_path).stdout
    found = re.findall(r"(\S+) \+- (\S+) +true (\S+)", printed)
    assert len(found) == 3 and (tmp_path / "output" / "dosing_posterior.png").exists()
    for mean, spread, truth in (map(float, row) for row in found):
        assert abs(mean - truth) < 3 * spread < truth
