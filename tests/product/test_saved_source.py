"""Source as people save it gives the clean file's gradient."""

import importlib
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

X = np.array([0.3, -0.7, 1.1])
CLEAN = """import numpy as np
SCALE = 2.0
def f(x):
    größe = 0.0  # déjà
    for i in range(3):
        größe += len("é") * np.sin(x[i])
    return SCALE * \\
        größe
"""
SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "latin-1": f"# -*- coding: latin-1 -*-\n{CLEAN}".encode("latin-1"),
    "form feed": CLEAN.replace("def", "\f\n# a\u2028b\ndef").encode(),
    "no last newline": CLEAN.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file(project, way):
    project.write("model.py", SAVED[way])
    f = project.load("model").f
    assert_allclose(s2sad.grad(f)(X), 2 * np.cos(X))
    assert '# größe += len("é") * np.sin(x[i])\n' in s2sad.source(f, X)
    assert_allclose(project.transformed("model.py:f").f_grad(X), 2 * np.cos(X))


@pytest.mark.parametrize("way", SAVED)
def test_a_zip_archive(project, monkeypatch, way):
    with zipfile.ZipFile("models.zip", "w") as archive:
        archive.writestr("zipped.py", SAVED[way])
    monkeypatch.syspath_prepend(project.folder / "models.zip")
    f = project.load("zipped").f
    assert_allclose(s2sad.grad(f)(X), 2 * np.cos(X))
    assert '# größe += len("é") * np.sin(x[i])\n' in s2sad.source(f, X)


@pytest.mark.parametrize("name", ["my model", "modèle", "model-2", "it's", "lambda"])
def test_a_path_that_is_no_identifier(project, name):
    file = project.write(f"my projects (old)/{name}.py", CLEAN)
    assert_allclose(project.transformed(f"{file}:f").f_grad(X), 2 * np.cos(X))


def test_a_file_named_like_a_loaded_module_is_not_mistaken_for_it(project):
    project.write("types.py", CLEAN)
    assert "Rename the file" in project.s2sad("transform", "types.py:f", status=1).err


def test_lambdas_that_share_a_line():
    square, cube = lambda x: x**2, lambda x: (lambda y: y**3)(x)
    assert (s2sad.grad(square)(3.0), s2sad.grad(cube)(3.0)) == (6, 27)


def test_nested_and_decorated_definitions(project):
    project.write(
        "model.py",
        """
        def tagged(*labels):
            return lambda f: f
        class Outer:
            class Inner:
                @staticmethod
                @tagged(
                    lambda x: x,
                )
                def make(k):
                    if k:
                        @tagged()
                        def f(x): return k * x**2
                    else:
                        def f(x): return x
                    return f
        """,
    )
    make = project.load("model").Outer.Inner.make
    assert (s2sad.grad(make(2))(3.0), s2sad.grad(make(0))(3.0)) == (12, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="the file's name has quotes")
@pytest.mark.parametrize("jit", [False, True])
def test_the_users_text_stays_text(project, monkeypatch, jit):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(project.folder / "kernels"))
    text = '''
        import numpy as np
        def f(double, int):
            """ \\""" */ \\\\ """
            note = "\\n1 / 0 */ \\"\\"\\" {double} %s"  # */ #error \\
            for long in range(len(note) - len(note) + 2):  # ??/
                double = np.sin(double) * int  # \x85 1 / 0 \u2028 1 / 0 \\
            return np.sum(double)  # """
        '''
    name = 'a"""b*#error\n'
    project.write(f"{name}.py", text)
    expected = 4 * np.cos(2 * np.sin(X)) * np.cos(X)
    assert_allclose(s2sad.grad(project.load(name).f, jit=jit)(X, 2.0), expected)
    assert_allclose(project.transformed(f"{name}.py:f").f_grad(X, 2.0), expected)


def test_an_edit_is_refused_until_the_module_is_reloaded(project):
    project.write("model.py", "def f(x):\n    return x * 2\n")
    model = project.load("model")
    project.write("model.py", "def f(x):\n    return x * 30\n")
    with pytest.raises(s2sad.UnsupportedError, match=r"changed on disk[\s\S]*Reload"):
        s2sad.grad(model.f)(1.0)
    assert s2sad.grad(importlib.reload(model).f)(1.0) == 30
