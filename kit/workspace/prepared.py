"""The checked pairs, with their task, metric and folds."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from kit.core.bootstrap import Bootstrap
from kit.core.failures import InputError
from kit.core.files import hash_values
from kit.core.metrics import Metric, Truth, scores_by, shown_metrics, usual_metrics
from kit.core.metrics.own import MetricChoice, OwnMetric, chosen_metric
from kit.core.task import Task
from kit.data.folds.assignment import column_groups, pair_groups
from kit.data.folds.links import Links
from kit.data.folds.units import resampling_units, truth_of
from kit.data.pairs import Pairs
from kit.data.reading.further_columns import FurtherColumns
from kit.data.reading.labels import label_key
from kit.data.reading.sample_submission import Keys
from kit.data.tables import ReadOptions
from kit.workspace.manifest import Manifest
from kit.workspace.submissions import SubmissionLayout, row_numbers


def hash_training_pairs(pairs: Pairs) -> str:
    return hash_values([pairs.first, pairs.second, pairs.labels.tolist()])


def hash_test_pairs(ids: list[str], pairs: Pairs) -> str:
    return hash_values([ids, pairs.first, pairs.second])


def further_columns(task: Task) -> FurtherColumns:
    return FurtherColumns((*task.context, *filter(None, [task.group])), task.features)


def column_cells(pairs: Pairs, titles: Iterable[str]) -> list[list[str]]:
    return [list(map(str, pairs.columns[title].tolist())) for title in titles]


@dataclass(frozen=True)
class Prepared:
    train: Pairs
    test: Pairs
    test_ids: list[str]
    folds: np.ndarray
    manifest: Manifest
    own_metric: OwnMetric | None = None
    test_keys: Keys = ()

    def __getstate__(self) -> dict[str, object]:
        """For another process, less what is cached: a metric's functions cannot be pickled."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def task(self) -> Task:
        return self.manifest.task

    @cached_property
    def metric(self) -> Metric:
        return self.own_metric or self.manifest.scored_by

    def with_metric(self, choice: MetricChoice | None, *, is_needed: bool = True) -> "Prepared":
        """With the function of a metric of the user's own, which each command must be given anew."""
        stored = self.manifest.own_metric
        if choice is None:
            if stored and is_needed and not self.own_metric:
                raise InputError(
                    f"this workspace is scored by a metric of your own, {stored['given']}, and the kit never runs "
                    "code because a stored record names it. Give it again with --metric"
                )
            return self
        given = chosen_metric(choice)
        if stored and isinstance(given, OwnMetric):
            if (own := given.in_place_of(self.metric)).is_as_described(stored, self.truth):
                return replace(self, own_metric=own)
        elif given.name == self.metric.name and not isinstance(given, OwnMetric):
            return self
        raise InputError(
            f"--metric {given} is not the metric that this workspace was prepared with, {self.metric}, or it has been "
            "changed. To score by it from now on, give it to `prepare` first; the runs are kept"
        )

    @property
    def shown_metrics(self) -> list[Metric]:
        return shown_metrics(self.task.target, self.metric)

    @cached_property
    def truth(self) -> Truth:
        return truth_of(self.train, self.task, self.metric)

    def fold_scores(self, fold: int, scores: np.ndarray) -> dict[str, float]:
        """The metric and the usual others, where they are defined on this fold."""
        values = scores_by(usual_metrics(self.task.target, self.metric), self.truth.take(self.rows_in(fold)), scores)
        return {name: value for name, value in values.items() if value is not None}

    @property
    def split(self) -> str:
        return self.manifest.split

    @property
    def layout(self) -> SubmissionLayout:
        return SubmissionLayout.of(self.manifest, self.test_keys)

    @property
    def read_options(self) -> ReadOptions:
        """How the competition's files were read."""
        return self.manifest.reading

    @property
    def fold_numbers(self) -> list[int]:
        return list(range(int(self.folds.max()) + 1))

    @cached_property
    def pairs_hash(self) -> str:
        return hash_training_pairs(self.train)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """All that a run depends on. Feature columns are left out, so that adding one keeps the runs.

        The order and the context change the training pairs' hash, so releases that know neither refuse the data.
        """
        task, train = self.task, self.pairs_hash
        if (seen_by_models := Task(task.target, task.ordered, task.context)) != Task():
            contexts = [column_cells(pairs, task.context) for pairs in (self.train, self.test)]
            train = hash_values([train, seen_by_models.to_json()["target"], task.ordered, contexts])
        return {
            "train": train,
            "test": hash_test_pairs(self.test_ids, self.test),
            "folds": hash_values(self.folds.tolist()),
        }

    @property
    def columns_hash(self) -> str | None:
        titles = self.task.columns
        return hash_values([column_cells(pairs, titles) for pairs in (self.train, self.test)]) if titles else None

    @cached_property
    def groups(self) -> np.ndarray:
        """The training pairs that belong together: by the group column, or else by shared questions."""
        return column_groups(self.train.columns[self.task.group]) if self.task.group else pair_groups(self.train)

    @cached_property
    def links(self) -> Links:
        return Links.measure(self.train, self.test, self.folds)

    def rows_in(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.folds == fold)

    def ids_for(self, pairs: Pairs) -> list[str]:
        """The competition's ids for pairs from a file that has none: the test file's own, or counted as those are."""
        own = self.layout.own_ids(self.test_ids)
        if (pairs.first, pairs.second) == (self.test.first, self.test.second):
            return own
        return row_numbers(len(pairs), first=int(own == row_numbers(len(own), first=1)))

    def spell_labels(self, labels: np.ndarray) -> list[Any]:
        """Labels as a training file would hold them, so that `train --extra` reads them back."""
        if (positive := self.read_options.positive_label) is None or not self.layout.labels:
            return self.task.target.named(labels).tolist()
        negative, submitted = self.layout.labels
        names = [negative if label_key(submitted) == label_key(positive) else f"not {positive}", positive]
        return np.array(names, dtype=int if set(names) == {"0", "1"} else object)[labels].tolist()

    @cached_property
    def _units(self) -> np.ndarray:
        return resampling_units(self.train, self.folds, self.groups if self.task.group else self.truth.groups)

    def bootstrap(self, rows: np.ndarray | slice = slice(None), weights: np.ndarray | None = None) -> Bootstrap:
        return Bootstrap(self.metric, self.truth.take(rows).weighted(weights), self._units[rows])
