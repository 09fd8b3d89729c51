"""Trees, triangulations and hulls of `scipy.spatial`. Which points a search finds is constant."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.families.scipy.plain_calls import differentiated_as, linked_by, unfollowed
from s2sad_rules.runtime.follow.stand_ins import fixed
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.unseen.foreign import plainly
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, followed

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory

_HOME = "scipy.spatial"
_TREES = (f"{_HOME}.cKDTree", f"{_HOME}.KDTree")
_SEARCHES = ("query_pairs", "query_ball_point", "query_ball_tree")


@followed(
    *[f"{tree}.{search}" for tree in _TREES for search in _SEARCHES],
    *[f"{_HOME}.Delaunay.{member}" for member in ("find_simplex", "points.fget")],
    f"{_HOME}.tsearch",
    f"{_HOME}.ConvexHull.points.fget",
    f"{_HOME}.ConvexHull.vertices.fget",
    f"{_HOME}.Voronoi.points.fget",
)
def _look_up(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """These give positions, or an array that the object has already."""
    return plainly(callee, args, kwargs)


@linked_by(*_TREES)
def build_tree(
    memory: Memory,
    tree: Any,
    data: Any,
    leafsize: int = 10,
    compact_nodes: bool = True,
    copy_data: bool = False,
    balanced_tree: bool = True,
    boxsize: Any = None,
) -> Any:
    """The arrays of its points and of its box get their derivatives. Its other floats have none."""
    data = memory.call(np.asarray, data)
    if not _is_same_memory(tree.data, data):
        memory.call(np.copyto, _writable(tree.data), data)
    if boxsize is not None:
        memory.call(np.copyto, _writable(tree.boxsize), boxsize)
    if memory.holds_tracked([data, boxsize]):
        memory.leaks.holders[id(tree)] = tree
    return tree


@bookkeeping
def _writable(array: Array) -> Array:
    """A view, as SciPy 1.18's trees are read-only. What is then written is there already."""
    owner, view = owner_of(array), array.view()
    was_writable, owner.flags.writeable = owner.flags.writeable, True
    view.flags.writeable = True
    owner.flags.writeable = was_writable
    return view


@bookkeeping
def _is_same_memory(first: Array, second: Array) -> bool:
    return bool(np.may_share_memory(first, second))


@bookkeeping
def _points_and_box(tree: Any) -> tuple[Array, Array]:
    return tree.data, tree.boxsize


@differentiated_as(*[f"{tree}.query" for tree in _TREES])
def query(
    result: Any, self: Any, x: Any, k: Any = 1, eps: Any = 0, p: Any = 2, *args: Any, **options: Any
) -> Any:
    """A missing neighbour is infinitely far, and has the number of points for its own."""
    distances, rows = result
    (points, box), x = _points_and_box(self), np.asarray(x)
    x = x[..., None, :] if np.ndim(rows) == x.ndim else x
    lengths = _lengths(x - points[np.minimum(rows, len(points) - 1)], box, p)
    return with_slope(distances, np.where(rows < len(points), lengths, 0.0)), rows


def _lengths(gaps: Array, box: Array, p: float) -> Array:
    if box is not None:
        gaps = gaps - box * np.round(gaps / np.where(box > 0, box, np.inf))
    return np.linalg.norm(gaps, fixed(p, "the power of a distance"), axis=-1)


@differentiated_as(*[f"{tree}.sparse_distance_matrix" for tree in _TREES])
def sparse_distances(
    found: Any, self: Any, other: Any, max_distance: Any, p: Any = 2, *args: Any, **options: Any
) -> Any:
    if getattr(found, "format", None) not in ("coo", "dok"):
        cause = "`sparse_distance_matrix` has a rule only where it gives a sparse matrix"
        raise Refusal(cause, 'Pass `output_type="coo_matrix"`.')
    (points, box), pairs = _points_and_box(self), found.tocoo()
    lengths = _lengths(points[pairs.row] - _points_and_box(other)[0][pairs.col], box, p)
    pairs.data = with_slope(pairs.data, lengths)
    return pairs if found.format == "coo" else pairs.todok()


