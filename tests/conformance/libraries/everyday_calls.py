"""Everyday programs with a well-defined gradient."""

import numpy as np
import pandas as pd
import scipy.linalg
from scipy import spatial
from scipy.sparse import linalg as sparse_linalg

from tests.conformance.cases import case, positive, real

WEIGHTS = np.arange(1.0, 7.0)
GROUPS = list("aabbab")
TARGET = np.array([[0.3, -1.2, 0.5], [0.8, 0.1, -0.7], [-0.4, 0.9, 1.1]])


@case(real(6))
def new_column_in_a_frame(x):
    table = pd.DataFrame({"observed": WEIGHTS, "group": GROUPS})
    table["predicted"] = table["observed"] * x
    return ((table["predicted"] - table["observed"]) ** 2).mean()


@case(real(6))
def sums_by_group(x):
    table = pd.DataFrame({"group": GROUPS, "value": x * WEIGHTS})
    return (table.groupby("group")["value"].sum() ** 2).sum()


@case(real(2))
def model_applied_to_each_entry(p):
    return pd.Series(WEIGHTS).apply(lambda t: (p[0] * t - p[1]) ** 2).sum()


@case(real(6))
def rolling_mean(x):
    return (pd.Series(x).rolling(3).mean() ** 2).sum()


@case(0.4)
def value_for_missing_entries(fill):
    return (pd.Series([1.0, np.nan, 2.0]).fillna(fill) ** 2).sum()


@case(real(6))
def particles_in_a_structured_array(velocity):
    particles = np.zeros(6, dtype=[("mass", float), ("velocity", float)])
    particles["mass"] = WEIGHTS
    particles["velocity"] = velocity
    return np.sum(particles["mass"] * particles["velocity"] ** 2)


@case(real(2, 3))
def loop_with_nditer(x):
    total = 0.0
    for value in np.nditer(x):
        total = 0.9 * total + value
    return total


@case(positive(3))
def memo_keyed_by_a_parameter(x):
    memo = {}
    for value in x:
        if value not in memo:
            memo[value] = np.exp(value)
    return sum(memo[value] for value in x)


@case(np.eye(3))
def nearest_rotation_from_the_identity(a):
    return np.sum(scipy.linalg.polar(a)[0] * TARGET)


@case(positive(3))
def solve_by_gmres(diagonal):
    return np.sum(sparse_linalg.gmres(TARGET + 3 * np.diag(diagonal), WEIGHTS[:3], rtol=1e-13)[0])


@case(real(6, 2))
def distance_to_the_nearest_point(points):
    return spatial.KDTree(points).query([0.0, 0.0])[0]
