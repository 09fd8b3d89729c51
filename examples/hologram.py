"""Design a phase-only hologram that projects a picture of Saturn.

A light modulator delays each pixel of a laser beam, and a lens Fourier-transforms the result.
No light is absorbed, so the picture must come from interference alone. L-BFGS finds the delays.
"""

import numpy as np
import plumbing

import s2sad

EFFICIENCY = 0.8  # the picture's share of the light; the rest may fall anywhere around it


def project(phase, beam):
    field = beam * np.exp(1j * phase)
    far_field = np.fft.fftshift(np.fft.fft2(field, norm="ortho"))
    margin = len(phase) // 4
    return np.abs(far_field[margin:-margin, margin:-margin])


def mismatch(phase, beam, target):
    error = project(phase, beam) - target
    return np.mean(error**2)


def grid(size):
    axis = np.linspace(-1, 1, size)
    return np.meshgrid(axis, axis)


def draw_saturn(size):
    """Brightness from 0 to 1, drawn three times too large and averaged down for smooth edges."""
    x, y = grid(3 * size)
    along, across = 0.92 * x - 0.39 * y, 0.39 * x + 0.92 * y

    picture = np.full_like(x, 0.06)
    for star_x, star_y, light in np.random.default_rng(3).uniform(-0.95, 0.95, (60, 3)):
        picture += 0.8 * abs(light) * np.exp(-((x - star_x) ** 2 + (y - star_y) ** 2) / 1e-4)

    radius = 0.43
    on_planet = np.hypot(x, y) < radius
    depth = np.sqrt(np.maximum(radius**2 - x**2 - y**2, 0))
    sunlight = np.maximum(-0.5 * x - 0.4 * y + 0.77 * depth, 0) / radius
    latitude = (across - 0.33 * depth) / radius
    clouds = 0.87 + 0.08 * np.sin(17 * latitude) + 0.05 * np.sin(41 * latitude)
    picture = np.where(on_planet, 0.15 + 0.85 * sunlight * clouds, picture)

    orbit = np.hypot(along, across / 0.33)
    is_visible = ~on_planet | (across > 0)
    for inner, outer, light in (0.52, 0.61, 0.35), (0.61, 0.78, 0.85), (0.82, 0.95, 0.6):
        on_ring = (inner < orbit) & (orbit <= outer) & is_visible
        picture = np.where(on_ring, light * (0.94 + 0.06 * np.sin(110 * orbit)), picture)

    return picture.reshape(size, 3, size, 3).mean(axis=(1, 3))


def plot(target, phase, projected, losses):
    figure, axes = plumbing.panels(
        [["target", "projected"], ["phase", "loss"]], "A phase-only hologram", (10, 10)
    )
    grey = {"cmap": "gray", "vmin": 0, "vmax": target.max()}
    cyclic = {"cmap": "twilight", "vmin": 0, "vmax": 2 * np.pi, "interpolation": "nearest"}
    plumbing.show_image(axes["target"], target, "Target", **grey)
    plumbing.show_image(axes["projected"], projected, "What the hologram projects", **grey)
    plumbing.show_image(axes["phase"], phase % (2 * np.pi), "The hologram's phase", **cyclic)
    plumbing.show_losses(axes["loss"], losses)
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="hologram.png",
        steps=60,
        size=200,
        size_means="pixels across the picture; the hologram has twice as many",
        has_device=False,
    )
    x, y = grid(2 * options.size)
    beam = np.exp(-(x**2 + y**2) / 0.4)
    target = draw_saturn(options.size)
    target *= np.sqrt(EFFICIENCY * np.sum(beam**2) / np.sum(target**2))
    # Start from a lens that spreads the beam over the picture: a random start ends in speckle.
    lens = 0.9 * options.size * (x**2 + y**2)

    value_and_grad = s2sad.value_and_grad(mismatch, jit=options.jit)
    print("s2sad wrote this from the source of mismatch():\n")
    print(s2sad.source(value_and_grad, lens, beam, target))

    print(f"Optimising {lens.size:,} phases with L-BFGS:")
    phase, losses = plumbing.lbfgs(value_and_grad, lens, beam, target, steps=options.steps)

    projected = project(phase, beam)
    error = np.linalg.norm(projected - target) / np.linalg.norm(target)
    print(f"The projected picture is within {error:.2%} of the target.")
    plumbing.save(plot(target, phase, projected, losses), options.output)


if __name__ == "__main__":
    main()