@differentiated_as("scipy.cluster.vq.vq")
def nearest_codes(found: Any, obs: Any, code_book: Any, check_finite: bool = True) -> Any:
    gaps = np.reshape(np.asarray(obs) - np.asarray(code_book)[found[0]], (len(found[0]), -1))
    return found[0], with_slope(found[1], _lengths(gaps, None, 2))


@differentiated_as(f"{_HOME}.distance.directed_hausdorff")
def directed_hausdorff(found: Any, u: Any, v: Any, *args: Any, **options: Any) -> Any:
    distance, i, j = found
    return with_slope(distance, _lengths(np.asarray(u)[i] - np.asarray(v)[j], None, 2)), i, j


@differentiated_as(f"{_HOME}.Delaunay")
def tessellated(shape: Any, points: Any, *args: Any, **options: Any) -> Any:
    """SciPy keeps the points as they are given, or a copy. Its other floats are refused."""
    points = np.asarray(points)
    for name in _float_attributes(shape):
        value = getattr(shape, name)
        if value is shape.points:
            setattr(shape, name, with_slope(value, points))
        else:
            setattr(shape, name, unfollowed(value, f"the attribute `{name}`", points))
    return shape


@bookkeeping
def _float_attributes(shape: Any) -> list[str]:
    return [name for name, value in vars(shape).items() if is_inexact(value)]


@differentiated_as(f"{_HOME}.Delaunay.transform.fget")
def barycentric_transform(found: Array, self: Any) -> Array:
    """A flat simplex has NaN."""
    corners, is_flat = self.points[self.simplices], np.isnan(found[:, :1, :1])
    edges = np.swapaxes(corners[:, :-1] - corners[:, -1:], 1, 2)
    inverses = np.linalg.inv(np.where(is_flat, np.eye(self.ndim), edges))
    return with_slope(found, np.concatenate([inverses, corners[:, -1:]], axis=1))


@differentiated_as(f"{_HOME}.Voronoi")
def diagram_of(diagram: Any, points: Any, *args: Any, **options: Any) -> Any:
    """A vertex is equally far from the points around it. If there are too many, it would split."""
    vertices, around = diagram.vertices, _points_around_vertices(diagram)
    points = tessellated(diagram, points).points
    if around is not None:
        first = points[around[:, 0]]
        edges = points[around[:, 1:]] - first[:, None]
        offsets = np.linalg.solve(edges, np.sum(edges * edges, axis=2, keepdims=True) / 2)
        diagram.vertices = with_slope(vertices, first + offsets[:, :, 0])
    return diagram


@bookkeeping
def _points_around_vertices(diagram: Any) -> Array | None:
    around: list[list[int]] = [[] for _ in diagram.vertices]
    for point, region in enumerate(diagram.point_region[: diagram.npoints]):
        for vertex in set(diagram.regions[region]) - {-1}:
            around[vertex].append(point)
    return np.array(around) if {*map(len, around)} == {diagram.ndim + 1} else None


@differentiated_as(f"{_HOME}.ConvexHull")
def hull_of(hull: Any, points: Any, *args: Any, **options: Any) -> Any:
    """Each facet is the base of a pyramid, with its tip at a point inside."""
    area, volume = hull.area, hull.volume
    facets = tessellated(hull, points).points[hull.simplices]
    size, edges = facets.shape[-1], facets[:, 1:] - facets[:, :1]
    areas = np.sqrt(np.linalg.det(edges @ np.swapaxes(edges, 1, 2))) / math.factorial(size - 1)
    volumes = np.abs(np.linalg.det(facets - np.mean(facets, axis=(0, 1)))) / math.factorial(size)
    hull.area, hull.volume = with_slope(area, np.sum(areas)), with_slope(volume, np.sum(volumes))
    return hull
