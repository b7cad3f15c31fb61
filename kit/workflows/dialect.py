"""`dialect build` and `dialect score`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kit.core.files import write_csv
from kit.core.metrics import Truth, scores_by
from kit.core.metrics.labels import ACCURACY, AUC, F1
from kit.core.results import FileResult, Result
from kit.core.task import Binary
from kit.data.augmentation.dialect import build_pairs, read_dialect_pairs, read_parallel
from kit.data.tables import ReadOptions, TableSource, files_on_disk
from kit.members.saved_models import SavedModels
from kit.models.registry import BASELINE, ModelEntry
from kit.workspace.layout import DIALECT_PAIRS, Workspace, check_output
from kit.workspace.predictions import titled_predictions, write_probabilities
from kit.workspace.runs import run_keys


def build(workspace: Workspace, source: TableSource, out: Path, seed: int, options: ReadOptions) -> FileResult:
    check_output(workspace, out, *files_on_disk(source), may_replace=workspace / DIALECT_PAIRS)
    rows = build_pairs(read_parallel(source, options), seed)
    write_csv(
        out, ("id", "dialect", "question1", "question2", "label"), ((index, *row) for index, row in enumerate(rows))
    )
    sizes = [{"dialect": dialect, "pairs": count} for dialect, count in Counter(row[0] for row in rows).items()]
    name = next((key.name for key in run_keys(workspace)), None)
    step = ("dialect", "score", out, "--run", name) if name else ("train", "--model", BASELINE)
    notes = [f"Wrote {out}: {len(rows):,} pairs, half of them labelled 1", f"Next: {workspace.command(*step)}"]
    return FileResult(sizes, notes, path=out)


def score(
    workspace: Workspace,
    file: TableSource,
    names: Sequence[str],
    own_models: Sequence[ModelEntry],
    out: Path | None,
    options: ReadOptions,
) -> Result:
    dialects, pairs = read_dialect_pairs(file, options)
    files = {name: out / f"{name.replace(':', '-seed')}.csv" for name in names} if out else {}
    if out:
        check_output(workspace, out, folder=True)
    for path in files.values():
        check_output(workspace, path, *files_on_disk(file))
    members = {name: SavedModels.of_member(workspace, name, own_models) for name in names}
    parts = {dialect: dialects == dialect for dialect in dict.fromkeys(dialects.tolist())}
    parts["all"] = np.ones(len(pairs), bool)
    rows = []
    for name, models in members.items():
        models.check_edits(None, refuse=False)
        predictions, target = models.predict(pairs), models.runs[0].task.target
        if out:
            write_probabilities(files[name], range(len(pairs)), predictions, target=target)
        for title, values in titled_predictions(target.scaled(predictions), target).items():
            for dialect, chosen in parts.items():
                place = {"run": name, **({"by": title} if target.outputs > 1 else {}), "dialect": dialect}
                rows.append(place | _scores(pairs.labels[chosen], values[chosen]))
    about = (
        "F1 is that of label 1, which is predicted from a probability of 0.5, or from the middle grade. "
        "Answering 1 everywhere gets 0.667 on a balanced set. AUC needs no such threshold."
    )
    return Result(rows, [about, f"Next: {workspace.command('report')}"])


def _scores(labels: np.ndarray, likeness: np.ndarray) -> dict[str, object]:
    truth = Truth(Binary(), labels)
    scores = scores_by([F1, ACCURACY, AUC], truth, likeness.clip(0, 1))
    return {"pairs": len(labels), **scores, "f1 of always 1": F1.score(truth, np.ones(len(labels)))}
