"""Find the speed of sound inside a body from echoes, by differentiating a wave simulation.

Transducers on a ring fire in turn, and all of them listen. The simulation is plain NumPy with
in-place writes. `checkpointed` around its time loop keeps the gradient's memory small.
"""

import numpy as np
import plumbing

import s2sad
from s2sad import checkpointed

BACKGROUND = 0.5  # cells per time step
SHOTS, LISTENERS = 6, 48


def simulate(speed, pulse, damping, rows, columns):
    """What each listener hears at each time, for all shots at once."""
    shots = np.arange(SHOTS)
    firing = shots * (LISTENERS // SHOTS)
    stiffness = speed[1:-1, 1:-1] ** 2
    before, now = np.zeros((SHOTS, *speed.shape)), np.zeros((SHOTS, *speed.shape))
    heard = np.zeros((len(pulse), SHOTS, LISTENERS))
    for t in checkpointed(range(len(pulse))):
        inner = now[:, 1:-1, 1:-1]
        around = now[:, 2:, 1:-1] + now[:, :-2, 1:-1] + now[:, 1:-1, 2:] + now[:, 1:-1, :-2]
        momentum = damping * (inner - before[:, 1:-1, 1:-1])
        before[:, 1:-1, 1:-1] = inner + momentum + stiffness * (around - 4 * inner)
        before[shots, rows[firing], columns[firing]] += pulse[t]
        before, now = now, before
        heard[t] = now[:, rows, columns]
    return heard


def speed_map(contrast):
    """Bounded, so that no step of the optimiser can make the simulation unstable."""
    return BACKGROUND * (1 + 0.3 * np.tanh(contrast))


def misfit(contrast, observed, *apparatus):
    residual = simulate(speed_map(contrast), *apparatus) - observed
    roughness = np.sum(np.diff(contrast, axis=0) ** 2) + np.sum(np.diff(contrast, axis=1) ** 2)
    return np.sum(residual**2) / np.sum(observed**2) + 1e-5 * roughness


def build_apparatus(size):
    wavelength = max(6, size / 8)
    phase = np.pi * (np.arange(int(2.2 * size)) * BACKGROUND / wavelength - 1.1)
    pulse = (1 - 2 * phase**2) * np.exp(-(phase**2))
    edge = np.abs(np.linspace(-1, 1, size - 2))
    sponge = np.clip((np.maximum(edge[:, None], edge) - 0.8) / 0.2, 0, 1)
    angles = np.linspace(0, 2 * np.pi, LISTENERS, endpoint=False)
    rows, columns = (
        np.rint(size / 2 + 0.37 * size * f(angles)).astype(int) for f in (np.sin, np.cos)
    )
    return pulse, 1 - 0.4 * sponge**2, rows, columns


def hidden_body(size):
    y, x = np.meshgrid(*2 * [np.linspace(-1, 1, size)], indexing="ij")

    def lump(at_x, at_y, radius):
        return 0.5 * (1 - np.tanh((np.hypot(x - at_x, y - at_y) - radius) / 0.04))

    return (
        0.35 * lump(-0.22, -0.15, 0.2) - 0.35 * lump(0.25, 0.2, 0.15) + 0.3 * lump(0.2, -0.3, 0.08)
    )


def plot(true, found, apparatus, observed, losses):
    figure, axes = plumbing.panels(
        [["true", "found"], ["echoes", "loss"]], "A speed map from echoes", (10, 9.5)
    )
    style = {"cmap": "RdBu_r", "vmin": 0.88 * BACKGROUND, "vmax": 1.12 * BACKGROUND}
    plumbing.show_image(axes["true"], true, "True speed, and the transducers", **style)
    axes["true"].plot(apparatus[3], apparatus[2], "k.", markersize=4)
    image = plumbing.show_image(axes["found"], found, "Recovered speed", **style)
    figure.colorbar(image, ax=axes["found"], label="cells per step", shrink=0.8)
    loudest = 0.1 * np.abs(observed).max()
    echo = {"cmap": "gray", "aspect": "auto", "vmin": -loudest, "vmax": loudest}
    plumbing.show_image(axes["echoes"], observed[:, 0], "What the first shot records", **echo)
    axes["echoes"].set(xlabel="listener", ylabel="time")
    plumbing.show_losses(axes["loss"], losses)
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="wave_inversion.png",
        steps=30,
        size=80,
        size_means="cells across the grid",
        has_device=False,
    )
    apparatus, true = build_apparatus(options.size), speed_map(hidden_body(options.size))
    observed = simulate(true, *apparatus)

    print(f"Fitting {true.size:,} speeds through {len(observed)} time steps:")
    value_and_grad = s2sad.value_and_grad(misfit, jit=options.jit)
    contrast, losses = plumbing.lbfgs(
        value_and_grad, np.zeros_like(true), observed, *apparatus, steps=options.steps
    )
    found = speed_map(contrast)
    error = np.linalg.norm(found - true) / np.linalg.norm(true - BACKGROUND)
    print(f"The recovered contrast is within {error:.0%} of the true one.")
    plumbing.save(plot(true, found, apparatus, observed, losses), options.output)


if __name__ == "__main__":
    main()
