"""Whole array expressions through the compiler, against the default mode."""

import runpy
import tracemalloc

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import s2sad
from s2sad.native.host import cache, tiling
from tests.native import expressions
from tests.native.chains import sample
from tests.native.compiled import compare, kernel_calls

SIZES = [(3, 4, 5), (5, 5, 5), (4, 3, 70), (67, 3, 4), (9, 16, 8), (3, 600, 3), (700, 3, 3)]
SOURCES, TARGETS = np.random.default_rng(0).integers(-50, 50, (2, 400))


@pytest.fixture
def many_parts(monkeypatch):
    monkeypatch.setenv("S2SAD_NUM_THREADS", "3")
    monkeypatch.setattr(tiling, "_CYCLES_PER_PART", 300)


@pytest.mark.parametrize("seed", range(14))
def test_random_programs(seed, tmp_path, many_parts):
    args = expressions.arguments(seed, SIZES[seed % len(SIZES)])
    (tmp_path / "program.py").write_text(expressions.program(seed, args))
    function = runpy.run_path(tmp_path / "program.py")["f"]
    rtol = 1e-3 if args[0].dtype == np.float32 else 1e-10
    assert None in compare(function, *args, argnums=(0, 1, 2, 3), rtol=rtol)


def messages(h, source, target, weight):
    sent = h[source] * weight[:, None]
    total = np.zeros_like(h)
    np.add.at(total, target, sent)
    peak = np.full_like(h, -0.5)
    np.maximum.at(peak, target, sent)
    return np.sum(np.tanh(total) * peak)


def clusters(means, x):
    distances = np.sum((x[:, None, :] - means) ** 2, axis=2)
    return np.mean(logsumexp(-distances, axis=1))


def roughness(u):
    across, down = u[:-1, 1:] - u[:-1, :-1], u[1:, :-1] - u[:-1, :-1]
    return np.sum(np.sqrt(across**2 + down**2 + 0.01))


def standardised(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)


def layer(x, gain):
    return softmax(standardised(x) * gain, axis=0)


def histogram(w, bins):
    counts = np.bincount(bins, weights=np.exp(w), minlength=len(w))
    return counts @ counts


def scattered_parameter(x, index):
    total = np.zeros(50)
    np.add.at(total, index, x)
    return total * 2


def in_place(u, gain):
    slope = np.zeros_like(u)
    slope[1:-1] = u[2:] - u[:-2]
    slope[:, 1:] += np.diff(u)
    slope *= gain
    slope /= 1 + np.einsum("ij,ij->i", slope, slope)[:, None]
    return slope


PROGRAMS = {
    in_place: (sample((40, 30)), sample(30)),
    messages: (sample((50, 11)), SOURCES, TARGETS, sample(400)),
    clusters: (sample((7, 3)), sample((900, 3))),
    roughness: (sample((300, 41)),),
    layer: (sample((33, 20), "f4"), sample(20, "f4")),
    histogram: (sample(400), np.abs(TARGETS)),
    scattered_parameter: (sample(400), TARGETS),
}


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_a_program_is_one_kernel(function, many_parts):
    assert compare(function, *PROGRAMS[function]) == [None]


def test_other_sizes_compile_nothing():
    gradient = s2sad.grad(clusters, jit=True)
    gradient(sample((7, 3)), sample((900, 3)))
    built = len(cache._loaded)
    with kernel_calls() as outcomes:
        for means, points, width in [(2, 2, 2), (3, 3, 3), (600, 5, 2), (2, 4, 700), (9, 9000, 9)]:
            gradient(sample((means, width)), sample((points, width)))
    assert outcomes == [None] * 5
    assert len(cache._loaded) == built


