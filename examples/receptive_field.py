"""Fit a neuron's receptive field to more data than a Dask cluster has memory for.

The neuron watches frames of noise and fires when one resembles the pattern it is tuned to. Each
worker reads a block of frames at a time and sends back only a loss and a gradient.
"""

import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import plumbing
from distributed import Client, LocalCluster

import s2sad

SIDE = 24
FRAMES_PER_BLOCK = 2_000
WORKERS, WORKER_MEGABYTES = 2, 400


def firing_rate(field, frames):
    return np.logaddexp(0, frames @ field.ravel())


def surprise(field, frames, spikes):
    """The negative log-likelihood of Poisson counts, up to a constant."""
    rate = firing_rate(field, frames)
    return np.sum(rate - spikes * np.log(rate))


def gabor():
    x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2)
    return 0.3 * np.exp(-(x**2 + y**2) / 0.3) * np.sin(6 * x + 4 * y)


def count_spikes(frames, field, block_id):
    return np.random.default_rng(block_id).poisson(firing_rate(field, frames))


def record(field, count, folder):
    """Run the experiment, and give the frames and spike counts as they lie on disk."""
    block = (min(FRAMES_PER_BLOCK, count // 4), -1)
    noise = da.random.default_rng(0).standard_normal((count, SIDE**2), chunks=block)
    da.to_npy_stack(folder / "frames", noise)
    frames = da.from_npy_stack(folder / "frames", mmap_mode=None)
    spikes = frames.map_blocks(count_spikes, field, drop_axis=1, meta=np.zeros(0, int))
    da.to_npy_stack(folder / "spikes", spikes)
    return frames, da.from_npy_stack(folder / "spikes", mmap_mode=None)


def plot(truth, fitted, losses):
    layout = [["truth", "fitted", "loss"]]
    figure, axes = plumbing.panels(layout, "A receptive field, fitted block by block", (12, 4.4))
    style = {"cmap": "RdBu_r", "vmin": -truth.max(), "vmax": truth.max()}
    plumbing.show_image(axes["truth"], truth, "The neuron's field", **style)
    plumbing.show_image(axes["fitted"], fitted, "Fitted from its spikes", **style)
    plumbing.show_losses(axes["loss"], losses, scale="linear")
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="receptive_field.png",
        steps=5,
        size=200,
        size_means="thousands of frames, each thousand 4.6 MB in a temporary folder",
        has_device=False,
    )
    limits = {"n_workers": WORKERS, "threads_per_worker": 1, "memory_limit": WORKER_MEGABYTES * 1e6}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **limits) as cluster,
        Client(cluster),
    ):
        print(f"Recording {options.size:,},000 frames ...", flush=True)
        truth = gabor()
        frames, spikes = record(truth, 1000 * options.size, Path(folder))
        megabytes = frames.nbytes / 1e6
        print(f"Fitting {megabytes:,.0f} MB on {WORKERS} workers of {WORKER_MEGABYTES} MB each:")

        total = s2sad.sharded_value_and_grad(surprise, jit=options.jit)

        def mean(field):
            loss, gradient = total(field, frames, spikes)
            return loss / len(frames), gradient / len(frames)

        fitted, losses = plumbing.lbfgs(mean, np.zeros_like(truth), steps=options.steps)

    error = np.linalg.norm(fitted - truth) / np.linalg.norm(truth)
    print(f"The fitted field is within {error:.1%} of the neuron's.")
    plumbing.save(plot(truth, fitted, losses), options.output)


if __name__ == "__main__":
    main()
