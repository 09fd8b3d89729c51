"""Tables that hold differentiated values."""

import io

import numpy as np
import pytest

import s2sad
from tests.language.checks import differences

pd = pytest.importorskip("pandas")

POINT = np.array([0.7, -1.3, 2.1, 0.4, 1.6, -0.2])
DIRECTION = np.array([0.3, 0.5, -0.4, 1.1, -0.8, 0.6])
DATA = pd.DataFrame(
    {
        "t": [0.5, 1.0, 1.0, 2.5, 3.0, 0.5],
        "y": [0.2, np.nan, 1.4, 0.9, -0.3, 0.8],
        "n": [3, 1, 4, 1, 5, 9],
        "site": list("aabbab"),
        "day": [0, 1, 0, 1, 2, 2],
    }
)
HOURS = pd.to_datetime("2021-03-01") + pd.to_timedelta([0, 1, 2, 5, 6, 7], "h")


def table(x):
    return DATA.assign(u=x, v=lambda d: np.sin(d.u) * d.y)


def numbers(x):
    return pd.DataFrame({"t": DATA.t, "u": x, "v": np.cos(x) * DATA.y})


def series(x):
    return pd.Series(x, index=HOURS)


def assigned(x):
    frame = DATA.copy()
    frame["u"] = frame.t * x
    frame.loc[frame.n > 3, "u"] = 0.0
    frame.loc[1, "y"] = x[0]
    frame.iloc[2:4, 0] = x[4:]
    frame.at[5, "u"] = frame.at[0, "u"] ** 2
    frame["u"] *= frame.y
    frame.insert(0, "w", x[1])
    del frame["site"]
    return frame


def changed_in_place(x):
    values = pd.Series(x**2)
    before = np.sin(values)
    values += before
    values[::2] = x[1]
    values.clip(upper=2.0, inplace=True)
    return values * before


def filled_row_by_row(x):
    frame = DATA.assign(u=0.0)
    for label, row in frame.iterrows():
        frame.loc[label, "u"] = x[label] * row.t
    return [row.u * row.n for row in frame.itertuples()]


def by_a_constant_column_of_floats(x):
    frame = pd.DataFrame({"t": DATA.t.to_numpy(), "u": x})
    return frame.groupby("t").u.mean().reset_index().merge(frame, on="t")


def evaluated(x):
    gain = x[0]
    return numbers(x).eval("w = @gain * u + sin(t)").query("u > @gain - 1") * gain


PROGRAMS = {
    "assigned": assigned,
    "in place": changed_in_place,
    "row by row": filled_row_by_row,
    "float key": by_a_constant_column_of_floats,
    "eval": evaluated,
    "alignment": lambda x: (DATA.t * x)[1:] + (DATA.y * x)[::-1],
    "flexible": lambda x: numbers(x).sub(DATA.y * x, axis=0).mul(numbers(x)[["u"]], fill_value=2),
    "frame and row": lambda x: (numbers(x) - numbers(x).mean()) / numbers(x).std(),
    "levels": lambda x: table(x).set_index(["site", "day"]).u * table(x).groupby("site").u.sum(),
    "reflected": lambda x: 2 ** pd.Series(x) - x[0] / DATA.t + x * -abs(DATA.y * x),
    "numpy": lambda x: np.clip(np.exp(series(x)), 0.5, 4) * np.std(series(x)) + np.dot(DATA.t, x),
    "numpy of a frame": lambda x: np.cumsum(numbers(x)) + np.sum(numbers(x), axis=0),
    "where": lambda x: np.where(DATA.n > 2, DATA.t * x, 0) + series(x).where(lambda s: s > 0, x[1]),
    "products": lambda x: (numbers(x).fillna(x[0]).T @ pd.Series(x)[::-1]).dot(x[:3]),
    "row statistics": lambda x: numbers(x).max(axis=1) + numbers(x).var(axis=1),
    "statistics": lambda x: numbers(x).agg(["median", "prod", "skew", "kurt", "sem", "min"]),
    "quantiles": lambda x: series(x).quantile([0.3, 0.9]) * series(x).quantile(0.45),
    "numeric only": lambda x: table(x).mean(numeric_only=True),
    "correlation": lambda x: (
        numbers(x).dropna().corr() * series(x).autocorr() + DATA.y.cov(DATA.t * x)
    ),
    "scans": lambda x: numbers(x).cumprod() + numbers(x).cummax(),
    "changes": lambda x: numbers(x).diff() + numbers(x).pct_change(2) + numbers(x).shift(-1),
    "gaps": lambda x: numbers(x).ffill() * numbers(x).set_axis(HOURS).interpolate("time").values,
    "group sums": lambda x: table(x).groupby("site").sum(),
    "two keys": lambda x: table(x).groupby(["site", "t"], as_index=False, sort=False).v.max(),
    "transform": lambda x: table(x).groupby("site")[["u", "v"]].transform("std"),
    "within groups": lambda x: (g := table(x).groupby("site").v).cumsum() + g.diff() + g.shift(),
    "named": lambda x: (
        table(x).groupby("day").agg(a=("u", "mean"), b=("v", "first"), c=("v", np.ptp))
    ),
    "apply to groups": lambda x: (
        table(x).groupby("site")[["u", "t"]].apply(lambda g: g.u @ g.t * x[0])
    ),
    "transform by function": lambda x: table(x).groupby("site").u.transform(lambda s: s / s.sum()),
    "loop over groups": lambda x: [(g.u * g.t).sum() for _, g in table(x).groupby("site")],
    "rolling": lambda x: numbers(x).rolling(3, min_periods=2, center=True).mean(),
    "rolling in time": lambda x: series(x).rolling("3h").std() + series(x).expanding().median(),
    "rolling in groups": lambda x: table(x).groupby("site").u.rolling(2).var(),
    "rolling function": lambda x: series(x).rolling(2).apply(lambda w: w[0] * w[1], raw=True),
    "ewm": lambda x: numbers(x).ewm(alpha=x[3]).mean() + numbers(x).ewm(span=4, adjust=False).std(),
    "resample": lambda x: series(x).resample("2h").mean().interpolate(),
    "map": lambda x: DATA.site.map({"a": x[0], "b": 1.0}) * series(x).map(np.tanh).to_numpy(),
    "apply to rows": lambda x: table(x).apply(lambda row: row.u * row.n + x[0], axis=1),
    "merge": lambda x: DATA.merge(pd.DataFrame({"site": ["b", "a"], "k": x[:2]}), how="left"),
    "pivot": lambda x: table(x).pivot(index="day", columns="site", values="u").stack(),
    "pivot table": lambda x: table(x).pivot_table("v", "t", "site", fill_value=x[0]),
    "concat": lambda x: pd.concat(numbers(x) * k for k in x[:2]).melt(),
    "records": lambda x: pd.DataFrame([{"k": "a", "u": value} for value in x]).to_dict("list")["u"],
    "sorting": lambda x: table(x).sort_values("u", ascending=False).nlargest(4, "v"),
    "mixed row": lambda x: table(x).iloc[2][["u", "n"]] * x[0],
    "pipe": lambda x: numbers(x).pipe(lambda d, k: d.loc[lambda e: e.u > 0] * k, x[1]),
}


