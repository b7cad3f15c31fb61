"""Learning curves for TensorBoard, Weights & Biases, MLflow and the other trackers that Accelerate knows."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from accelerate import Accelerator
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from kit.core.failures import InputError, unknown
from kit.training.runtime import Runtime

# Takes figures by name, and the number of steps done.
Track = Callable[[Mapping[str, float], int], None]


def check_trackers(names: Sequence[str]) -> None:
    """Accelerate would leave out a tracker that is not installed, and say nothing."""
    for name in names:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise unknown("tracker", name, sorted(LOGGER_TYPE_TO_CLASS))
        if name not in map(str, get_available_trackers()):
            raise InputError(f"--log-with {name} needs a package that is not installed: `pip install {name}`")


@contextmanager
def tracking(accelerator: Accelerator, runtime: Runtime, settings: Any) -> Iterator[Track | None]:
    """Each run is one run of every tracker, and local logs go into the workspace's logs/."""
    if not runtime.log_with or not accelerator.is_main_process:
        yield None
        return
    folder, title = (runtime.workspace / "logs").absolute(), runtime.title
    folder.mkdir(exist_ok=True)
    project = folder.parent.name or "kit"
    places: dict[str, dict[str, Any]] = {
        "wandb": {"run_name": os.environ.get("WANDB_PROJECT", project), "name": title, "dir": str(folder)},
        "mlflow": {"experiment_name": project, "run_name": title, "logging_dir": (folder / "mlflow").as_uri()},
    }
    # MLflow takes its database only from the environment, and would make one in the current folder.
    own_database = "mlflow" in runtime.log_with and "MLFLOW_TRACKING_URI" not in os.environ
    if own_database:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder / 'mlflow.db'}"
    trackers = []
    try:
        for name in runtime.log_with:
            kind = LOGGER_TYPE_TO_CLASS[name]
            local = {"logging_dir": str(folder / name)} if kind.requires_logging_directory else {}
            tracker = kind(**places.get(name, {"run_name": title, **local}))
            tracker.start()
            trackers.append(tracker)
            tracker.store_init_configuration(asdict(settings))

        def track(figures: Mapping[str, float], step: int) -> None:
            for tracker in trackers:
                tracker.log(dict(figures), step=step)

        yield track
    finally:
        for tracker in trackers:
            tracker.finish()
        if own_database:
            del os.environ["MLFLOW_TRACKING_URI"]
