"""Objects and pandas tables as chosen arguments, and losses that are not quite scalars."""

import dataclasses
import functools
import types

import numpy as np
import pandas as pd
import pytest

import s2sad
from tests.promises.checks import X, close


class Dense:
    __slots__ = ("owner", "weight")

    def __init__(self, weight, owner):
        self.weight, self.owner = weight, owner

    def __call__(self, x):
        return self.owner.gain * self.weight * x


class Model:
    def __init__(self):
        self.gain, self.name, self.calls = 2.0, "twice", 0
        self.layers = [Dense(X.copy(), self)] * 2
        self.finish = self.total

    def total(self, x):
        return self.gain * np.sum(x)

    def loss(self):
        self.calls += 1
        x = np.ones(3)
        for layer in self.layers:
            x = layer(x)
        return self.finish(x)


def test_a_model_with_shared_layers_back_references_and_a_stored_method(grad):
    model = Model()
    found = grad(lambda m: m.loss())(model)
    assert (type(found), found.name, found.finish) == (Model, None, None)
    assert found.layers[0] is found.layers[1] and found.layers[0].owner is found
    close(found.gain, 12 * X @ X)
    close(found.layers[0].weight, 16 * X)
    assert model.calls == 1 and model.finish.__self__ is model and model.layers[0].owner is model


def test_other_derivatives_take_a_model():
    s2sad.check_grad(Model.loss, types.SimpleNamespace(calls=0, layers=[], finish=sum, unused=1.0))
    ones = s2sad.grad(lambda m: m.gain + np.sum(m.layers[0].weight))(Model())
    close(s2sad.jvp(Model.loss, (Model(),), (ones,))[1], 12 * X @ X + 16 * X.sum())
    close(s2sad.hvp(Model.loss)(Model(), ones).gain, 12 * X @ X + 24 * X.sum())
    vector, unflatten = s2sad.flatten(types.SimpleNamespace(a=1.0, b=X))
    assert vector.shape == (4,) and unflatten(2 * vector).a == 2


def test_only_the_chosen_object_varies(grad):
    p = types.SimpleNamespace(rate=3.0)
    assert grad(lambda a, b: a.rate * b.rate**2)(p, p) == types.SimpleNamespace(rate=9.0)


def test_a_way_back_to_the_original_is_refused():
    model = Model()
    model.finish = lambda x: model.gain * np.sum(x)
    with pytest.raises(s2sad.UnsupportedError, match="also holds it in a function"):
        s2sad.grad(Model.loss)(model)
    model = Model()
    model.order = {model.layers[0]: 0}
    with pytest.raises(s2sad.UnsupportedError, match="also uses it as a key"):
        s2sad.grad(Model.loss)(model)


class Material:
    def __init__(self, stiffness):
        self.stiffness = stiffness


STEEL, HINGED = Material(2.0), Material(None)


def test_identity_is_kept_or_refused():
    def sag(beam):
        return beam.load * (3 if beam.kind is HINGED else 1)

    def stress(beam):
        return beam.load * (3 if beam.kind is STEEL else 1)

    assert s2sad.grad(sag)(types.SimpleNamespace(load=1.0, kind=HINGED)).load == 3
    with pytest.raises(s2sad.UnsupportedError, match="compare that with the original"):
        s2sad.grad(stress)(types.SimpleNamespace(load=1.0, kind=STEEL))


@dataclasses.dataclass
class Beam:
    wavelength: float

    @functools.cached_property
    def wavenumber(self):
        return 2 / self.wavelength


def test_a_cached_property_is_computed_again(grad):
    beam, slope = Beam(2.0), grad(lambda beam: 3 * beam.wavenumber)
    assert beam.wavenumber == 1 and slope(beam).wavelength == -1.5
    beam.wavelength = 4.0
    with pytest.raises(s2sad.UnsupportedError, match="`wavenumber` is cached"):
        slope(beam)


def test_a_series(grad):
    p = pd.Series({"height": 2.0, "rate": 3.0}, name="fit")
    found = grad(lambda p: p["height"] * p.rate**2 + (p * p).sum())(p)
    pd.testing.assert_series_equal(found, pd.Series({"height": 13.0, "rate": 18.0}, name="fit"))
    with pytest.raises(TypeError, match=r"astype\(float\)"):
        grad(lambda p: p.sum())(p.astype(int))


def test_a_frame(grad):
    frame = pd.DataFrame({"a": X}, index=list("xyz"))
    frame["b"] = 2 * X
    pd.testing.assert_frame_equal(grad(lambda f: np.sum(f.to_numpy() ** 2))(frame), 2 * frame)
    found = grad(lambda f: (f["a"] * f["b"]).sum())(frame)
    close(found[["b", "a"]].to_numpy(), frame.to_numpy())


def test_a_tangent_must_have_the_labels_of_its_series():
    p = pd.Series({"a": 2.0, "b": 3.0})
    assert s2sad.jvp(lambda p: p["a"] ** 2, (p,), (p,))[1] == 8
    with pytest.raises(TypeError, match="nested like"):
        s2sad.jvp(lambda p: p["a"] ** 2, (p,), (p[::-1],))


class Tagged(np.ndarray):
    pass


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(x**2, keepdims=True),
        lambda x: x[None] @ x[:, None],
        lambda x: np.asarray(x @ x).view(Tagged),
        lambda x: np.sum(x.view(Tagged) ** 2),
    ],
)
def test_a_loss_with_one_entry(value_and_grad, f):
    both = value_and_grad(f)
    for _ in range(2):
        value, gradient = both(X)
        assert (type(value), value.shape) == (type(f(X)), f(X).shape)
        close(gradient, 2 * X)
