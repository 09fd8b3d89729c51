"""Shared by the tests."""

import types


def recorded(function):
    """A copy of the function that is always emitted in the recorded form."""
    twin = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    twin.__s2sad_record__ = "a test asks for it"
    return twin


def as_if_large(monkeypatch):
    """With `jit=True`, calls then run emitted code with its kernels, and not one for the whole."""
    monkeypatch.setattr("s2sad.driver.whole.SMALL", 0)
