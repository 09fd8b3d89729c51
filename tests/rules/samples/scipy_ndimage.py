import numpy as np
from scipy import ndimage

from tests.rules.harness import real, through_source, uniform

IMAGE, KERNEL = real(4, 3), real(2, 3)
PLACES = uniform(-5, 8, 2, 6)
FILTER_MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
GRID_MODES = ["grid-constant", "grid-wrap"]


def of(name, function, *args, **options):
    return through_source(f"scipy.ndimage.{name}", function, *args, **options)


def convolved(image, kernel):
    return [
        ndimage.convolve(image, kernel, mode=mode, cval=0.5, origin=(0, 1)) for mode in FILTER_MODES
    ]


def resampled(image, places):
    return [
        ndimage.map_coordinates(image, places, order=order, mode=mode, cval=0.5)
        for mode in FILTER_MODES + GRID_MODES
        for order in (0, 1, 2, 3)
    ]


SAMPLES = [
    of("convolve", convolved, IMAGE, KERNEL),
    of("correlate", lambda a, k: ndimage.correlate(a, k), IMAGE, KERNEL, nested=True),
    of("convolve1d", lambda a, k: ndimage.convolve1d(a, k, axis=0), IMAGE, real(2)),
    of("correlate1d", lambda a, k: ndimage.correlate1d(a, k, origin=-1), IMAGE, real(3)),
    of("gaussian_filter", lambda a: ndimage.gaussian_filter(a, 0.9, order=(0, 1)), IMAGE),
    of("gaussian_filter1d", lambda a, s: ndimage.gaussian_filter1d(a, s), IMAGE, 0.7),
    of("uniform_filter", lambda a: ndimage.uniform_filter(a, (2, 3)), IMAGE),
    of("sobel", lambda a: ndimage.sobel(a, 0), IMAGE),
    of("laplace", lambda a: ndimage.laplace(a), IMAGE),
    of("maximum_filter", lambda a: ndimage.maximum_filter(a, 2), IMAGE),
    of("minimum_filter", lambda a: ndimage.minimum_filter(a, footprint=np.tri(2)), IMAGE),
    of("median_filter", lambda a: [ndimage.median_filter(x, 3) for x in (a, a.ravel())], IMAGE),
    of("center_of_mass", lambda a: ndimage.center_of_mass(a * a), IMAGE),
    of("map_coordinates", resampled, IMAGE, PLACES),
    of("shift", lambda a, s: ndimage.shift(a, s, mode="nearest"), IMAGE, np.array([0.3, -1.2])),
    of("zoom", lambda a: ndimage.zoom(a, 1.6, order=1, mode="reflect", grid_mode=True), IMAGE),
    of("rotate", lambda a, t: ndimage.rotate(a, t, reshape=False, mode="mirror"), IMAGE, 25.0),
    of(
        "affine_transform",
        lambda a, m: ndimage.affine_transform(a, m, order=1),
        IMAGE,
        np.eye(2, 3) + KERNEL / 9,
    ),
]
