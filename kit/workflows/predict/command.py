"""`predict`: reading the new pairs, asking a member or a blend, and writing the predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kit.blends.new_pairs import StoredBlend
from kit.blends.stored import load_blend
from kit.core.failures import InputError
from kit.core.files import real_path, write_bytes
from kit.core.long_results import PairsResult
from kit.core.metrics import scores_by, usual_metrics
from kit.core.task import Task
from kit.data.augmentation.more_pairs import pair_keys
from kit.data.folds.units import truth_of
from kit.data.pairs import Pairs
from kit.data.reading.lookups import Lookup
from kit.data.reading.sample_submission import Keys, read_keys
from kit.data.tables import ReadOptions, TableSource, files_on_disk
from kit.members.member import load_member
from kit.members.saved_models import SavedModels
from kit.members.scores import decided_by_member
from kit.models.registry import MODELS, ModelEntry
from kit.workspace.layout import Workspace, check_output
from kit.workspace.new_pairs import read_pairs_to_predict
from kit.workspace.predictions import titled_predictions, write_probabilities
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import is_prepared, load_prepared

_PREVIEW_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """One of `run` and `blend` is given."""

    run: str | None = None
    blend: str | None = None
    out: Path | None = None
    submission: Path | None = None
    own_models: Sequence[ModelEntry] = ()
    checkpoint_folders: Sequence[Path] = ()
    any_script: bool = False
    lookup: Sequence[Lookup] = ()
    read: ReadOptions

    def check(self, workspace: Workspace, source: TableSource) -> None:
        inputs = [file for table in (source, *(one.source for one in self.lookup)) for file in files_on_disk(table)]
        for path in filter(None, (self.out, self.submission)):
            check_output(workspace, path, workspace.archive, *inputs)
            # Hours of work must not end at a folder that is read-only.
            if not os.access(place := next(filter(Path.exists, real_path(path).parents)), os.W_OK):
                raise InputError(f"the output {path} cannot be written, since {place} is read-only")
        if self.out and self.submission and real_path(self.out) == real_path(self.submission):
            raise InputError(f"--out and --submission both name {self.out}; give two files")
        for folder in self.checkpoint_folders:
            if not folder.is_dir():
                raise InputError(f"--checkpoint {folder} is not a folder")


def predict(workspace: Workspace, source: TableSource, options: PredictOptions) -> PairsResult:
    options.check(workspace, source)
    # A code competition swaps the test file for a hidden one, so the prepared files' sources may well have changed.
    needs_data = options.blend or options.submission or is_prepared(workspace)
    prepared = load_prepared(workspace, check_sources=False) if needs_data else None
    blend = load_blend(workspace, prepared, options.blend) if prepared and options.blend else None
    models = _open_models(workspace, blend, options)
    task = _task_to_read(models, blend, prepared)
    ids, pairs = read_pairs_to_predict(
        source, options.read, prepared, task, any_script=options.any_script, lookup=options.lookup, workspace=workspace
    )
    keys = _copied_cells(source, prepared, options) if prepared and options.submission else ()
    # A blend was fitted to what its members said then, so it cannot use an edited one.
    models.check_edits(prepared, refuse=blend is not None)
    if blend:
        values, decided = blend.predict(pairs.without_labels(), models.predict_by_seed(pairs))
    else:
        values = models.predict(pairs)
        decided = task.target.decide(values)
        if prepared and prepared.metric.fits_decision and models.runs[0].record.hashes == prepared.hashes:
            decided = decided_by_member(
                prepared, load_member(workspace, prepared, str(options.run)).out_of_fold, values
            )
    if prepared and options.submission:
        write_bytes(options.submission, replace(prepared.layout, keys=keys).content(ids, values, decided))
    named = task.target.named(decided)
    if options.out:
        write_probabilities(options.out, ids, values, named, task.target)
    arrays = titled_predictions(values, task.target) | {"prediction": named}
    columns = {"id": ids} | {title: column.tolist() for title, column in arrays.items()}
    result = PairsResult(columns=columns, path=options.out or options.submission)
    if len(pairs.labels):
        metrics = usual_metrics(task.target, *([prepared.metric] if prepared and prepared.metric.can_score else []))
        result.rows = [scores_by(metrics, truth_of(pairs, task, metrics[-1]), values, decided)]
        result.notes = _on_training_pairs(prepared, pairs) if prepared else []
    elif not result.path:
        result.rows = result.first_rows(_PREVIEW_ROWS)
    result.notes += _notes(workspace, prepared, options, ids)
    return result


def _copied_cells(source: TableSource, prepared: Prepared, options: PredictOptions) -> Keys:
    """The file is read as the pairs were: with the workspace's separator and sheet, unless others are given."""
    read = replace(replace(prepared.read_options, encoding=None), **options.read.given())
    return read_keys(source, prepared.layout.copied_titles, read)


def _open_models(workspace: Workspace, blend: StoredBlend | None, options: PredictOptions) -> SavedModels:
    if blend is None:
        return SavedModels.of_member(workspace, str(options.run), options.own_models, options.checkpoint_folders)
    keys = [run.key for seed in blend.seeds for run in seed.predicting_runs]
    try:
        return SavedModels.open(workspace, keys, options.own_models, options.checkpoint_folders)
    except InputError as error:
        raise InputError(
            f"{error}\nThe blend {options.blend} needs it; `blend --exclude` makes one that does not"
        ) from None


def _task_to_read(models: SavedModels, blend: StoredBlend | None, prepared: Prepared | None) -> Task:
    """The runs' own task, with only those feature columns that a stacker or a user's model was given."""
    run = models.runs[0]
    if prepared and run.task.target != prepared.task.target:
        run.check_data(prepared)
    of_own_models = [name for run in models.runs if run.recipe["model"] not in MODELS for name in run.task.features]
    features = dict.fromkeys([*of_own_models, *(blend.record.features if blend else ())])
    return replace(prepared.task if blend and prepared else run.task, features=tuple(features))


def _on_training_pairs(prepared: Prepared, pairs: Pairs) -> list[str]:
    trained = set(pair_keys(prepared.train, ordered=prepared.task.ordered))
    if not (count := sum(key in trained for key in pair_keys(pairs, ordered=prepared.task.ordered))):
        return []
    return [f"{count:,} of these {len(pairs):,} pairs are training pairs, on which a score is too good."]


def _notes(workspace: Workspace, prepared: Prepared | None, options: PredictOptions, ids: list[str]) -> list[str]:
    count = len(ids)
    notes = [f"Wrote {path}: {count:,} pairs" for path in (options.out, options.submission) if path]
    notes = notes or [f"Predicted {count:,} pairs; to_frame() has them all."]
    positive = prepared and prepared.layout.codec.positive
    if positive not in (None, "1") and (options.out or not options.submission):
        notes.append(f'The probability is that of the label "{positive}", and the prediction 1 stands for it.')
    if prepared and not workspace.archive:
        is_the_test_file = options.submission and ids == prepared.layout.own_ids(prepared.test_ids)
        step = (
            ("leaderboard", "check", options.submission)
            if is_the_test_file
            else ("errors", options.blend or options.run)
        )
        notes.append(f"Next: {workspace.command(*step)}")
    return notes
