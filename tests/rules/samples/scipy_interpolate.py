import numpy as np
from scipy import interpolate as ip

from tests.rules.harness import cplx, positive, real, through_source, uniform

NODES, Y, W = np.cumsum(positive(7)) / 4, real(7), positive(7)
INSIDE = uniform(NODES[0], NODES[-1], 2)
X = np.array([-0.2, *INSIDE, 4.0])
INNER = NODES[3:4] + 0.01
TCK = ip.splrep(NODES, Y)
ROWS, COLUMNS, TABLE = NODES[:4], NODES[:3], real(4, 3)
POINTS = np.array([[0.0, 0.1], [1.0, 0.0], [0.9, 1.1], [0.1, 0.9], [0.35, 0.6], [0.75, 0.45]])
HEIGHTS, QUERIES = real(6), np.array([[0.3, 0.4], [0.8, 0.65], [1.5, 0.2]])
KERNELS = "linear thin_plate_spline cubic quintic multiquadric inverse_multiquadric"
KERNELS += " inverse_quadratic gaussian"


def of(name, function, *args, **options):
    return through_source(f"scipy.interpolate.{name}", function, *args, **options)


def calculus(spline, x):
    return spline(x), spline(x, 2), spline.antiderivative(2)(x), spline.integrate(x[0], 3 * x[1])


def slopes_and_area(spline, x):
    return spline(x, 1), spline.integrate(x[0], x[-1])


def closed(y):
    return np.concatenate([y[:-1], y[:1]])


def in_each_mode(x, c):
    return [ip.splev(x, (TCK[0], c, 3), der, ext) for der in (0, 1) for ext in (0, 1, 3)]


def along_a_curve(points, per):
    tck, u = ip.splprep(points, s=0, per=per)
    return ip.splev([0.2, 0.9], tck), u


def everything_of(spline, x):
    measures = spline.integral(x[0], x[2]), spline.derivatives(x[1]), spline.get_coeffs()
    return spline(x), spline.derivative()(x), spline.get_knots(), measures


def surface_values(surface, x):
    return surface(x, x[1:]), surface.ev(x, x[::-1], dx=1), surface.integral(0, x[2], x[1], 9)


def on_grid(table, x, rows, fill):
    grid = ip.RegularGridInterpolator((rows, COLUMNS), table, bounds_error=False, fill_value=fill)
    return grid((x, 0.4)), grid(np.stack([x / 3, x / 4], 1)), grid((x, 0.4), "nearest")


