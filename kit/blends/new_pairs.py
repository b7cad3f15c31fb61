"""A stored blend's predictions for new pairs. The graph is rebuilt with them in it."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kit.blends.graph_check import GraphCheck
from kit.blends.methods import stacking
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.inputs import BlendInputs, KnownRows, Seed
from kit.core.console import log
from kit.data.folds.links import Links
from kit.data.pairs import Pairs
from kit.data.text.steps import fold_text, token_text, word_text
from kit.members.member import SeedRuns
from kit.workspace.blends import BlendRecord
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey

TEXT_STEPS = {"folded": fold_text, "tokens": token_text, "words": word_text}
# With this many more pairs, degrees and triangles are no longer those that the trees were grown on.
_GROWTH_TO_REFIT = 0.05
Predicted = tuple[np.ndarray, np.ndarray]


class Outdated(Exception):
    """Says why a stored blend is no longer what it was."""


@dataclass(frozen=True)
class StoredBlend:
    """`seeds` are those that it needs, with the runs that they had. A graph blend also has its `text_only` twin."""

    prepared: Prepared
    record: BlendRecord
    seeds: list[SeedRuns]
    fitted: FittedBlend
    text_only: FittedBlend | None = None

    @property
    def needed(self) -> list[str]:
        return [str(seed) for seed in self.seeds]

    @property
    def predicting_keys(self) -> dict[str, list[RunKey]]:
        return {str(seed): [run.key for run in seed.predicting_runs] for seed in self.seeds}

    def predict(self, pairs: Pairs, by_seed: Mapping[str, np.ndarray]) -> Predicted:
        """Probabilities and predictions, from what each needed `name:seed` says of the pairs."""
        if not self.text_only:
            return self._from_text(self.fitted, pairs, by_seed)
        rows = _rows_in_the_graph(self.prepared, pairs)
        is_new = rows >= len(self.prepared.train) + len(self.prepared.test)
        objection: str | None = "it was not used for the test file either"
        if is_new.any():
            inputs = self._graph_inputs(pairs, by_seed, rows)
            links = Links.measure(self.prepared.train, pairs.take(np.flatnonzero(is_new).tolist()), self.prepared.folds)
            if not (objection := GraphCheck.of(inputs, rows[is_new], links).objection):
                return self._refitted(inputs, links).predict(inputs, self._known, rows)
        # Pairs of the workspace's own test file keep the predictions that they had.
        kept = np.flatnonzero(~is_new & self.record.graph_used)
        probabilities, predictions = self._from_text(self.text_only, pairs, by_seed)
        if len(kept):
            said = {seed: values[kept] for seed, values in by_seed.items()}
            inputs = self._graph_inputs(pairs.take(kept.tolist()), said, rows[kept])
            probabilities[kept], predictions[kept] = self.fitted.predict(inputs, self._known, rows[kept])
        if count := len(pairs) - len(kept):
            log.warning(f"{count:,} pair(s) are predicted from text alone. The pair graph is not used: {objection}")
        return probabilities, predictions

    @property
    def _known(self) -> KnownRows:
        return KnownRows(np.arange(len(self.prepared.train)), self.prepared.train.labels)

    def _inputs(self, pairs: Pairs, by_seed: Mapping[str, np.ndarray]) -> BlendInputs:
        """`pairs` start with the training pairs, and `by_seed` is about the rest."""
        prepared = self.prepared
        seeds = [Seed(it.name, it.seed, np.concatenate([it.out_of_fold, by_seed[str(it)]])) for it in self.seeds]
        metric, normalise = self.record.scored_by or prepared.metric, TEXT_STEPS[self.record.text_steps]
        is_calibrated = self.fitted.calibration is not None
        return BlendInputs(
            seeds, pairs, len(prepared.train), metric, is_calibrated, normalise, prepared.task, prepared.folds
        )

    def _from_text(self, fitted: FittedBlend, pairs: Pairs, by_seed: Mapping[str, np.ndarray]) -> Predicted:
        rows = len(self.prepared.train) + np.arange(len(pairs))
        return fitted.predict(self._inputs(self.prepared.train + pairs, by_seed), self._known, rows)

    def _graph_inputs(self, pairs: Pairs, by_seed: Mapping[str, np.ndarray], rows: np.ndarray) -> BlendInputs:
        own = self.prepared.train + self.prepared.test
        # Each of the pairs takes its row, so that its own feature columns count.
        sources = np.arange(max(len(own), rows.max() + 1))
        sources[rows] = len(own) + np.arange(len(pairs))
        tested = sources[len(self.prepared.train) :] - len(self.prepared.train)
        said = {str(seed): np.concatenate([seed.test, by_seed[str(seed)]])[tested] for seed in self.seeds}
        return self._inputs((own + pairs).take(sources.tolist()), said)

    def _refitted(self, inputs: BlendInputs, links: Links) -> FittedBlend:
        """The stored stacker, or one grown on the new graph if that is much larger, as with a hidden test file."""
        stacker, own_rows = self.fitted.combiner, len(self.prepared.train) + len(self.prepared.test)
        assert isinstance(stacker, stacking.Stacker)
        if len(inputs.pairs) < (1 + _GROWTH_TO_REFIT) * own_rows:
            return self.fitted
        log.info("the new pairs change the pair graph, so its stacker is fitted again")
        fit = stacker.refitted(inputs, self._known, links.shortfall)
        if not inputs.metric.can_score:  # Without the user's own function, the stored cuts stay.
            return replace(self.fitted, combiner=fit.combiner)
        return FittedBlend.of(fit, inputs, self.record.positive_rate)


def _rows_in_the_graph(prepared: Prepared, pairs: Pairs) -> np.ndarray:
    """A pair of the test file keeps its row there. The others follow the training and test pairs."""
    places = defaultdict[tuple[str, str], deque[int]](deque)
    for row, pair in enumerate(zip(prepared.test.first, prepared.test.second, strict=True), len(prepared.train)):
        places[pair].append(row)
    listed = zip(pairs.first, pairs.second, strict=True)
    rows = np.array([places[pair].popleft() if places.get(pair) else -1 for pair in listed], dtype=np.int64)
    rows[rows < 0] = len(prepared.train) + len(prepared.test) + np.arange((rows < 0).sum())
    return rows
