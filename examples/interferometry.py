"""Image a black hole's ring and jet from the complex visibilities of a radio interferometer.

Each pair of antennas measures one Fourier component of the sky, and traces an arc of them as the
Earth turns. Most are never measured, so we look for a smooth, positive image that fits the rest.
"""

from typing import NamedTuple

import numpy as np
import plumbing

import s2sad

ANTENNAS, SNAPSHOTS, NOISE, SMOOTHING = 10, 30, 0.003, 0.05


class Observation(NamedTuple):
    u: np.ndarray  # the baselines, in fringes across the image
    v: np.ndarray
    visibilities: np.ndarray


def fringes(baselines, pixels):
    angles = np.linspace(-0.5, 0.5, pixels)
    return np.exp(-2j * np.pi * baselines[:, None] * angles)


def measure(sky, u, v):
    """The Fourier transform of the sky at each baseline, one axis at a time."""
    return np.sum((fringes(v, len(sky)) @ sky) * fringes(u, len(sky)), axis=1) / sky.size


def roughness(image):
    return np.mean(np.diff(image, axis=0) ** 2) + np.mean(np.diff(image, axis=1) ** 2)


def misfit(root_sky, observation):
    sky = root_sky**2  # never negative
    residual = measure(sky, observation.u, observation.v) - observation.visibilities
    chi_squared = np.mean(s2sad.abs2(residual)) / (2 * NOISE**2)
    return chi_squared + SMOOTHING * roughness(sky)


def draw_sky(pixels):
    """A lopsided ring and a knotted jet, with a mean brightness of 1."""
    x, y = np.meshgrid(*2 * [np.linspace(-0.5, 0.5, pixels)])
    ring = (x + 0.14) + 1j * (y + 0.12)
    sky = np.exp(-(((abs(ring) - 0.16) / 0.04) ** 2)) * (1 - 0.55 * np.sin(np.angle(ring) + 0.5))
    for knot, light in (0.1 + 0.1j, 0.8), (0.21 + 0.22j, 0.6), (0.34 + 0.3j, 0.4):
        sky += light * np.exp(-((abs(x + 1j * y - knot) / 0.045) ** 2))
    return sky / sky.mean()


def observe(sky):
    rng = np.random.default_rng(4)
    antennas = rng.normal(0, 2.8, ANTENNAS) + 1j * rng.normal(0, 2.8, ANTENNAS)
    first, second = np.triu_indices(ANTENNAS, 1)
    rotation = np.exp(1j * np.linspace(0, np.pi / 3, SNAPSHOTS))  # four hours
    baselines = np.outer(antennas[first] - antennas[second], rotation).ravel()
    u, v = baselines.real, baselines.imag
    noise = rng.normal(0, NOISE, len(u)) + 1j * rng.normal(0, NOISE, len(u))
    return Observation(u, v, measure(sky, u, v) + noise)


def dirty_image(observation, pixels):
    """The inverse transform, with zero for every component that was not measured."""
    u, v, visibilities = observation
    return np.real((fringes(-v, pixels).T * visibilities) @ fringes(-u, pixels))


def plot(observation, sky, image, losses):
    figure, axes = plumbing.panels(
        [["sky", "dirty", "image"], ["coverage", "loss", "loss"]],
        "Imaging from complex visibilities",
        (12, 8.4),
    )
    style = {"cmap": "afmhot", "origin": "lower", "interpolation": "bicubic"}
    dirty = dirty_image(observation, len(sky))
    plumbing.show_image(axes["sky"], sky, "The true sky", vmin=0, vmax=sky.max(), **style)
    plumbing.show_image(axes["dirty"], dirty, "The plain inverse transform", **style)
    plumbing.show_image(axes["image"], image, "The fitted image", vmin=0, vmax=sky.max(), **style)
    u, v, _ = observation
    axes["coverage"].plot(u, v, "C0.", -u, -v, "C0.", markersize=1.5)
    axes["coverage"].set(title="The measured components", xlabel="u", ylabel="v")
    axes["coverage"].axis("equal")
    plumbing.show_losses(axes["loss"], losses)
    return figure


def main():
    options = plumbing.parse_options(
        __doc__, picture="interferometry.png", steps=100, size=64, size_means="pixels across"
    )
    sky = draw_sky(options.size)
    observation = observe(sky)
    with plumbing.array_library(options.device) as xp:
        data = Observation(*map(xp.asarray, observation))
        value_and_grad = s2sad.value_and_grad(misfit, jit=options.jit)
        start = xp.ones(sky.shape)
        root_sky, losses = plumbing.lbfgs(value_and_grad, start, data, steps=options.steps)
        image = plumbing.to_host(root_sky**2)

    error = np.linalg.norm(image - sky) / np.linalg.norm(sky)
    print(f"The fitted image is within {error:.1%} of the true sky.")
    plumbing.save(plot(observation, sky, image, losses), options.output)


if __name__ == "__main__":
    main()
