"""Whether swapping a pair's texts may change its label.

Calling a symmetric task ordered costs a little accuracy, and the reverse can cost all of it, so unclear is ordered.
But labels can also lean one way because of how the pairs were collected: NSURL's lean further than those of SICK's
entailment, though 57 of its 58 reversed pairs agree. So pairs in both orders, and the names, are heard too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kit.core.task import Target, Task
from kit.data.pairs import Pairs
from kit.data.text.steps import question_key
from kit.data.transitivity import is_transitive

_ENOUGH_PAIRS = 30
_PROBED_PAIRS, _PROBED_CHARACTERS = 6000, 2000
_SIDE = re.compile(r"\d+|left|right|first|second|one|two|الأول|الثاني|[ab]$|^[ab]_|[\W_]")
_DIRECTED_LABEL = re.compile(r"entail|contradict|winner|wins|prefer|better|relevan|support")
_SAMENESS = re.compile(r"duplicate|paraphrase|similar|same|related|equivalent")


class Order(NamedTuple):
    ordered: bool
    reason: str


def decide_order(pairs: Pairs, target: Target, text_titles: Sequence[str], label_words: Sequence[str]) -> Order:
    """`label_words` are the label column's title and its classes."""
    words, stems = " ".join(label_words).casefold(), {_SIDE.sub("", title.casefold()) for title in text_titles}
    if _DIRECTED_LABEL.search(words) or stems <= {"response", "answer", "option"}:
        # Which answer wins, or what follows from what, can hinge on things that no count of words sees.
        return Order(True, "the names ask a question that has a direction")
    values = target.scaled(target.as_predictions(pairs.labels)).reshape(len(pairs), -1)
    if len(gaps := _reversed_gaps(pairs, values)) >= _ENOUGH_PAIRS:
        differ = bool(gaps.mean() > 0.2)
        how = "often have different labels" if differ else "nearly all keep their label"
        return Order(differ, f"the {len(gaps):,} pairs that occur in both orders {how}")
    asks_if_alike = _SAMENESS.search(words) or stems <= {"question", "q", "سؤال", "السؤال"}
    if len(stems) > 1 and not asks_if_alike:
        return Order(True, "the names give the texts different roles")
    probe = _probe(pairs, values) if len(pairs) >= _ENOUGH_PAIRS else None
    if probe and probe.order_tells_something and not (Task(target).is_paraphrase and is_transitive(pairs)):
        return Order(True, "a quick model predicts the labels better when it knows which text is first")
    if asks_if_alike:
        return Order(False, "the column names ask whether two texts are alike, and the labels do not speak against it")
    if probe and (probe.sides_told_apart > 0.9 or probe.blind < 0):
        return Order(True, "the columns hold different kinds of text, or the labels do not follow how alike they are")
    return Order(False, "neither the labels nor the column names give the texts different roles")


def _reversed_gaps(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """For each pair that occurs in both orders, how far its labels differ: 1 is as far as those of random pairs."""
    row_of = {(first, second): row for row, (first, second) in enumerate(zip(pairs.first, pairs.second, strict=True))}
    twins = [(row, row_of[b, a]) for (a, b), row in row_of.items() if a < b and (b, a) in row_of]
    if not twins:
        return np.zeros(0)
    one, other = values[np.array(twins).T]
    return ((one - other) ** 2).sum(axis=1) / (2 * values.var(axis=0).sum())


@dataclass(frozen=True)
class _Probe:
    """What ridge regression on words and overlaps explains out of fold, as shares of the labels' variance."""

    pairs: int
    blind: float  # without knowing which text is first
    gain: float  # in addition, when it knows
    gain_error: float
    lean: float  # in addition, from length and containment alone: few inputs, so that a small effect shows
    sides_told_apart: float  # how often a text's side can be guessed, whatever the label

    @property
    def order_tells_something(self) -> bool:
        """SICK's entailment leans by .005, and its relatedness, STS-B and PAWS by .001 at most."""
        noise = max(1 - self.blind, 0.1) / self.pairs
        return self.lean > max(0.003, 25 * noise) or self.gain > max(0.05, 3 * self.gain_error)


def _inputs(pairs: Pairs) -> tuple[Any, Any, np.ndarray]:
    """Inputs that stay the same when the texts swap; inputs that change sign; and a few of the latter."""
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer

    texts, ends = pairs.numbered()
    words = [question_key(text[:_PROBED_CHARACTERS]).split() or [""] for text in texts]
    bigrams = [[" ".join(text[at : at + 2]) for at in range(len(text))] for text in words]
    alike, directed = [], []
    for tokens in (bigrams, [[word[:4] for word in text] for text in words], words):
        bags = CountVectorizer(analyzer=list, binary=True, dtype=float).fit_transform(tokens)
        first, second = bags[ends[:, 0]], bags[ends[:, 1]]
        both = first.multiply(second)
        shared, a, b = (np.asarray(bag.sum(axis=1)).ravel() for bag in (both, first, second))
        for x, y in ((shared / a, shared / b), (np.log(a), np.log(b)), (1.0 * (shared == a), 1.0 * (shared == b))):
            alike += [np.minimum(x, y), np.maximum(x, y)]
            directed += [x - y, np.sign(x - y)]

    def joined(numbers: list[np.ndarray], *bags: Any) -> Any:
        scaled = np.column_stack([number / max(number.std(), 1e-3) for number in numbers])
        return sparse.hstack([scaled, *(bag / 2 for bag in bags)]).tocsr()

    few = np.column_stack(directed[-6:])
    return joined(alike, both, first + second - 2 * both), joined(directed, first - second), few


def _probe(pairs: Pairs, values: np.ndarray) -> _Probe | None:
    from scipy import sparse
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    rows = np.random.default_rng(0).permutation(len(pairs))[:_PROBED_PAIRS]
    values = values[rows]
    if not (variance := values.var(axis=0).sum()):
        return None
    blind, directed, few = _inputs(pairs.take(rows.tolist()))
    ridge = partial(Ridge, 3.0, solver="sparse_cg", tol=1e-3)
    missed, still_missed = (
        values - cross_val_predict(ridge(), inputs, values, cv=3).reshape(values.shape).clip(0, 1)
        for inputs in (blind, sparse.hstack([blind, directed]).tocsr())
    )
    gains = (missed**2 - still_missed**2).sum(axis=1) / variance
    leaning = few @ np.linalg.lstsq(few, missed - missed.mean(axis=0), rcond=None)[0]
    sides = np.sign(cross_val_predict(ridge(fit_intercept=False), directed, np.ones(len(rows)), cv=2))
    return _Probe(
        pairs=len(rows),
        blind=1 - (missed**2).sum(axis=1).mean() / variance,
        gain=gains.mean(),
        gain_error=gains.std() / len(rows) ** 0.5,
        lean=(leaning**2).sum(axis=1).mean() / variance,
        sides_told_apart=(1 + sides.mean()) / 2,
    )