def loss_of(program):
    def loss(x):
        found = program(x)
        if isinstance(found, pd.DataFrame):
            found = found.select_dtypes("number")
        values = np.ravel(np.asarray(found, dtype=float))
        return np.nansum(np.sin(values + np.arange(values.size)))

    return loss


@pytest.mark.parametrize("name", PROGRAMS)
def test_gradient(name):
    loss = loss_of(PROGRAMS[name])
    value, gradient = s2sad.value_and_grad(loss)(POINT)
    np.testing.assert_allclose(value, loss(POINT), rtol=1e-12)
    np.testing.assert_allclose(gradient, differences(loss, POINT), rtol=1e-6, atol=1e-7)
    assert gradient.any()


@pytest.mark.parametrize("name", ["assigned", "in place", "group sums", "apply to rows", "pivot"])
def test_forward_mode(name):
    loss = loss_of(PROGRAMS[name])
    _, tangent = s2sad.jvp(loss, (POINT,), (DIRECTION,))
    np.testing.assert_allclose(tangent, differences(loss, POINT) @ DIRECTION, rtol=1e-6)


def test_a_second_derivative():
    def loss(x):
        frame = pd.DataFrame({"site": DATA.site, "u": x})
        frame["v"] = frame.u.apply(lambda u: u * x[0]) * frame.u
        return (frame.groupby("site").v.sum() ** 2).sum()

    gradient = s2sad.grad(loss)
    expected = DIRECTION @ differences(gradient, POINT)
    np.testing.assert_allclose(s2sad.hvp(loss)(POINT, DIRECTION), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["merge", "concat", "group sums", "rolling", "apply to rows"])
def test_where_all_values_are_equal(name):
    loss = loss_of(PROGRAMS[name])
    gradient = s2sad.grad(loss)(np.zeros(6))
    np.testing.assert_allclose(gradient, differences(loss, np.zeros(6)), rtol=1e-6, atol=1e-7)


def test_single_precision_stays_so():
    def loss(x):
        frame = pd.DataFrame({"site": DATA.site, "u": x})
        means = frame.groupby("site").u.apply(lambda part: part.mean())
        assert means.dtype == np.float32
        return means.sum()

    np.testing.assert_allclose(s2sad.grad(loss)(POINT.astype("f4")), np.full(6, 1 / 3), rtol=1e-6)


def test_a_function_is_called_once_for_each_entry():
    seen = []
    s2sad.grad(lambda x: pd.Series(x).map(lambda v: seen.append(v) or v).sum())(POINT)
    assert seen == POINT.tolist()


def test_what_has_no_rule_may_still_be_looked_at():
    def loss(x):
        frame = numbers(x)
        assert "mean" in str(frame.describe())
        return (frame.u * frame.t).sum()

    np.testing.assert_allclose(s2sad.grad(loss)(POINT), DATA.t)


REFUSED = {
    "Series.interpolate": lambda x: (DATA.y * x).interpolate("pchip"),
    "DataFrame.describe": lambda x: numbers(x).describe(),
    "label": lambda x: table(x).set_index("u").sort_index().index.to_numpy(),
    "reset_index": lambda x: pd.Series(DATA.t.to_numpy(), index=x).reset_index(),
    "a time": lambda x: pd.to_timedelta(x, "s").total_seconds(),
    "read back": lambda x: pd.read_csv(io.StringIO(numbers(x).to_csv())),
    "has no derivative": lambda x: (DATA.t.astype("Float64") * x).sum(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal(cause):
    with pytest.raises(s2sad.UnsupportedError, match=cause):
        s2sad.grad(loss_of(REFUSED[cause]))(POINT)
