"""What the examples share: options, devices, progress and pictures."""

import argparse
import contextlib
import sys
from pathlib import Path

import numpy as np
import scipy.optimize
from matplotlib.figure import Figure

import s2sad


def parse_options(
    description, *, picture, steps, size, size_means, steps_mean="optimiser steps", has_device=True
):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--steps", type=at_least(1), default=steps, help=steps_mean)
    add("--size", type=at_least(16), default=size, help=size_means)
    add("--jit", action="store_true", help="compile elementwise chains to native kernels")
    add("--output", type=Path, default=Path("output", picture), help="where the picture goes")
    if has_device:
        devices = ("cpu", "cuda", "rocm", "fake")
        add("--device", choices=devices, default="cpu", help="fake imitates CuPy without a GPU")
    return parser.parse_args()


def at_least(smallest):
    def integer(text):
        if int(text) < smallest:
            raise argparse.ArgumentTypeError(f"must be at least {smallest}")
        return int(text)

    return integer


def array_library(device):
    """A context that yields NumPy, CuPy or the stand-in for CuPy."""
    if device == "fake":
        return s2sad.testing.fake_device()
    return contextlib.nullcontext(np if device == "cpu" else import_cupy(device))


def import_cupy(device):
    try:
        import cupy
    except ImportError:
        extra = "rocm" if device == "rocm" else "cuda12 or cuda13"
        sys.exit(f"--device {device} needs CuPy: install s2sad with the extra {extra}.")
    if not cupy.is_available() or cupy.cuda.runtime.is_hip != (device == "rocm"):
        sys.exit(f"CuPy finds no {device} GPU. --device fake runs the same code without one.")
    return cupy


def to_host(array):
    if isinstance(array, np.ndarray | np.generic | float):
        return array
    return sys.modules["cupy"].asnumpy(array)


class Progress:
    """Keeps the loss of every step, and prints about ten of them."""

    def __init__(self, steps):
        self.losses = []
        self.interval = max(1, steps // 10)

    def record(self, loss):
        step = len(self.losses)
        self.losses.append(float(to_host(loss)))
        if step % self.interval == 0:
            print(f"step {step:4}   loss {self.losses[-1]:.5g}", flush=True)


def lbfgs(value_and_grad, start, *data, steps):
    """Minimise with SciPy. With data on a device, only the parameters and their gradient travel."""
    progress = Progress(steps)
    first, unflatten = s2sad.flatten(start)

    def objective(vector):
        loss, gradient = value_and_grad(unflatten(vector), *data)
        if not progress.losses:
            progress.record(loss)
        return float(to_host(loss)), to_host(s2sad.flatten(gradient)[0])

    result = scipy.optimize.minimize(
        objective,
        to_host(first),
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: progress.record(intermediate_result.fun),
        options={"maxiter": steps, "gtol": 0},
    )
    return unflatten(result.x), progress.losses


def panels(layout, title, size):
    """A figure and its axes by name, from rows of names."""
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, fontsize="x-large")
    return figure, figure.subplot_mosaic(layout)


def show_image(axes, image, title, **style):
    axes.set(title=title, xticks=[], yticks=[])
    return axes.imshow(image, **style)


def show_losses(axes, losses, scale="log"):
    axes.plot(losses)
    axes.set(title="Loss", xlabel="step", yscale=scale)
    axes.grid(alpha=0.3)


def save(figure, path):
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=120)
    except (OSError, ValueError) as error:
        sys.exit(f"Could not save {path}: {error}")
    print(f"Saved {path}")
