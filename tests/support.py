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
