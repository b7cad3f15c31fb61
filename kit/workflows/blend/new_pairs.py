"""A stored blend's answers for new pairs. The graph is rebuilt with them in it."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kit.core.console import log
from kit.core.metrics import METRICS
from kit.data.links import Links
from kit.data.pairs import Pairs
from kit.data.text import token_text
from kit.ensemble import stacking
from kit.ensemble.fitted import FittedBlend
from kit.ensemble.inputs import BlendInputs, KnownRows, Seed
from kit.members.member import SeedRuns
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey

# With this many more pairs, degrees and triangles are no longer those that the trees were grown on.
_GROWTH_TO_REFIT = 0.05
# Where a smaller share of the training pairs stands alone, those that do are no guide to a stranger's pair.
_FEW_ALONE = 0.1


class Outdated(Exception):
    """Says why a stored blend is no longer what it was."""


@dataclass(frozen=True)
class StoredBlend:
    """`seeds` are those that have a say, with the runs that they had. A graph blend also has its `text_only` stack."""

    prepared: Prepared
    seeds: list[SeedRuns]
    fitted: FittedBlend
    text_only: FittedBlend | None = None
    metric: str = "accuracy"
    positive_rate: float | None = None
    normalise: Callable[[str], str] = token_text

    @property
    def needed(self) -> list[str]:
        return [str(seed) for seed in self.seeds]

    @property
    def predicting_keys(self) -> dict[str, list[RunKey]]:
        return {str(seed): [run.key for run in seed.predicting_runs] for seed in self.seeds}

    def predict(self, pairs: Pairs, by_seed: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and predictions, from what each needed `name:seed` says of the pairs."""
        train = self.prepared.train
        known = KnownRows(np.arange(len(train)), train.labels)
        if not self.text_only:
            seeds = [Seed(seed.name, seed.seed, by_seed[str(seed)]) for seed in self.seeds]
            return self.fitted.answer(self._inputs(seeds, pairs), known, np.arange(len(pairs)))
        everything, rows = _joined(self.prepared, pairs)
        seeds = [Seed(seed.name, seed.seed, np.full(len(everything), np.nan)) for seed in self.seeds]
        for seed, stored in zip(seeds, self.seeds, strict=True):
            seed.probabilities[known.rows], seed.probabilities[rows] = stored.out_of_fold, by_seed[str(seed)]
        inputs = self._inputs(seeds, everything)
        strangers = self._strangers(inputs, rows)
        probabilities, predictions = np.empty(len(rows)), np.empty(len(rows), dtype=np.int64)
        if strangers.any():
            log.info(f"{strangers.sum():,} pair(s) share no question with any other, so they are judged on text alone")
            probabilities[strangers], predictions[strangers] = self.text_only.answer(inputs, known, rows[strangers])
        if len(linked := rows[~strangers]):
            fitted = self._fitted_to(inputs, known, linked)
            probabilities[~strangers], predictions[~strangers] = fitted.answer(inputs, known, linked)
        return probabilities, predictions

    def _inputs(self, seeds: list[Seed], pairs: Pairs) -> BlendInputs:
        metric, is_calibrated = METRICS[self.metric], self.fitted.calibration is not None
        return BlendInputs(seeds, pairs, len(self.prepared.train), metric, is_calibrated, self.normalise)

    @property
    def _own_rows(self) -> int:
        return len(self.prepared.train) + len(self.prepared.test)

    def _strangers(self, inputs: BlendInputs, rows: np.ndarray) -> np.ndarray:
        """New pairs that stand alone, if many do and few training pairs did: they were not sampled alike."""
        graph, is_new = inputs.graph, rows >= self._own_rows
        is_alone = ((graph.as_first + graph.as_second)[graph.ends] == 1).all(1)
        alone = is_new & is_alone[rows]
        return alone & (is_alone[: inputs.training_rows].mean() < _FEW_ALONE) & (alone.sum() > is_new.sum() / 3)

    def _fitted_to(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> FittedBlend:
        """The stored stacker, or one grown on the new graph if that is much larger, as with a hidden test file."""
        stacker = self.fitted.combiner
        assert isinstance(stacker, stacking.Stacker) and stacker.graph
        if (rows >= self._own_rows).sum() < _GROWTH_TO_REFIT * self._own_rows:
            return self.fitted
        log.info("the new pairs change the pair graph, so its stacker is fitted again")
        links = Links.measure(self.prepared.train, inputs.pairs.take(rows.tolist()), self.prepared.folds)
        fit = stacking.stack(inputs, known, replace(stacker.graph, cut_off=links.shortfall))
        return FittedBlend.of(fit, inputs, self.positive_rate)


def _joined(prepared: Prepared, pairs: Pairs) -> tuple[Pairs, np.ndarray]:
    """The training, test and new pairs, with the row of each new one. One from the test file keeps its row there."""
    own, places = prepared.train + prepared.test, defaultdict[tuple[str, str], deque[int]](deque)
    for row, pair in enumerate(zip(prepared.test.first, prepared.test.second, strict=True), len(prepared.train)):
        places[pair].append(row)
    listed = zip(pairs.first, pairs.second, strict=True)
    rows = np.array([places[pair].popleft() if places.get(pair) else -1 for pair in listed])
    added = np.flatnonzero(rows < 0)
    rows[added] = len(own) + np.arange(len(added))
    return own + pairs.take(added.tolist()), rows
