# ruff: noqa: B007
"""Two-compartment pharmacokinetics by odeint, with the trial's records in a DataFrame."""

import io

import numpy as np
import pandas as pd
from scipy.integrate import odeint

from tests.conformance.cases import case, real

trial = pd.read_csv(
    io.StringIO("""subject,weight,dose,time,conc
1,70,100,0.5,1.6
1,70,100,2,2.1
1,70,100,8,0.7
2,55,100,1,2.9
2,55,100,4,1.7
2,55,100,12,0.5
3,92,150,0.5,1.7
3,92,150,3,2.2
3,92,150,10,0.6
""")
)


def two_compartment(amounts, t, ka, cl, v1, q, v2):
    gut, central, tissue = amounts
    dadt = np.zeros(3)
    dadt[0] = -ka * gut
    dadt[1] = ka * gut - (cl + q) / v1 * central + q / v2 * tissue
    dadt[2] = q / v1 * central - q / v2 * tissue
    return dadt


@case({"ka": 1.2, "cl": 5.0, "v1": 30.0, "q": 3.0, "v2": 40.0}, 0.2 * real(3), rtol=1e-4)
def objective_function_value(typical, eta):
    ofv = np.sum(eta**2) / 0.09
    for i, (subject, rows) in enumerate(trial.groupby("subject")):
        size = rows["weight"].iloc[0] / 70
        p = dict(typical, cl=typical["cl"] * size**0.75 * np.exp(eta[i]), v1=typical["v1"] * size)
        times = np.concatenate([[0], rows.time.values])
        amounts = odeint(
            two_compartment,
            [rows.dose.iloc[0], 0, 0],
            times,
            args=tuple(p.values()),
            rtol=1e-12,
            atol=1e-12,
        )
        predicted = amounts[1:, 1] / p["v1"]
        ofv += np.sum((np.log(rows["conc"].to_numpy()) - np.log(predicted)) ** 2) / 0.04
    return ofv
