"""The fuzzer's quick mode, the programs that it has found, and proof that it can find them."""

import random

import pytest
from hypothesis import HealthCheck, given, note, reject, settings
from hypothesis import strategies as st

from tests.fuzz.compare import FORMS, Unfit, Wrong, check, points_of
from tests.fuzz.generate import program
from tests.fuzz.grammar import PRELUDE
from tests.fuzz.reduce import reduced

EXAMPLES = {"default": 40, "recorded": 25, "jvp": 15}  # and 5 in each other form


@pytest.fixture(autouse=True)
def kernels_at_any_size(monkeypatch, tmp_path):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("form", FORMS)
def test_random_programs(form):
    @settings(
        max_examples=EXAMPLES.get(form, 5),
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(note_method_calls=False).map(program))
    def agrees(text):
        note(text)
        try:
            check(points_of(text), form)
        except Unfit:
            reject()

    agrees()


def module(*body, chosen="au"):
    lines = "".join(f"    {line}\n" for line in body)
    return f"{PRELUDE}\ndef f(a, u):\n{lines}\nCHOSEN = {tuple(chosen)}\n"


FOUND = {
    "an update of a global that an inlined function is passed": (
        "default",
        module("def scale(x):", "    x *= a", "scale(G)", "return np.sum(G * u)"),
    ),
    "a product with the shape of an earlier increment": (
        "default",
        module("x = np.zeros(3)", "x[:-1] += u[1:]", "return np.sum(u[1:] * x[1:])"),
    ),
    "an element in a list": ("default", module("return sum([u[0], 0.5])")),
    "a view of a scalar": ("default", module("r = [np.broadcast_to(a, 3)]", "return r[0][0]")),
    "a Python complex result": ("results", module("z = a * 1j", "return z.imag")),
    "a constant write to what an unseen step made vary": (
        "jvp",
        module("v = np.ones(3)", "scaled(*[v, a])", "v *= 1.5", "return K @ v"),
    ),
    "a complex value of the same shape": (
        "default",
        module("x = u.copy()", "x *= u", "w = 3 * (x + 1j * K)", "return np.sum(K * x)"),
    ),
    "an element of a kernel's result, in a branch": (
        "jit",
        module("b = np.sum(u)", "i, j = 0, 1", "v = u / 2", "b /= u if i else v[j]", "return b"),
    ),
    "a NaN overwritten in a branch": (
        "default",
        module("if a:", "  v = np.sqrt(u) * u", "  v[u <= 0] = a", "  x = v", "return K @ x"),
    ),
    "nonlocal in a written module": (
        "shipped",
        module("def inner():", "    nonlocal u", "    u = u * a", "inner()", "return K @ u"),
    ),
    "an update of a list's only item": (
        "default",
        module("rows = [np.zeros(3)]", "rows[-1] += K", "return a"),
    ),
    "a cell that a handler reads": (
        "default",
        module(
            "def inner():",
            "    nonlocal a",
            "try:",
            "    a += Record(u, u).weight",
            "finally:",
            "    b = a",
            "return a",
        ),
    ),
    "an update of a closure's array": (
        "default",
        module(
            "def make(x):",
            "    def inner():",
            "        nonlocal x",
            "        x *= 0.6",
            "    return inner",
            "act = np.sin",
            "for i in range(3):",
            "    act = make(u)",
            "return a",
        ),
    ),
    "a kernel before a continuation": (
        "compiled tangents",
        PRELUDE
        + """
def f(a, u, c, v, x):
    b = 0
    m = (H * u).T
    j = 2
    for i in range(3):
        match j:
            case 0:
                a = c = 2
            case 1:
                v[j] = x[j]
        for j in range(1, 3):
            m[1] -= b
    for _ in range(2):
        if any((t for t in (b, a))):
            break
    return np.sum(m + K)
CHOSEN = ('u',)
""",
    ),
}


@pytest.mark.parametrize("name", FOUND)
def test_what_was_found_stays_fixed(name):
    form, text = FOUND[name]
    check(points_of(text), form)


def test_a_wrong_gradient_is_caught_and_cut_down():
    def is_wrong(text):
        try:
            check(points_of(text), "default")
        except Exception as error:
            return isinstance(error, Wrong)
        return False

    # To differences, `stop_gradient` is the identity.
    text = module("v = np.sin(u)", "if a:", "    b = a * stop(a + 1)", "return b + K @ v")
    text += "from s2sad import stop_gradient as stop\n"
    assert is_wrong(text)
    assert "def f(a, u):\n    b = stop(a)\n    return b\n" in reduced(text, is_wrong)


def test_most_programs_are_fit():
    unfit = 0
    for number in range(100):
        try:
            points_of(program(random.Random(number)))
        except Unfit:
            unfit += 1
    assert unfit < 10
