import importlib.util

import pytest

from tests.promises.checks import FORMS
from tests.support import as_if_large


@pytest.fixture(params=FORMS)
def value_and_grad(request, monkeypatch):
    """`s2sad.value_and_grad`, in each emitted form and with `jit=True`."""
    if request.param == "jit":
        as_if_large(monkeypatch)
    return FORMS[request.param]


@pytest.fixture
def grad(value_and_grad):
    def grad(*args, **options):
        both = value_and_grad(*args, **options)
        return lambda *args, **kwargs: both(*args, **kwargs)[1]

    return grad


@pytest.fixture
def module_from(tmp_path):
    """Write text to `model.py` and import it."""

    def load(text):
        (tmp_path / "model.py").write_text(text)
        spec = importlib.util.spec_from_file_location("model", tmp_path / "model.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load
