"""Saved runs on new pairs. All are checked before the first one predicts, and each run's weights are read once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kit.core.console import log, progress
from kit.core.failures import InputError
from kit.core.metrics import rounded
from kit.data.folds.assignment import components
from kit.data.pairs import Pairs
from kit.members.fitter import predict_part
from kit.members.loading import check_weights, entry_for, is_edited, load_model, weight_bytes
from kit.members.member import counted_keys, predicting_keys
from kit.members.recipes import stored_text_steps
from kit.models.base.managed import ManagedModel
from kit.models.registry import ModelEntry
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import is_prepared, read_stored
from kit.workspace.runs import Run, RunKey, check_one_recipe, load_run, select_keys

# A model holds its features for this many pairs at a time.
PAIRS_AT_ONCE = 8192
# Larger runs are whole transformers: they need no other file, and are loaded only when their turn comes.
_SMALL_RUN_BYTES = 64 << 20
_LOADED_BYTES = 2 << 30
_PAIRS_TO_TRY_AN_EDIT = 1000


@dataclass
class _Models:
    """The models of one name."""

    runs: list[Run]
    entry: ModelEntry
    checkpoint_folders: Sequence[Path]
    loaded: dict[RunKey, ManagedModel] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.runs[0].key.name

    def model(self, run: Run) -> ManagedModel:
        if run.key not in self.loaded:
            self.loaded[run.key] = load_model(run, self.entry, self.checkpoint_folders)
        return self.loaded[run.key]

    def turns(self) -> list[list[Run]]:
        """The runs, in sets whose weights fit into memory together."""
        size = max(1, _LOADED_BYTES // max(1, *map(weight_bytes, self.runs)))
        return [self.runs[start : start + size] for start in range(0, len(self.runs), size)]

    def predict(self, runs: list[Run], pairs: Pairs) -> list[np.ndarray]:
        return predict_part([self.model(run) for run in runs], pairs, runs[0].task.target)

    def predict_in_parts(
        self, runs: list[Run], pairs: Pairs, parts: list[np.ndarray], advance: Callable[[int], object]
    ) -> np.ndarray:
        """The predictions of each run. Their models are freed afterwards."""
        predictions = np.empty((len(runs), *runs[0].task.target.shape(len(pairs))))
        steps, cut = stored_text_steps(runs[0]), 0
        for rows in parts:
            part = pairs.take(rows.tolist()).map_text(steps)
            predictions[:, rows] = self.predict(runs, part)
            if runs[0] is self.runs[0]:
                cut += self.model(runs[0]).count_cut(part)
            advance(len(rows) * len(runs))
        if cut:
            log.info(f"{cut:,} of {len(pairs):,} pairs are longer than {self.name} reads, and were cut")
        for run in runs:
            self.loaded.pop(run.key, None)
        return predictions

    def check_edits(self, prepared: Prepared | None, *, refuse: bool) -> None:
        if not (run := next((run for run in self.runs if is_edited(run, self.entry)), None)):
            return
        message = f"the code of {self.entry.recorded} has changed since {self.name} was trained"
        if prepared is None or (stored := _stored_test(prepared, run)) is None:
            log.warning(f"{message}, so its predictions may differ from those that were scored")
            return
        pairs = prepared.test.take(range(min(len(stored), _PAIRS_TO_TRY_AN_EDIT)))
        (now,) = self.predict([run], pairs.map_text(stored_text_steps(run)))
        if not (moved := int((np.abs(now - stored[: len(pairs)]) > 1e-4).reshape(len(pairs), -1).any(1).sum())):
            log.warning(f"{message}; it still gives its stored predictions for {len(pairs):,} test pairs")
            return
        message += (
            f", and it now gives other predictions for {moved:,} of {len(pairs):,} test pairs. "
            "Put the old code back, or train it again with --force"
        )
        if refuse:
            raise InputError(f"{message} and make a new blend")
        log.warning(message)


@dataclass(frozen=True)
class SavedModels:
    """The trained models of some runs, ready to predict."""

    _by_name: list[_Models]

    @classmethod
    def open(
        cls,
        workspace: Workspace,
        keys: Sequence[RunKey],
        own_models: Sequence[ModelEntry] = (),
        checkpoint_folders: Sequence[Path] = (),
    ) -> "SavedModels":
        """One refusal names every member that cannot predict."""
        by_name: dict[str, list[Run]] = defaultdict(list)
        for key in keys:
            by_name[key.name].append(load_run(workspace, key))
        opened, faults = [], []
        for runs in by_name.values():
            try:
                check_one_recipe(runs)
                opened.append(_Models(runs, entry_for(runs[0], own_models), checkpoint_folders))
                check_weights(runs)
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError("\n".join(faults))
        # Only loading shows that a run's encoder or embeddings are gone.
        for models in opened:
            for run in models.runs:
                if weight_bytes(run) < _SMALL_RUN_BYTES:
                    models.model(run)
        return cls(opened)

    @classmethod
    def of_member(
        cls,
        workspace: Workspace,
        word: str,
        own_models: Sequence[ModelEntry] = (),
        checkpoint_folders: Sequence[Path] = (),
    ) -> "SavedModels":
        """The runs behind the test predictions of `NAME[:SEED]`. The workspace need hold no prepared data."""
        keys = select_keys(workspace, [word])
        trained = sorted({key.fold for key in keys if key.fold is not None})
        folds = read_stored(workspace).fold_numbers if is_prepared(workspace) else trained
        return cls.open(workspace, predicting_keys(counted_keys(keys, folds)), own_models, checkpoint_folders)

    @property
    def runs(self) -> list[Run]:
        return [run for models in self._by_name for run in models.runs]

    def check_edits(self, prepared: Prepared | None, *, refuse: bool) -> None:
        """Say when a user's model was edited after training. With `refuse`, changed predictions are an error."""
        for models in self._by_name:
            models.check_edits(prepared, refuse=refuse)

    def predict_by_seed(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """The mean of each seed's runs, by `name:seed`."""
        pairs, parts = pairs.without_labels(), _parts(pairs)
        sums: dict[str, np.ndarray] = {}
        counts: dict[str, int] = defaultdict(int)
        with progress("predicting", len(pairs) * len(self.runs)) as bar:
            for models in self._by_name:
                bar.set_description(f"predicting with {models.name}", refresh=False)
                for runs in models.turns():
                    for run, values in zip(runs, models.predict_in_parts(runs, pairs, parts, bar.update), strict=True):
                        seed = str(run.key.seed_key)
                        sums[seed] = sums.get(seed, 0) + values
                        counts[seed] += 1
        return {seed: total / counts[seed] for seed, total in sums.items()}

    def predict(self, pairs: Pairs) -> np.ndarray:
        """The mean of the seeds."""
        return rounded(np.mean(list(self.predict_by_seed(pairs).values()), axis=0))


def _stored_test(prepared: Prepared, run: Run) -> np.ndarray | None:
    """None for a run that has lost its test predictions, or was made beside another test file."""
    if run.record.hashes.get("test") != prepared.hashes["test"]:
        return None
    try:
        return run.test(prepared)
    except InputError:
        return None


def _parts(pairs: Pairs) -> list[np.ndarray]:
    """Pairs that share a question go together, so that it is encoded once."""
    questions, ends = pairs.numbered()
    order = np.argsort(components(len(questions), ends)[ends[:, 0]], kind="stable")
    return [np.sort(order[start : start + PAIRS_AT_ONCE]) for start in range(0, len(pairs), PAIRS_AT_ONCE)]
