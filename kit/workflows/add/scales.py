"""What the numbers in a teammate's two files mean, and whether they mean the same in both."""

from dataclasses import replace

import numpy as np

from kit.core.metrics import METRICS, chance_error_of_auc
from kit.data.tables import Table, columns
from kit.workspace.prepared import Prepared
from kit.workspace.submissions import SubmissionLayout, label_key

PREDICTED = replace(columns.PREDICTION, parse=str, required=False)


def _labels_beside_confidences(table: Table, layout: SubmissionLayout) -> np.ndarray | None:
    """The label column, if no score is under 0.5: a text classifier's pipeline scores whichever label it chose."""
    if "label" not in table or min(table.parse("probability")) < 0.5:
        return None
    cells = [label_key(label_key(cell).removeprefix("label_")) for cell in table["label"]]
    own = list(map(label_key, layout.labels))
    if set(cells) <= set(own):
        return np.array([own.index(cell) for cell in cells])
    return np.array(list(map(columns.parse_label, cells))) if all(map(columns.LABEL.accepts, set(cells))) else None


def as_probabilities(tables: list[Table], layout: SubmissionLayout, notes: list[str]) -> list[np.ndarray]:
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


def are_of_the_other_label(out_of_fold: np.ndarray, prepared: Prepared, notes: list[str]) -> bool:
    """With --positive-label, a teammate may have scored either label, and only the ranking shows which."""
    labels = prepared.train.labels
    auc = METRICS["auc"].score(labels, out_of_fold)
    if auc >= 0.5 - 2 * chance_error_of_auc(labels):
        return False
    negative, positive = prepared.layout.labels
    if prepared.read_options.positive_label is not None:
        notes.append(f"These are probabilities of the label {negative}, so they were turned into those of {positive}.")
        return True
    notes.append(
        f"Warning: they rank the pairs worse than chance (AUC {auc:.2f}), "
        f"so they may be the probabilities of the label {negative} and not of {positive}."
    )
    return False
