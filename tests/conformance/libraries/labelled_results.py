"""Labelled results, as libraries build them with pandas."""

import numpy as np
import pandas as pd

from tests.conformance.cases import case

HOURS = pd.Series([0.2, 0.5, 0.9, 1.4], index=pd.date_range("2021-06-10", periods=4, freq="h"))


@case(0.8)
def series_clipped_by_numpy(gain):
    return np.clip(gain * HOURS, -1, 1).sum()


@case(0.8)
def frame_from_a_dict_of_series(gain):
    frame = pd.DataFrame.from_dict({"direct": gain * HOURS, "diffuse": np.exp(-gain * HOURS)})
    return frame["direct"].sum() * frame["diffuse"].sum()