def test_what_is_gathered_or_summed_is_never_stored():
    h, (source, target) = sample((50, 64)), np.tile([SOURCES, TARGETS], 20)
    gradient, weight = s2sad.grad(messages, jit=True), sample(len(source))
    gradient(h, source, target, weight)
    tracemalloc.start()
    gradient(h, source, target, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < h[source].nbytes / 4


@pytest.mark.parametrize("bad", [50, -51, 2**62, -(2**63)])
@pytest.mark.parametrize("which", [1, 2])
def test_an_index_out_of_bounds_is_numpys_error(bad, which, many_parts):
    args = list(PROGRAMS[messages])
    args[which] = np.append(args[which][1:], bad)
    with pytest.raises(IndexError, match="out of bounds"):
        s2sad.grad(messages, jit=True)(*args)


def test_an_index_that_only_gives_a_shape_is_checked_too():
    def shaped(x, index):
        return np.sum(np.sin(x[0]) * np.ones_like(x[index]))

    with pytest.raises(IndexError):
        s2sad.grad(shaped, jit=True)(sample(3), np.array([0, 3]))


def test_a_histogram_grows_but_does_not_wrap():
    assert compare(histogram, sample(3), np.array([0, 7, 7])) != [None]
    with pytest.raises(ValueError, match="negative"):
        s2sad.grad(histogram, jit=True)(sample(3), np.array([0, -1, 1]))


def test_scattered_ties_share_with_the_destination():
    def peaks(x, start):
        found = start * 1.0
        np.maximum.at(found, np.array([0, 0, 1, 1]), x * 1.0)
        return np.sum(found)

    with kernel_calls() as outcomes:
        d_x, d_start = s2sad.grad(peaks, (0, 1), jit=True)(
            np.array([2.0, 2, 1, 0]), np.full(3, 2.0)
        )
    assert outcomes == [None]
    np.testing.assert_allclose([*d_x, *d_start], [1 / 3, 1 / 3, 0, 0, 1 / 3, 1, 1])


def test_an_array_with_another_name_is_updated_in_place():
    def aliased(x, index):
        total = np.zeros(50)
        first = total[:10]
        np.add.at(total, index, x * x)
        return np.sum(np.sin(first))

    compare(aliased, sample(400), TARGETS)


def test_logsumexp_keeps_small_terms_and_leaves_infinite_rows_to_scipy():
    def rows(x):
        return logsumexp(x * 1.0, axis=1)

    value, _ = s2sad.vjp(rows, np.array([[0.0, -40.0], [0.0, -np.inf]]), jit=True)
    np.testing.assert_allclose(value, [np.exp(-40), 0], rtol=1e-14)
    with kernel_calls() as outcomes, np.errstate(all="ignore"):
        value, _ = s2sad.vjp(rows, np.array([[-np.inf, -np.inf], [1.0, np.inf]]), jit=True)
    assert value.tolist() == [-np.inf, np.inf] and outcomes != [None]


def test_norms_and_deviations_give_zero_at_the_kink():
    def spread(x):
        return np.sum(np.linalg.norm(x - 1, axis=1) + np.std(x, axis=1))

    assert not s2sad.grad(spread, jit=True)(np.ones((2, 3))).any()


def test_views_stay_views():
    def written_through(x):
        z = x * (1 + 2j)
        part = np.real(z)[1:]
        part *= 3
        return np.sum(np.abs(z) ** 2)

    compare(written_through, sample(9))


def test_python_numbers_keep_their_errors_and_their_weakness():
    def scaled(x, s):
        return np.sin(x) * (1 / s)

    assert compare(scaled, sample(9, "f4"), 1.5, argnums=(0, 1)) == [None]
    with pytest.raises(ZeroDivisionError):
        s2sad.vjp(scaled, sample(9), 0.0, jit=True)


def test_a_row_read_in_a_loop_gets_no_gradient_of_the_whole_array():
    def first_rows(table):
        total = 0.0
        for k in sorted({1, 2}):
            total = total + np.sum(np.sin(table[0] * k))
        return total

    text = s2sad.source(s2sad.grad(first_rows, jit=True), sample((9, 4)))
    assert "table[0]" not in text.partition("def first_rows_kernel")[2]


@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_transforms_in_strips(dtype, many_parts):
    def spectrum(x):
        return np.fft.ifft(np.fft.fftn(np.fft.fft2(x, norm="ortho"), axes=(0, 2)), axis=1)

    assert compare(spectrum, sample((9, 130, 120), dtype)) == [None] * 3


def test_threads_give_the_same_bits_each_time(many_parts):
    for function in (messages, clusters, roughness):
        gradient, args = s2sad.grad(function, jit=True), PROGRAMS[function]
        assert len({gradient(*args).tobytes() for _ in range(20)}) == 1


def test_a_compiled_pullback_can_be_differentiated():
    x, weights = sample(5), sample(5, seed=1)
    _, pullback = s2sad.vjp(lambda x: np.sin(x) * x, x, jit=True)
    found = s2sad.grad(lambda cotangent: np.sum(pullback(cotangent)[0] * weights))(x)
    np.testing.assert_allclose(found, (np.sin(x) + x * np.cos(x)) * weights)


def test_hessian_products_compile_too():
    u, direction = sample((9, 7)), sample((9, 7), seed=1)
    with kernel_calls() as outcomes:
        found = s2sad.hvp(roughness, jit=True)(u, direction)
    assert set(outcomes) == {None}
    np.testing.assert_allclose(found, s2sad.hvp(roughness)(u, direction), atol=1e-10)


def test_a_branch_can_read_an_element_of_a_kernels_result():
    def branching(u, flag):
        v = np.sin(u) / 2
        return np.sum(u * v[1]) if flag > 0 else np.sum(v)

    assert compare(branching, sample(4), 1.0) == [None, None]
