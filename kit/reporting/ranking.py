"""Members and blends in one list, best first. Scores that do not compare with the others come last."""

from dataclasses import dataclass
from typing import Any

from kit.blends.screening import Screen
from kit.blends.stored_predictions import StoredPredictions
from kit.core.failures import InputError
from kit.ledger.standings import Standings
from kit.models.registry import BASELINE


@dataclass(frozen=True)
class Scored:
    name: str
    is_blend: bool
    metrics: dict[str, Any]
    rows: int
    unranked: str | None
    # Sentences that say why the score may be too good, and which members are no longer the blend's.
    optimistic: list[str]
    outdated: list[str]
    text_only: dict[str, Any] | None = None

    @property
    def caveats(self) -> list[str]:
        unranked = [f"not ranked: {self.unranked}"] if self.unranked else []
        return unranked + ["optimistic"] * bool(self.optimistic) + ["outdated"] * bool(self.outdated)


def _member(stored: StoredPredictions, name: str, screen: Screen) -> Scored:
    rows, pairs = len(stored.members[name].rows), len(stored.prepared.train)
    faults = [fault for seed in stored.seeds if seed.name == name and (fault := screen.fault(seed))]
    partial = None if rows == pairs else f"scored on {rows:,} of {pairs:,} pairs"
    unranked = "its score does not hold on the test pairs" if faults else partial
    return Scored(name, False, stored.member_scores[name], rows, unranked, faults, [])


def _blend(stored: StoredPredictions, name: str) -> Scored:
    record, scores = stored.blends[name], stored.blend_scores[name]
    unranked = stored.unranked_reason(name)
    text_only = record.text_only_metrics if record.graph_used else None
    return Scored(name, True, scores, record.rows, unranked, record.optimistic, stored.faults(name), text_only)


def ranking(stored: StoredPredictions) -> list[Scored]:
    screen = Screen(stored.prepared, stored.seeds)
    scored = [
        *(_blend(stored, name) for name in stored.blend_scores),
        *(_member(stored, name, screen) for name in stored.members),
    ]
    if not scored:
        start = stored.workspace.command("train", "--model", BASELINE)
        raise InputError(f"there are no scored runs yet; start with `{start}`")
    # The second metric ranks the members where the first is the user's own, and was not given.
    metrics = stored.prepared.metric, stored.prepared.shown_metrics[0]
    return sorted(
        scored,
        key=lambda one: (bool(one.unranked), -one.rows, *(-by.gain(one.metrics.get(by.name)) for by in metrics)),
    )


def best_name(stored: StoredPredictions) -> str:
    """The final pick, unless its members have changed. Without one, the best other blend or else member."""
    for entry in Standings.of(stored.workspace).candidates:
        if entry.name in stored.blends and not entry.member_faults:
            return entry.name
    return min(ranking(stored), key=lambda one: (bool(one.unranked), bool(one.outdated), not one.is_blend)).name
