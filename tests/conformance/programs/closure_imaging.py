"""Closure-phase and log-closure-amplitude misfit of a sky image, with entropy and TV penalties."""

from itertools import combinations

import numpy as np

from tests.conformance.cases import case, real, uniform

NPIX = 12
NSTATION = 6

stations = uniform(-0.9, 0.9, NSTATION, 2)
baselines = list(combinations(range(NSTATION), 2))
row = {pair: k for k, pair in enumerate(baselines)}
uv = np.array([stations[j] - stations[i] for i, j in baselines])
triangles = np.array(
    [(row[a, b], row[b, c], row[a, c]) for a, b, c in combinations(range(NSTATION), 3)]
)
quads = np.array(
    [
        (row[a, b], row[c, d], row[a, c], row[b, d])
        for a, b, c, d in combinations(range(NSTATION), 4)
    ]
)

ll, mm = np.meshgrid(*2 * [np.linspace(-0.5, 0.5, NPIX)])
FOURIER = np.exp(-2j * np.pi * (np.outer(uv[:, 0], ll.ravel()) + np.outer(uv[:, 1], mm.ravel())))
PRIOR = np.exp(-(ll**2 + mm**2) / 0.05)
PRIOR /= PRIOR.sum()

obs = {
    "cphase": 0.3 * real(len(triangles)),
    "sigma_cp": 0.2,
    "logcamp": 0.3 * real(len(quads)),
    "sigma_lca": 0.3,
}


def total_variation(im, eps=1e-6):
    padded = np.pad(im, 1, mode="constant")
    dx = np.roll(padded, -1, axis=0) - padded
    dy = np.roll(padded, -1, axis=1) - padded
    return np.sum(np.sqrt(dx**2 + dy**2 + eps))


@case(np.log(PRIOR) + 0.4 * real(NPIX, NPIX))
def objective(log_image, alpha_mem=2.0, alpha_tv=0.5):
    image = np.exp(log_image)
    image = image / image.sum()
    vis = FOURIER.dot(image.flatten())

    bispectrum = vis[triangles[:, 0]] * vis[triangles[:, 1]] * np.conj(vis[triangles[:, 2]])
    chi2_cp = 2 * np.mean(1 - np.cos(np.angle(bispectrum) - obs["cphase"])) / obs["sigma_cp"] ** 2

    a12, a34, a13, a24 = np.abs(vis[quads]).T
    chi2_lca = np.mean(((np.log(a12 * a34 / (a13 * a24)) - obs["logcamp"]) / obs["sigma_lca"]) ** 2)

    entropy = -np.sum(image * np.log(image / PRIOR))
    return chi2_cp + chi2_lca - alpha_mem * entropy + alpha_tv * total_variation(image)
