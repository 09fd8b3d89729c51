"""Present value of an annuity book, with the projected cash flows computed in DataFrame columns."""

import numpy as np
import pandas as pd

from tests.conformance.cases import case

members = pd.DataFrame(
    {
        "age": [62, 67, 71, 58, 80, 75],
        "sex": ["F", "M", "F", "M", "F", "M"],
        "pension": [12.0, 18.5, 9.0, 22.0, 7.5, 14.0],
    }
).rename_axis("member")
HORIZON = pd.DataFrame({"year": range(1, 16)})


def project(assumptions):
    df = members.reset_index().merge(HORIZON, how="cross")
    df["loading"] = df["sex"].map({"F": 1.0, "M": assumptions["male_loading"]})
    df["hazard"] = df.loading * 0.01 * np.exp(assumptions["gompertz"] * (df.age + df.year - 65))
    df["alive"] = np.exp(-df.groupby("member")["hazard"].cumsum())
    df["cash"] = df.pension * df.alive * (1 + assumptions["indexation"]) ** df.year
    df.loc[df.age + df.year < 65, "cash"] = 0.0
    return df


@case({"gompertz": 0.1, "male_loading": 1.4, "indexation": 0.02}, np.array([0.03, 0.035, 0.04]))
def present_value(assumptions, key_rates):
    flows = project(assumptions).groupby("year")["cash"].sum()
    curve = pd.Series(np.interp(flows.index, [1, 7, 15], key_rates), index=flows.index)
    return (flows / (1 + curve) ** flows.index).sum()
