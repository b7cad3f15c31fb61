"""Why a blend's score may be better than the leaderboard's will be."""

from collections.abc import Sequence

import numpy as np

from kit.core.metrics import METRICS
from kit.ensemble.fitted import FittedBlend
from kit.members.member import SeedRuns
from kit.models.registry import MODELS
from kit.workspace.prepared import Prepared

# A member's disorder is the share of pairs of a positive and a negative row that it ranks wrongly: 1 - AUC.
_NEARLY_PERFECT = 0.003
_TIMES_BETTER = 5
_LEAST_LEAD_IN_ROWS = 3
_ROWS_TO_DOUBT_PERFECTION = 500


def _disorder(seed: SeedRuns) -> float:
    covered = np.isfinite(seed.out_of_fold)
    return 1 - METRICS["auc"].quick_score(seed.prepared.train.labels[covered], seed.out_of_fold[covered])


def too_good(seed: SeedRuns, everyone: Sequence[SeedRuns]) -> list[str]:
    """The kit's own models never see their held-out fold, so they show what can be reached."""
    if seed.model in MODELS or not (disorder := _disorder(seed)) <= _NEARLY_PERFECT:
        return []
    rows = len(seed.prepared.train)
    honest = {str(other): _disorder(other) for other in everyone if other.model in MODELS and not other.missing}
    if honest:
        best = min(honest, key=honest.__getitem__)
        is_far_ahead = honest[best] > max(_TIMES_BETTER * disorder, _NEARLY_PERFECT, _LEAST_LEAD_IN_ROWS / rows)
        beside = f", where the best of the kit's own members, {best}, has {1 - honest[best]:.4f}"
    else:
        is_far_ahead, beside = rows >= _ROWS_TO_DOUBT_PERFECTION, ""
    if not is_far_ahead:
        return []
    return [
        f"The predictions of {seed} may not be out of fold: they are too good, with an AUC of {1 - disorder:.4f}"
        f"{beside}. If its model saw these labels, the score is optimistic; `blend --exclude {seed}` leaves it out."
    ]


def reasons_for_doubt(prepared: Prepared, seeds: Sequence[SeedRuns], fitted: FittedBlend) -> list[str]:
    """Those of the folds, and those of each member that has a say."""
    reasons = prepared.links.warnings()
    for seed in seeds:
        if fitted.uses(str(seed)):
            reasons += [reason for run in seed.runs.values() for reason in run.record.optimistic]
            reasons += too_good(seed, seeds)
    return list(dict.fromkeys(reasons))
