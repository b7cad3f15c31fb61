"""The queries whose candidates are ranked worst."""

from typing import Any

import numpy as np

from kit.core.metrics import rounded
from kit.core.metrics.queries import Ranking
from kit.members.scores import HeldOut
from kit.workspace.prepared import Prepared

QUERY_SCORE, RANK = "query score", "rank"


def is_by_query(prepared: Prepared) -> bool:
    return prepared.metric.per_group and prepared.metric.can_score


def misranked(prepared: Prepared, held_out: HeldOut) -> tuple[np.ndarray, dict[str, list[Any]]]:
    """Two rows for each query that is out of order, the worst first, and the columns that say so.

    They are the first candidate that stands too high, and the one that should have had its place.
    """
    truth, scores = prepared.truth.take(held_out.rows), held_out.probabilities[held_out.rows]
    values = prepared.metric.by_group(truth, scores, held_out.predictions[held_out.rows])
    ranking = Ranking(truth, scores)
    sizes, too_high = np.bincount(ranking.query), np.flatnonzero(ranking.gain < ranking.ideal_gain)
    firsts = too_high[np.unique(ranking.query[too_high], return_index=True)[1]]
    places = []
    for first in sorted(firsts, key=lambda place: prepared.metric.gain(values[ranking.query[place]])):
        end = first + sizes[ranking.query[first]] - ranking.rank[first]
        places += [first, first + ranking.gain[first : end + 1].argmax()]
    queries = ranking.query[places]
    ranks = [f"{rank} of {size}" for rank, size in zip(ranking.rank[places], sizes[queries], strict=True)]
    return held_out.rows[ranking.order[places]], {QUERY_SCORE: rounded(values[queries]).tolist(), RANK: ranks}
