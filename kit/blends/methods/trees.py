"""Boosted trees, as the text that LightGBM writes.

Every call is held to one thread: beside torch, several crash on macOS.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kit.core.failures import KitError

_SETTINGS = {
    "learning_rate": 0.06,
    "num_leaves": 12,
    "lambda_l2": 10,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
}
_ONE_QUIET_THREAD = {"num_threads": 1, "verbosity": -1}


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise KitError(
            f"LightGBM needs the OpenMP library ({error}). On macOS run `brew install libomp`, and on Debian "
            "`apt install libgomp1`. The methods mean, vote and greedy work without it"
        ) from None
    return lightgbm


def grow(features: np.ndarray, labels: np.ndarray, start: np.ndarray, settings: Mapping[str, object]) -> str:
    """Trees that correct the scores `start`."""
    lightgbm = _lightgbm()
    data = lightgbm.Dataset(
        features, labels, init_score=start, params={"feature_pre_filter": False} | _ONE_QUIET_THREAD
    )
    return lightgbm.train({**_SETTINGS, **settings, **_ONE_QUIET_THREAD}, data).model_to_string()


def corrections(trees: str, features: np.ndarray) -> np.ndarray:
    return _lightgbm().Booster(model_str=trees).predict(features, raw_score=True, num_threads=1)
