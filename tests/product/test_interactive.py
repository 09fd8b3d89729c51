"""Functions that have no file: notebook cells, doctests and the prompt."""

import doctest
import os
import sys
import textwrap

import pytest
from jupyter_client.manager import KernelManager

import s2sad


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell in a real kernel, and gives what it displays, by MIME type, or its error."""
    home = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(connection_file=str(home / "connection.json"))
    manager.kernel_spec.argv[0] = sys.executable  # whichever Python the user's own kernel names
    manager.start_kernel(env={**os.environ, "IPYTHONDIR": str(home)})
    client = manager.client()

    def run(code):
        shown = {}

        def keep(message):
            content = message["content"]
            shown.update(content.get("data", {}))
            shown.update({"error": content["evalue"]} if "evalue" in content else {})

        client.execute_interactive(textwrap.dedent(code), output_hook=keep, timeout=120)
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        assert run("import numpy as np, s2sad") == {}
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_redefining_a_cell_takes_effect(cell):
    cell("def helper(x):\n    return x**2")
    cell("def f(x):\n    return 2 * helper(x)\ng = s2sad.grad(f)")
    assert cell("g(3.0)") == {"text/plain": "12.0"}
    cell("def helper(x):\n    return x**3")
    assert cell("g(3.0)") == {"text/plain": "54.0"}
    cell("def f(x):\n    return 5 * x")
    assert cell("s2sad.grad(f)(3.0)") == {"text/plain": "5.0"}


def test_a_cell_with_magics_imports_and_an_inherited_future(cell):
    cell("from __future__ import annotations")
    shown = cell("""
        %precision 3
        import asyncio, math
        await asyncio.sleep(0)
        class Model:
            def loss(self, x):
                def inner(y: Undefined) -> float:
                    return math.exp(y)
                return inner(2 * x)
        int(s2sad.grad(Model().loss)(0.0))
    """)
    cell("%precision")
    assert shown == {"text/plain": "2"}


def test_a_gradient_shows_its_highlighted_source(cell):
    cell("def bent(x):\n    return np.sin(x) if x < 1 else x")
    for shown in (cell("s2sad.grad(bent)"), cell("s2sad.source(bent, 0.5)")):
        assert ">bent_vjp</span>" in shown["text/html"]
        assert "&lt;" in shown["text/html"]
    assert "\ndef bent_vjp(x):\n" in "\n" + shown["text/plain"]
    assert cell("s2sad.grad(np.sin)").keys() == {"text/plain"}


def test_a_refusal_quotes_the_cell(cell):
    shown = cell("import zlib\ndef f(x):\n    return zlib.crc32(x)\ns2sad.grad(f)(np.ones(2))")
    assert ":3, in f\n      return zlib.crc32(x)" in shown["error"]


def test_timed_code(cell):
    assert cell("%time s2sad.grad(lambda x:   x**3)(2.0)") == {"text/plain": "12.0"}
    assert cell("%timeit -n 1 -r1 -q assert s2sad.grad(lambda x: x**4)(2.0) == 32") == {}
    for power, slope in [(2, "4.0"), (3, "12.0")]:
        assert cell(f"%%time\ndef timed(x):\n    y = x**{power}\n    return y") == {}
        assert cell("s2sad.grad(timed)(2.0)") == {"text/plain": slope}
    shown = cell("%%time\nimport zlib\ns2sad.grad(lambda x: zlib.crc32(x))(np.ones(2))")
    assert "s2sad.grad(lambda x: zlib.crc32(x))" in shown["error"]


EDITED = """
import numpy as np

def helper(x):
    try: return sum(map(lambda y: y**POWER, [x]))
    finally:
        pass

class Model:
    def loss(self, x):
        '''A method.

        With a docstring.
        '''
        return (POWER *
                np.abs(helper(x)))
"""


def test_autoreload(cell, tmp_path):
    path = tmp_path / "edited.py"
    path.write_text(EDITED.replace("POWER", "1"))
    cell(f"%load_ext autoreload\n%autoreload 2\nimport sys\nsys.path.append({str(tmp_path)!r})")
    cell("import edited\nslope = s2sad.grad(lambda x: edited.Model().loss(x))")
    for power in (1, 2, 3):
        path.write_text("# A note.\n" * power + EDITED.replace("POWER", str(power)))
        os.utime(path, (path.stat().st_mtime + 2 * power,) * 2)
        assert cell("slope(2.0)") == {"text/plain": str(power**2 * 2.0 ** (power - 1))}
    cell("%autoreload 0")


def test_a_function_is_found_after_its_file_is_rearranged(project):
    project.write("model.py", "def f(x):\n    return x**3\ng = lambda x: 2*x, lambda x: 3*x\n")
    model = project.load("model")
    project.write("model.py", "\n\ng = lambda x: 3*x, lambda x: 2*x\ndef f(x): return x**3\n")
    assert [s2sad.grad(f)(2.0) for f in (model.f, *model.g)] == [12, 2, 3]


def test_a_doctest():
    text = """
    >>> def f(x):
    ...     return x**3
    >>> s2sad.grad(f)(2.0)
    12.0
    >>> s2sad.grad(lambda x: 2 * f(x))(2.0)
    24.0
    """
    test = doctest.DocTestParser().get_doctest(text, {"s2sad": s2sad}, "cube", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 3)


def test_doctest_can_search_a_module_of_gradients(project):
    project.write("model.py", "import numpy, s2sad\ncosine = s2sad.grad(numpy.sin)\n")
    assert doctest.testmod(project.load("model")).failed == 0


def test_the_prompt_works_or_says_what_to_do(project):
    typed = """
        import s2sad
        def f(x):
            return x**3

        try: print(s2sad.grad(f)(2.0))
        except s2sad.UnsupportedError as error: print(error)

    """
    printed = project.python("-i", "-q", input=textwrap.dedent(typed))
    assert ("12.0\n" if sys.version_info >= (3, 13) else "Define it in a file") in printed


def test_exec_leaves_no_source():
    exec("def f(x):\n    return x * x", scope := {})
    with pytest.raises(s2sad.UnsupportedError, match=r"cannot be found[\s\S]*Define it in a file"):
        s2sad.grad(scope["f"])(1.0)
