"""What the numbers in a teammate's two files mean, for each kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.core.metrics import auc, chance_error_of_auc
from kit.core.task import Binary, Classes, Graded
from kit.data.folds.assignment import FOLD
from kit.data.reading.labels import label_key, match_classes
from kit.data.reading.sample_submission import key_columns
from kit.data.tables import ReadOptions, Table, TableSource, columns, read_table
from kit.workspace.codecs import class_shares
from kit.workspace.prepared import Prepared
from kit.workspace.submissions import SubmissionLayout

_PREDICTED = replace(columns.PREDICTION, parse=str, required=False)
# Before the competition's own title, which in an out-of-fold file may hold the true grades.
_GRADE_NAMES = ("grade", "prediction", "predictions", "predicted", "pred", "preds", "y_pred", "oof")
_SPARE_COLUMNS = 20


@dataclass(frozen=True)
class Reader(ABC):
    """`notes` collects what the user should know of how the files were read."""

    prepared: Prepared
    options: ReadOptions
    notes: list[str] = field(default_factory=list)

    def table(self, source: TableSource, of_rows: Sequence[columns.Column] = (columns.ID,)) -> Table:
        return read_table(source, (*of_rows, *self._columns(), FOLD.optional()), self.options, spare=self._spare())

    def test_table(self, source: TableSource) -> Table:
        """It may be a submission, under the competition's header and keys."""
        layout = self.prepared.layout
        taken = {"", *map(columns.header_key, layout.copied_titles)}
        names = (name for name in (layout.id_title, *columns.ID.names) if columns.header_key(name) not in taken)
        ids = replace(columns.ID, names=tuple(names))
        return self.table(
            source, [*key_columns(layout.copied_titles), replace(ids, required=layout.id_position is not None)]
        )

    def _columns(self) -> list[columns.Column]:
        return []

    def _spare(self) -> int:
        return 0

    @abstractmethod
    def values(self, tables: list[Table], orders: list[list[int]]) -> list[np.ndarray]:
        """The out-of-fold and the test predictions, from these rows of each table."""


class _Probabilities(Reader):
    def _columns(self) -> list[columns.Column]:
        names = (*columns.PROBABILITY.names, self.prepared.layout.value_title)
        return [replace(columns.PROBABILITY, names=names), _PREDICTED]

    def values(self, tables: list[Table], orders: list[list[int]]) -> list[np.ndarray]:
        read = _as_probabilities(tables, self.prepared.layout, self.notes)
        parts = [values[order] for values, order in zip(read, orders, strict=True)]
        return [1 - part for part in parts] if _are_of_the_other_label(parts[0], self.prepared, self.notes) else parts


class _Grades(Reader):
    def _columns(self) -> list[columns.Column]:
        names = (*_GRADE_NAMES, self.prepared.layout.value_title, *columns.PROBABILITY.names)
        return [replace(columns.PROBABILITY, names=names, parse=columns.parse_number, expected="a grade")]

    def values(self, tables: list[Table], orders: list[list[int]]) -> list[np.ndarray]:
        target, parts = self.prepared.task.target, []
        for table, order in zip(tables, orders, strict=True):
            target.check_unit(grades := np.array(table.parse("probability")), table.place)
            parts.append(grades[order])
        if np.allclose(parts[0], self.prepared.train.labels):
            raise InputError(
                f"{tables[0].name}: {tables[0].title('probability')} holds the true grades. "
                "Name the column of predictions with --probability-column"
            )
        return parts


class _ClassProbabilities(Reader):
    def _spare(self) -> int:
        return self.prepared.task.target.outputs + _SPARE_COLUMNS

    def values(self, tables: list[Table], orders: list[list[int]]) -> list[np.ndarray]:
        return [self._of(table)[order] for table, order in zip(tables, orders, strict=True)]

    def _of(self, table: Table) -> np.ndarray:
        target = self.prepared.task.target
        assert isinstance(target, Classes)
        names, taken = target.names, set(map(columns.header_key, columns.PREDICTION.names))
        found = {
            title: cells
            for title, cells in table.spare_columns()
            if (title in names or columns.header_key(title) not in taken)
            and not columns.is_index_title(title)
            and columns.NUMBER.accepts(cells[0])
        }
        titles = list(found)
        if (positions := match_classes(titles, names) if titles else None) is None:
            seen = f"it is ambiguous which class each of {some(titles)} is" if titles else "it has no probabilities"
            raise InputError(f"{table.name}: {seen}. Give one column for each class, named {some(names, 10)}")
        return class_shares(table, {titles[position]: found[titles[position]] for position in positions})


READERS: dict[str, type[Reader]] = {
    Binary.kind: _Probabilities,
    Classes.kind: _ClassProbabilities,
    Graded.kind: _Grades,
}


def _labels_beside_confidences(table: Table, layout: SubmissionLayout) -> np.ndarray | None:
    """The label column, if no score is under 0.5: a text classifier's pipeline scores whichever label it chose."""
    if "label" not in table or min(table.parse("probability")) < 0.5:
        return None
    cells = [label_key(label_key(cell).removeprefix("label_")) for cell in table["label"]]
    own = list(map(label_key, layout.labels))
    if set(cells) <= set(own):
        return np.array([own.index(cell) for cell in cells])
    return np.array(list(map(columns.parse_label, cells))) if all(map(columns.LABEL.accepts, set(cells))) else None


def _as_probabilities(tables: list[Table], layout: SubmissionLayout, notes: list[str]) -> list[np.ndarray]:
    """Each table's probabilities, in its own order."""
    scores = [np.array(table.parse("probability")) for table in tables]
    labels = [_labels_beside_confidences(table, layout) for table in tables]
    for table, chosen in zip(tables, labels, strict=True):
        if chosen is None or chosen.all():
            continue
        label, score, row = table.title("label"), table.title("probability"), int(chosen.argmin())
        if any(other is None for other in labels):
            raise table.error(
                row,
                f"{label} is {table['label'][row]} and {score} is {table['probability'][row]}, so they disagree, or "
                f"{score} is the confidence in {label}; but the other file is not like that. "
                "Give both files the positive label's probability, and no label column",
            )
        notes.append(f"No {score} is under 0.5, so it was read as the confidence in the {label} beside it.")
        return [np.where(chosen == 1, values, 1 - values) for chosen, values in zip(labels, scores, strict=True)]
    return scores


def _are_of_the_other_label(out_of_fold: np.ndarray, prepared: Prepared, notes: list[str]) -> bool:
    """With --positive-label, a teammate may have scored either label, and only the ranking shows which."""
    labels = prepared.train.labels
    ranking = auc(labels, out_of_fold)
    if ranking >= 0.5 - 2 * chance_error_of_auc(labels):
        return False
    negative, positive = prepared.layout.labels
    if prepared.read_options.positive_label is not None:
        notes.append(f"These are probabilities of the label {negative}, so they were turned into those of {positive}.")
        return True
    notes.append(
        f"Warning: they rank the pairs worse than chance (AUC {ranking:.2f}), "
        f"so they may be the probabilities of the label {negative} and not of {positive}."
    )
    return False
