"""`predict`: reading the new pairs, asking a name or a blend, and writing the answers."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kit.blends.stored import load_blend
from kit.core.failures import InputError
from kit.core.files import real_path, write_bytes
from kit.core.long_results import PairsResult
from kit.core.metrics import all_scores, decide
from kit.data.pairs import Pairs
from kit.data.tables import ReadOptions, TableSource, files_on_disk
from kit.members.saved_models import SavedModels
from kit.models.registry import ModelEntry
from kit.workspace.layout import Workspace, check_output
from kit.workspace.new_pairs import read_pairs_to_predict
from kit.workspace.predictions import write_probabilities
from kit.workspace.prepared import Prepared, is_prepared, load_prepared

# From pairs to their probabilities and predictions.
Answering = Callable[[Pairs], tuple[np.ndarray, np.ndarray]]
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
    read: ReadOptions

    def check(self, workspace: Workspace, source: TableSource) -> None:
        for path in filter(None, (self.out, self.submission)):
            check_output(workspace, path, workspace.archive, *files_on_disk(source))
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
    ids, pairs = read_pairs_to_predict(source, options.read, prepared, any_script=options.any_script)
    if prepared and options.blend:
        answer = _open_blend(workspace, prepared, options.blend, options)
    else:
        answer = _open_name(workspace, prepared, str(options.run), options)
    probabilities, predictions = answer(pairs)
    if prepared and options.submission:
        write_bytes(options.submission, prepared.layout.content(ids, probabilities, predictions))
    if options.out:
        write_probabilities(options.out, ids, probabilities, predictions)
    columns = {"id": ids, "probability": probabilities.tolist(), "prediction": predictions.tolist()}
    result = PairsResult(columns=columns, path=options.out or options.submission)
    if len(pairs.labels):
        result.rows = [all_scores(pairs.labels, probabilities, predictions)]
    elif not result.path:
        result.rows = result.first_rows(_PREVIEW_ROWS)
    result.notes = _notes(workspace, prepared, options, ids)
    return result


def _open_name(workspace: Workspace, prepared: Prepared | None, name: str, options: PredictOptions) -> Answering:
    members = SavedModels.of_member(workspace, name, options.own_models, options.checkpoint_folders)
    members.check_edits(prepared, refuse=False)

    def answer(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        probabilities = members.predict(pairs)
        return probabilities, decide(probabilities)

    return answer


def _open_blend(workspace: Workspace, prepared: Prepared, name: str, options: PredictOptions) -> Answering:
    blend = load_blend(workspace, prepared, name)
    keys = [key for seed in blend.needed for key in blend.predicting_keys[seed]]
    try:
        members = SavedModels.open(workspace, keys, options.own_models, options.checkpoint_folders)
    except InputError as error:
        raise InputError(f"{error}\nThe blend {name} needs it; `blend --exclude` makes one that does not") from None
    # A blend's weights were fitted to what its members said then.
    members.check_edits(prepared, refuse=True)

    def answer(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        return blend.predict(pairs.without_labels(), members.predict_by_seed(pairs))

    return answer


def _notes(workspace: Workspace, prepared: Prepared | None, options: PredictOptions, ids: list[str]) -> list[str]:
    count = len(ids)
    notes = [f"Wrote {path}: {count:,} pairs" for path in (options.out, options.submission) if path]
    notes = notes or [f"Predicted {count:,} pairs; to_frame() has them all."]
    positive = prepared.layout.labels[1] if prepared else "1"
    if positive != "1" and (options.out or not options.submission):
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
