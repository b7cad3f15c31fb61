"""The facts that `prepare` shows about the data."""

from collections import defaultdict

from kit.core.results import Result
from kit.data.folds.splitting import shown_sizes
from kit.data.reading.pair_files import TrainingFile
from kit.data.text.steps import question_key
from kit.workspace.manifest import SAMPLE_NOTICE
from kit.workspace.prepared import Prepared

_CLASSES_SHOWN = 12


def _target_facts(prepared: Prepared) -> dict[str, str]:
    target, labels = prepared.task.target, prepared.train.labels
    names, facts = prepared.layout.labels[:_CLASSES_SHOWN], {"target": f"{target.kind}: {target.label_meaning}"}
    for label, name in enumerate(names):
        facts[f"labelled {name}"] = f"{(labels == label).sum():,} ({(labels == label).mean():.1%})"
    return facts if names else facts | {"mean grade": f"{labels.mean():.3f}"}


def describe(prepared: Prepared, file: TrainingFile, reasons: list[str]) -> Result:
    train, test = prepared.train.map_text(question_key), prepared.test.map_text(question_key)
    labels_of: dict[tuple[object, ...], set[float]] = defaultdict(set)
    task, layout = prepared.task, prepared.layout
    for first, second, label, *context in zip(
        train.first, train.second, train.labels.tolist(), *(train.columns[title] for title in task.context), strict=True
    ):
        texts = (first, second) if task.ordered else sorted((first, second))
        labels_of[(*texts, *context)].add(label)
    known = set(train.questions())
    overlapping = sum(first in known or second in known for first, second in zip(test.first, test.second, strict=True))
    everything = train + test
    roles = {"context": task.context, "group": [task.group] if task.group else [], "feature": task.features}
    facts = {
        "training pairs": f"{len(train):,}",
        **({"bad rows left out": f"{file.skipped:,}"} if file.skipped else {}),
        **({"unlabelled rows left out": f"{file.unlabelled:,}"} if file.unlabelled else {}),
        **_target_facts(prepared),
        "order": "ordered" if task.ordered else "symmetric",
        **{f"{role} column{'s' * (len(titles) > 1)}": ", ".join(titles) for role, titles in roles.items() if titles},
        "test pairs": f"{len(test):,}",
        "distinct training questions": f"{len(known):,}",
        "duplicate pairs": f"{len(train) - len(labels_of):,}",
        "pairs with conflicting labels": f"{sum(len(labels) > 1 for labels in labels_of.values()):,}",
        "empty questions": f"{(everything.first + everything.second).count(''):,}",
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
