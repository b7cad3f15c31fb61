"""What `auto` could train on this data, as the models themselves declare it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kit.data.pairs import Pairs
from kit.members.recipes import ModelRequest, make_request
from kit.models.base.cost import Workload
from kit.models.registry import MODELS, find_model
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey, load_run, run_keys

_SAMPLED_PAIRS = 1000
# A member that is stopped gives nothing, and the next rung nearly as much: so a rung must fit on a slower machine too.
SLOWDOWN_TO_ALLOW_FOR = 1.2


@dataclass(frozen=True)
class Candidate:
    """One seed of a name, on all folds."""

    name: str
    model: str
    values: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0

    def __str__(self) -> str:
        return f"{self.name}:{self.seed}" if self.seed else self.name

    @cached_property
    def request(self) -> ModelRequest:
        return make_request(self.model, "default", None, self.values)

    @cached_property
    def settings(self) -> Any:
        return self.request.settings()

    @property
    def checkpoint(self) -> str | None:
        return getattr(self.settings, "checkpoint", None)

    def missing(self, workspace: Workspace, prepared: Prepared) -> list[RunKey]:
        done = run_keys(workspace, self.name)
        keys = (RunKey(self.name, self.seed, fold) for fold in prepared.fold_numbers)
        return [key for key in keys if key not in done]


@dataclass(frozen=True)
class Ladder:
    """One member at falling cost. The first rung that fits is trained."""

    rungs: list[Candidate]
    worth: float
    seed_worth: float = 0.0

    def margin(self, rung: Candidate) -> float:
        """How many times its estimate a rung must have time for."""
        return 1 if rung is self.rungs[-1] else SLOWDOWN_TO_ALLOW_FOR


def describe_workload(prepared: Prepared, *, overlap_tells: bool, has_gpu: bool) -> Workload:
    sample: Pairs = prepared.train.take(range(0, len(prepared.train), max(1, len(prepared.train) // _SAMPLED_PAIRS)))
    text, held_out = " ".join(sample.first + sample.second), int(np.sum(prepared.folds == 0))
    return Workload(
        questions=len((prepared.train + prepared.test).questions()),
        training_pairs=len(prepared.train) - held_out,
        held_out_pairs=held_out,
        test_pairs=len(prepared.test),
        words_per_question=len(text.split()) / (2 * len(sample)),
        is_english=len(text.encode("ascii", "ignore")) > 0.98 * len(text),
        overlap_tells=overlap_tells,
        has_gpu=has_gpu,
    )


def offered_ladders(workload: Workload) -> list[Ladder]:
    """Every registered model's offers, the most worthwhile first."""
    ladders = [
        Ladder(
            [Candidate(name, model, values) for name, values in offer.variants.items()], offer.worth, offer.seed_worth
        )
        for model in MODELS
        for offer in find_model(model).managed.offers(workload)
    ]
    return sorted(ladders, key=lambda ladder: -ladder.worth)


def describe_member(workspace: Workspace, prepared: Prepared, candidate: Candidate) -> str:
    """The log's line for a finished member."""
    records = [
        load_run(workspace, RunKey(candidate.name, candidate.seed, fold)).record for fold in prepared.fold_numbers
    ]
    metric = prepared.metric if all(prepared.metric in record.metrics for record in records) else "accuracy"
    mean = np.mean([record.metrics[metric] for record in records])
    return f"{candidate}: {metric} {mean:.4f}, {sum(record.total_seconds for record in records):.0f} s"
