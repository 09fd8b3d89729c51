"""`sharded_value_and_grad`, on Dask's threads and on a local cluster."""

import dataclasses
import os

import dask.array as da
import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

RNG = np.random.default_rng(0)
X, Y, W = RNG.normal(size=(60, 4)), RNG.normal(size=60), RNG.normal(size=4)


def squares(w, x, y):
    return np.sum((x @ w - y) ** 2)


def assert_right(found, w=W, x=X, y=Y):
    assert_allclose(found[0], squares(w, x, y))
    assert_allclose(found[1], 2 * (x @ w - y) @ x)


@pytest.mark.parametrize(
    ("x_chunks", "y_chunks"),
    [(60, 60), ((3, 4), 3), ((20, 2), 20), (((1, 0, 59), 4), 7)],
    ids=["one block", "a tree of sums", "columns too", "unevenly"],
)
def test_any_chunking_gives_the_whole_sum(x_chunks, y_chunks):
    data = da.from_array(X, x_chunks), da.from_array(Y, y_chunks)
    assert_right(s2sad.sharded_value_and_grad(squares)(W, *data))


def test_blocks_of_unknown_size():
    x, y, sharded = (
        da.from_array(X, 20),
        da.from_array(Y, 20),
        s2sad.sharded_value_and_grad(squares),
    )
    assert_right(sharded(W, x[y > 0], y[y > 0]), W, X[Y > 0], Y[Y > 0])
    for other in (y[y > 1], y.rechunk(30)):
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            sharded(W, x[y > 0], other)


@dataclasses.dataclass
class Line:
    weights: np.ndarray
    offset: float
    name: str


def test_nested_parameters_and_a_function_that_writes_to_its_arguments():
    def loss(line, x):
        x *= 2
        line.weights += 1
        return np.sum(x @ line.weights) + line.offset

    line, x = Line(np.ones(4, np.float32), 0.5, "first"), da.from_array(X, 20).persist()
    value, gradient = s2sad.sharded_value_and_grad(loss)(line, x)
    assert_allclose(value, 4 * X.sum() + 1.5)
    assert_allclose(gradient.weights, 2 * X.sum(axis=0), rtol=1e-5)
    assert (gradient.weights.dtype, gradient.offset, gradient.name) == (np.float32, 3, None)
    assert_allclose(x.compute(), X)
    assert_allclose(line.weights, 1)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ((), TypeError, "at least one"),
        ((da.from_array(X), Y), TypeError, "argument 2 .*from_array"),
        ((da.from_array(X), da.from_array(Y[1:])), ValueError, r"\[60, 59\]"),
    ],
)
def test_bad_data(data, error, message):
    with pytest.raises(error, match=message):
        s2sad.sharded_value_and_grad(squares)(W, *data)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    variables = {"S2SAD_JIT_MIN_SIZE": "0", "S2SAD_CACHE_DIR": str(home / "kernels")}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": home}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, env=variables, **local
        ) as hosts,
        distributed.Client(hosts) as client,
    ):
        yield client


def test_each_worker_transforms_once(client):
    def loss(w, x, y):  # local, so it travels as bytecode and arrives as a new object each time
        return np.sum((x @ w - y) ** 2)

    def count_transforms():
        from s2sad.driver import versions

        known = versions._functions.values()
        return sum(entry.count for entry in known if entry.key[0].co_name == "loss")

    data = client.persist([da.from_array(X, 5), da.from_array(Y, 5)])
    for step in range(3):
        assert_right(s2sad.sharded_value_and_grad(loss, jit=True)(W + step, *data), W + step)
    assert max(client.run(count_transforms).values()) == 1


def test_a_worker_that_dies_midway_is_replaced_and_the_sum_is_right(client, tmp_path):
    marker = tmp_path / "died"

    def read(block, block_id):
        if block_id == (8,) and not marker.exists():
            marker.touch()
            os._exit(1)  # with it go the partial sums that this worker holds
        return block

    before = set(client.run(os.getpid).values())
    y = da.from_array(Y, 4).map_blocks(read, dtype=float, meta=Y[:0])
    loss = s2sad.sharded_value_and_grad(lambda w, x, y: np.sum((x @ w - y) ** 2))
    assert_right(loss(W, da.from_array(X, 4), y))
    client.wait_for_workers(2, timeout=120)
    assert len(set(client.run(os.getpid).values()) - before) == 1


def test_a_refusal_comes_back_from_the_worker(client):
    with pytest.raises(s2sad.UnsupportedError, match=r"test_sharding\.py:\d+"):
        s2sad.sharded_value_and_grad(lambda w, x: w.tobytes()[0])(W, da.from_array(X, 30))
