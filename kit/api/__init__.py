"""The kit's public functions. Each command calls the one of its name, and prints what it returns.

Wrong input raises `InputError`, a time limit `TimeLimitReached`, and any other explained failure their base `KitError`.
Imports are made inside the functions, so that `--help` and `leaderboard` start at once.
"""

from kit.api.analysis import dialect, errors, report
from kit.api.blending import auto, blend
from kit.api.data import add, prepare
from kit.api.kaggle import bundle, leaderboard
from kit.api.predicting import predict, probabilities
from kit.api.training import models, pretrain, runs, train, tune
from kit.core.failures import InputError, KitError, TimeLimitReached
from kit.core.metrics import Metric
from kit.core.results import BlendResult, FileResult, ReportResult, Result
from kit.data.tables import ReadOptions

__all__ = [
    "BlendResult",
    "FileResult",
    "InputError",
    "KitError",
    "Metric",
    "ReadOptions",
    "ReportResult",
    "Result",
    "TimeLimitReached",
    "add",
    "auto",
    "blend",
    "bundle",
    "dialect",
    "errors",
    "leaderboard",
    "models",
    "predict",
    "prepare",
    "pretrain",
    "probabilities",
    "report",
    "runs",
    "train",
    "tune",
]
