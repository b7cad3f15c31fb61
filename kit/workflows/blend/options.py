"""What `blend` is asked for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kit.blends.fitting import BlendRequest
from kit.blends.methods.crossfit import METHODS
from kit.core.failures import InputError, unknown
from kit.core.metrics.own import OwnMetric
from kit.core.task import Binary, Task
from kit.ledger import ledger
from kit.workspace.blends import check_free
from kit.workspace.layout import Workspace


def parse_rate(value: Any) -> float | str | None:
    if value is None or value == "auto":
        return value
    with suppress(TypeError, ValueError):
        if 0 < float(value) < 1:
            return float(value)
    raise InputError(f"--positive-rate is {value}; expected auto, or a share above 0 and below 1, such as 0.17")


@dataclass(frozen=True, kw_only=True)
class BlendOptions(BlendRequest):
    runs: Sequence[str] = ()
    exclude: Sequence[str] = ()
    name: str | None = None
    # Without a name, a blend is called by this word, or else by its method, and a number.
    stem: str | None = None
    force: bool = False
    # For a worker, which reads the workspace anew.
    metric: OwnMetric | None = None

    def check(self, workspace: Workspace) -> None:
        if self.method not in ("auto", *METHODS):
            raise unknown("method", self.method, ("auto", *METHODS))
        if self.top is not None and (self.top < 1 or self.method not in ("auto", "vote")):
            raise InputError("--top takes a number from 1, and applies to --method vote")
        if self.method == "graph" and self.text_only:
            raise InputError("--method graph is not text only; drop one of the two flags")
        check_free(workspace, self.name, force=self.force)
        ledger.read(workspace)  # A damaged ledger stops the blend before it writes anything.

    def check_task(self, task: Task) -> None:
        if not METHODS["vote"].serves(task) and (self.method == "vote" or self.top):
            raise InputError("a vote needs labels, and this competition has grades; use --method mean or greedy")
        if self.positive_rate is not None and not isinstance(task.target, Binary):
            raise InputError("--positive-rate is for competitions with two labels")
