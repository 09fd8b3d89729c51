import numpy as np

import s2sad

X = np.linspace(0.1, 1, 4)


def notes_under(report, source):
    lines = report.splitlines()
    start = next(i for i, line in enumerate(lines) if source in line) + 1
    end = next(
        i for i in range(start, len(lines) + 1) if not "".join(lines[i:]).startswith(" " * 9)
    )
    return " ".join(line.strip() for line in lines[start:end])


SETTING = "a b"


def model(x):
    a = x.copy()
    for i in range(3):
        squashed = np.tanh(a[i])
        a[:] = a * squashed
    for _ in range(2):
        a = np.partition(a, 1)
    for name in SETTING:
        a = a * len(name.strip())
    return np.sum(np.sin(a) * x)


def test_what_is_saved():
    report = s2sad.explain(model, X)
    assert "saves `squashed` on each pass" in notes_under(report, "np.tanh(a[i])")
    assert "saves what it overwrites" in notes_under(report, "a[:] =")
    assert "compiled:" not in report


def test_what_is_compiled_and_why_not():
    report = s2sad.explain(s2sad.grad(model, jit=True), X)
    assert "compiled: a loop nest" in notes_under(report, "for i in")
    assert "calls `numpy.partition` in Python" in notes_under(report, "for i in")
    assert "stays in Python" in notes_under(report, "for name in")
    assert "compiled" in notes_under(report, "return np.sum")


def test_why_a_function_is_recorded():
    def careful(x):
        class Scaled:
            value = 2.0 * x

        return np.sum(Scaled.value)

    assert "records each step as it runs, in Python, because" in s2sad.explain(careful, X)


def test_a_decorated_function_is_explained():
    assert s2sad.explain(s2sad.checkpoint(model), X) == s2sad.explain(model, X)


def test_a_checkpointed_loop_that_is_compiled_does_not_stay_in_python():
    def f(x):
        u = x.copy()
        for _ in s2sad.checkpointed(range(9)):
            u[1:] = np.sin(u[:-1])
        return np.sum(u)

    notes = notes_under(s2sad.explain(s2sad.grad(f, jit=True), X), "for _ in")
    assert "checkpointed" in notes and "compiled" in notes and "stays in Python" not in notes
