"""The command as a whole, and `check`, `explain` and `rules`."""

import re
import sys

import pytest

import s2sad

MODEL = """
import struct
import zlib
import numpy as np
import s2sad

def fine(x, k=2.0, *, w=1.0):
    x *= k
    return w * np.sum(np.sin(x))

def digest(x):
    return zlib.crc32(x)

def several(x):
    a = struct.unpack("d", struct.pack("d", x[0]))[0]
    b = digest(np.sin(x))
    return a + b

def rarely(x, k):
    if k > 5:
        x = x + zlib.adler32(x)
    return np.sum(x**2)

def cut(x):
    return np.sum(x * s2sad.stop_gradient(x))

def breaks(x):
    return x[10]
"""


@pytest.fixture(autouse=True)
def model(project):
    project.write("model.py", MODEL)


def test_version(project):
    assert project.s2sad("--version").out == f"s2sad {s2sad.__version__}\n"


@pytest.mark.parametrize("command", [(), ("transform",), ("check",), ("explain",), ("rules",)])
def test_help_has_examples(project, command):
    examples = project.s2sad(*command, "--help").out.partition("examples:\n")[2]
    assert examples.startswith(" ".join(["  s2sad", *command]))


@pytest.mark.parametrize(
    "args",
    [(), ("differentiate",), ("check", "model:fine"), ("transform", "model:fine", "--check")],
)
def test_wrong_usage_is_status_two(project, args):
    assert "usage:" in project.s2sad(*args, status=2).err


def test_source_is_coloured_only_on_a_terminal(project, monkeypatch):
    plain = project.s2sad("transform", "model:fine").out
    assert "\x1b" not in plain
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    assert project.s2sad("transform", "model:fine").out == plain
    monkeypatch.delenv("NO_COLOR")
    coloured = project.s2sad("transform", "model:fine").out
    assert coloured != plain == re.sub(r"\x1b\[[\d;]*m", "", coloured)


@pytest.mark.parametrize("options", [(), ("--wrt", "w,k,x"), ("--jit",)])
def test_check_passes_a_right_gradient(project, options):
    assert project.s2sad("check", "model:fine", "--args", "np.ones(3)", *options).out[:3] == "ok:"


def test_check_lists_every_unsupported_line(project):
    outcome = project.s2sad("check", "model:several", "--args", "np.ones(3)", status=1)
    assert re.findall(r"model\.py:(\d+)", outcome.out) == ["12", "15"]
    assert "ok:" not in outcome.out


def test_check_lists_a_line_that_does_not_run_and_still_compares(project):
    outcome = project.s2sad("check", "model:rarely", "--args", "np.ones(3), 1", status=1)
    assert re.findall(r"model\.py:(\d+)|ok:", outcome.out) == ["21", ""]


def test_check_names_the_entry_that_differences_contradict(project):
    outcome = project.s2sad("check", "model:cut", "--args", "np.array([0.0, 1.0])", status=1)
    assert "entry [1] is 1, but differences give 2" in outcome.err


def test_check_blames_the_plain_call_when_that_fails(project):
    outcome = project.s2sad("check", "model:breaks", "--args", "np.ones(3)", status=1)
    assert re.fullmatch(r"s2sad: the plain call .*model\.py:28: IndexError: .*\n", outcome.err)


def test_explain_reports_by_line_with_and_without_jit(project):
    command = ("explain", "model:fine", "--args", "np.ones(10_000), w=2.0")
    compiled, plain = project.s2sad(*command).out, project.s2sad(*command, "--no-jit").out
    assert re.search(r"8  x \*= k\n +saves", plain)
    assert compiled.count("kernel") > plain.count("kernel")


def test_rules_filters_by_word(project):
    everything, some = project.s2sad("rules").out, project.s2sad("rules", "LinAlg").out
    assert re.search(r"^numpy\.linalg\.solve +rule +yes +yes +yes$", some, re.M)
    assert re.search(r"^numpy\.sin ", everything, re.M)
    assert "numpy.sin " not in some
    assert re.search(r" refused +\w", everything)
    assert "s2sad check" in project.s2sad("rules", "nonesuch", status=1).err
