import json
import subprocess
import sys

import pytest

from s2sad.testing import allow_host
from s2sad.testing.fake_cupy import kernel_build, names
from tests.fake_device import ghosts

needs_cupy = pytest.mark.skipif(not kernel_build.cupy_headers(), reason="CuPy is not installed")


def json_from(*arguments):
    """Real CuPy runs in a process of its own, to stay out of `sys.modules` here."""
    done = subprocess.run([sys.executable, "-P", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def real_outcomes():
    return json_from(ghosts.__file__)


@pytest.fixture
def fake_outcomes(cp):
    import cupyx.scipy.special as special

    with allow_host():  # only the faithful half of the fake is compared
        return {text: ghosts.outcome(text, cp, special, cp.asarray) for text, _ in ghosts.cases()}


def surprises(outcomes):
    accepted = {"refused": ("AttributeError", "TypeError")}
    return {
        text: outcomes[text]
        for text, expected in ghosts.cases()
        if outcomes[text][0] not in accepted.get(expected, [expected])
    }


def test_the_fake_gives_the_expected_outcomes(fake_outcomes):
    assert surprises(fake_outcomes) == {}


@needs_cupy
def test_real_cupy_gives_the_same_outcomes_and_layouts(real_outcomes, fake_outcomes):
    assert surprises(real_outcomes) == {}
    views = [text for text, expected in ghosts.cases() if expected == "view"]
    assert [fake_outcomes[text] for text in views] == [real_outcomes[text] for text in views]


@needs_cupy
def test_the_stored_names_are_those_of_real_cupy():
    found = json_from("-m", "s2sad.testing.fake_cupy.survey")
    # It is a method of a list, whose signature only Python 3.13 and later can tell.
    found["functions"]["cupy.clear_memo"] = names.TABLE["functions"]["cupy.clear_memo"]
    assert found == names.TABLE