SAMPLES = [
    of("interp1d", lambda y, x: ip.interp1d(NODES, y, "cubic")(x), Y, INSIDE),
    of("interp1d", lambda t, y: ip.interp1d(t, y)(INSIDE), NODES, Y),
    of("interp1d", lambda y, x: ip.interp1d(NODES, y, fill_value="extrapolate")(x), Y, X),
    of("CubicSpline", lambda t, y, x: calculus(ip.CubicSpline(t, y), x), NODES, Y, INSIDE),
    of("PchipInterpolator", lambda y, x: ip.PchipInterpolator(NODES, y)(x), Y, X),
    of(
        "PPoly",
        lambda c, t, x: ip.PPoly(c, t, "periodic", axis=1)(x, 1),
        cplx(2, 3, 2),
        NODES[:3],
        X,
        nested=True,
    ),
    of("BSpline", lambda t, c, x: ip.BSpline(t, c, 2)(x), NODES, Y[:4], X),
    of(
        "BSpline",
        lambda c, x: slopes_and_area(ip.BSpline(NODES, c, 2, "periodic", axis=1), x),
        real(2, 4),
        X,
    ),
    of(
        "NdBSpline",
        lambda c, x: ip.NdBSpline((NODES, NODES[:5]), c, (2, 1))(x, nu=(1, 0)),
        TABLE,
        QUERIES,
    ),
    of("make_interp_spline", lambda t, y: ip.make_interp_spline(t, y, 2)(X, 1), NODES, real(7, 2)),
    of("make_interp_spline", lambda y: ip.make_interp_spline(NODES, y, bc_type="natural")(X), Y),
    of(
        "make_lsq_spline",
        lambda y, w: ip.make_lsq_spline(NODES, y, NODES[[0, 0, 2, 6, 6]], 1, w)(X),
        Y,
        W,
    ),
    of("splev", in_each_mode, X, TCK[1], nested=True),
    of("splint", lambda c, x: ip.splint(x[2], x[0], (TCK[0], c, 3)), TCK[1], X),
    of("splrep", lambda t, y: ip.splev(X, ip.splrep(t, y, k=2)), NODES, Y),
    of("splrep", lambda y, w, t: ip.splev(X, ip.splrep(NODES, y, w, t=t)), Y, W, INNER),
    of("splrep", lambda t, y: ip.splev(X, ip.splrep(t, closed(y), per=True)), NODES, Y),
    of("splprep", lambda p: along_a_curve([p[:, 0], p[:, 1]], False), POINTS),
    of("splprep", lambda p: along_a_curve(p.T, True), POINTS),
    of("UnivariateSpline", lambda y, x: everything_of(ip.UnivariateSpline(NODES, y, s=0), x), Y, X),
    of("UnivariateSpline", lambda y: ip.UnivariateSpline(NODES, y, s=100, ext="const")(X), Y),
    of(
        "InterpolatedUnivariateSpline",
        lambda t, y: everything_of(ip.InterpolatedUnivariateSpline(t, y), X),
        NODES,
        Y,
    ),
    of("LSQUnivariateSpline", lambda y, t: ip.LSQUnivariateSpline(NODES, y, t, W)(X), Y, INNER),
    of(
        "RectBivariateSpline",
        lambda t, z, x: surface_values(ip.RectBivariateSpline(t, COLUMNS, z, ky=2), x),
        ROWS,
        TABLE,
        np.array([-0.2, *(COLUMNS[:2] + 0.03)]),
    ),
    of(
        "LSQBivariateSpline",
        lambda z: ip.LSQBivariateSpline(*POINTS.T, z, [], [], kx=1, ky=1).ev(*QUERIES.T),
        HEIGHTS,
    ),
    of(
        "bisplev",
        lambda c, x: ip.bisplev(x, 0.9, (NODES, NODES[:5], c, 2, 1)),
        real(12),
        INSIDE[:1],
    ),
    of("RegularGridInterpolator", on_grid, TABLE, X, ROWS, 0.5),
    of("interpn", lambda y, x: ip.interpn((NODES,), y, x, "linear", False, None), real(7, 2), X),
    of("griddata", lambda p, z, x: ip.griddata(p, z, x, fill_value=0), POINTS, HEIGHTS, QUERIES),
    of("griddata", lambda p, z: ip.griddata(p, z, (0.3, 0.4), "nearest"), POINTS, HEIGHTS),
    of(
        "LinearNDInterpolator",
        lambda p, z, fill: ip.LinearNDInterpolator(p, z, fill, rescale=True)(*QUERIES.T),
        POINTS,
        real(6, 2),
        0.4,
    ),
    of(
        "CloughTocher2DInterpolator",
        lambda z: ip.CloughTocher2DInterpolator(POINTS, z, 0.0, 1e-13)(QUERIES),
        HEIGHTS,
    ),
    of(
        "RBFInterpolator",
        lambda p, z, x, width: [
            ip.RBFInterpolator(p, z, kernel=kernel, epsilon=width, smoothing=width / 9)(x)
            for kernel in KERNELS.split()
        ],
        POINTS,
        HEIGHTS,
        QUERIES,
        1.3,
    ),
    of("RBFInterpolator", lambda z, x: ip.RBFInterpolator(POINTS, z, 4)(x), cplx(6), QUERIES),
    of("BPoly", lambda c, t, x: ip.BPoly(c, t)(x, 1), TABLE[:, :2], NODES[:3], INSIDE),
    of("BSpline.design_matrix", lambda x: ip.BSpline.design_matrix(x, TCK[0], 3).data, INSIDE),
    of("spalde", lambda c, x: ip.spalde(x, (TCK[0], c, 3)), TCK[1], INSIDE),
    of("PPoly.solve", lambda y, h: ip.CubicSpline(NODES, y).solve(h, extrapolate=False), Y, 0.1),
    of("sproot", lambda y: ip.InterpolatedUnivariateSpline(NODES, y).roots(), Y),
    of(
        "BivariateSpline.partial_derivative",
        lambda z: ip.RectBivariateSpline(ROWS, COLUMNS, z, ky=2).partial_derivative(1, 1)(X, X),
        TABLE,
    ),
]
