"""The facts that `prepare` shows about the data."""

from collections import defaultdict
from itertools import chain

import numpy as np

from kit.core.results import Result
from kit.data.folds.splitting import shown_sizes
from kit.data.reading.pair_files import TrainingFile
from kit.workspace.manifest import SAMPLE_NOTICE
from kit.workspace.prepared import Prepared

_CLASSES_SHOWN = 12


def _target_facts(prepared: Prepared) -> dict[str, str]:
    target, labels = prepared.task.target, prepared.train.labels
    names, facts = prepared.layout.labels[:_CLASSES_SHOWN], {"target": f"{target.kind}: {target.label_meaning}"}
    for label, name in enumerate(names):
        facts[f"labelled {name}"] = f"{(labels == label).sum():,} ({(labels == label).mean():.1%})"
    return facts if names else facts | {"mean grade": f"{labels.mean():.3f}"}


def describe(prepared: Prepared, ends: np.ndarray, file: TrainingFile, reasons: list[str]) -> Result:
    """`ends` number the questions of the training pairs, and then of the test pairs."""
    train, test, task, layout = prepared.train, prepared.test, prepared.task, prepared.layout
    known, tested = np.split(ends, [len(train)])
    labels_of: dict[tuple[object, ...], set[float]] = defaultdict(set)
    sides = (known if task.ordered else np.sort(known)).T.tolist()
    for label, *pair in zip(
        train.labels.tolist(), *sides, *(train.columns[title] for title in task.context), strict=True
    ):
        labels_of[tuple(pair)].add(label)
    overlapping = int(np.isin(tested, known).any(axis=1).sum())
    texts = chain(train.first, train.second, test.first, test.second)
    roles = {"context": task.context, "group": [task.group] if task.group else [], "feature": task.features}
    facts = {
        "training pairs": f"{len(train):,}",
        **({"bad rows left out": f"{file.skipped:,}"} if file.skipped else {}),
        **({"unlabelled rows left out": f"{file.unlabelled:,}"} if file.unlabelled else {}),
        **_target_facts(prepared),
        "order": "ordered" if task.ordered else "symmetric",
        **{f"{role} column{'s' * (len(titles) > 1)}": ", ".join(titles) for role, titles in roles.items() if titles},
        "test pairs": f"{len(test):,}",
        "distinct training questions": f"{len(np.unique(known)):,}",
        "duplicate pairs": f"{len(train) - len(labels_of):,}",
        "pairs with conflicting labels": f"{sum(len(labels) > 1 for labels in labels_of.values()):,}",
        "empty questions": f"{sum(not text.strip() for text in texts):,}",
        "test pairs that share a question with training": f"{overlapping:,} ({overlapping / len(test):.1%})",
        "folds": f"{len(prepared.fold_numbers)}, {prepared.split}",
        "fold sizes": shown_sizes(prepared.folds),
        "metric": prepared.metric.name,
        "submission header": layout.shown_header,
        "submission holds": layout.cell_meaning,
    }
    warnings = [f"Warning: {sentence}" for sentence in prepared.manifest.optimistic or ()]
    notes = warnings + reasons + ([SAMPLE_NOTICE] if prepared.manifest.sample else [])
    return Result([{"data": name, "value": value} for name, value in facts.items()], notes)
