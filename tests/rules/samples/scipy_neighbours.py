import numpy as np
from scipy import signal, spatial
from scipy.cluster.vq import vq
from scipy.spatial.distance import directed_hausdorff as hausdorff

from tests.rules.harness import real, through_source, uniform

POINTS, QUERIES = uniform(0, 1, 7, 2), uniform(0, 1, 3, 2)


def of(name, function, *args, **options):
    return through_source(f"scipy.{name}", function, *args, **options)


def close_pairs(points):
    tree = spatial.cKDTree(points)
    pairs = tree.query_pairs(0.5, output_type="ndarray")
    return tree.data[pairs[:, 0]] - points[pairs[:, 1]], points[tree.query_ball_point([0, 0], 0.9)]


def nearby(points, x, side):
    tree = spatial.KDTree(points, boxsize=side)
    far = tree.query(x, 3, distance_upper_bound=0.35)[0]
    return tree.query(x[0])[0], tree.query(x, [2], p=1)[0], np.where(np.isinf(far), 0, far)


def corners(points, x):
    mesh = spatial.Delaunay(points)
    return mesh.points[mesh.simplices[mesh.find_simplex(x)]]


def hull_measures(points):
    hull = spatial.ConvexHull(points)
    return hull.area, hull.volume, hull.points[hull.vertices]


def sparse_distances(points, others):
    trees = spatial.KDTree(points), spatial.KDTree(others)
    return trees[0].sparse_distance_matrix(trees[1], 0.5, output_type="coo_matrix").data


SAMPLES = [
    of("spatial.cKDTree", close_pairs, POINTS),
    of("spatial.KDTree", nearby, POINTS, QUERIES, 1.1),
    of("spatial.KDTree", lambda x: spatial.KDTree(POINTS[::-1]).query(x, 2)[0], QUERIES),
    of("spatial.KDTree", lambda p: spatial.KDTree(p.T).query(QUERIES)[0], POINTS.T.copy()),
    of("spatial.Delaunay", corners, POINTS, QUERIES),
    of("spatial.ConvexHull", hull_measures, POINTS),
    of("spatial.ConvexHull", hull_measures, real(6, 3)),
    of("spatial.Voronoi", lambda p: p[spatial.Voronoi(p).ridge_points], POINTS),
    of("signal.find_peaks", lambda x: x[signal.find_peaks(x)[0]], real(9)),
    of("spatial.Voronoi", lambda p: np.tanh(spatial.Voronoi(p).vertices), POINTS),
    of("spatial.Delaunay", lambda p: np.tanh(spatial.Delaunay(p).transform), POINTS),
    of("spatial.KDTree", sparse_distances, POINTS, QUERIES),
    of("spatial.distance.directed_hausdorff", lambda u, v: hausdorff(u, v), POINTS, QUERIES),
    of("cluster.vq.vq", lambda points, codes: vq(points, codes), POINTS, QUERIES),
]
