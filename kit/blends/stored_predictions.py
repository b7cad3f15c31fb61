"""The stored predictions of any blend or member, by its name."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kit.core.console import in_progress, log
from kit.core.failures import InputError, unknown
from kit.core.metrics import rounded
from kit.data.contradictions import contradicted
from kit.data.tables import columns, read_table
from kit.members.member import SeedRuns, load_member, load_seeds, members_of
from kit.members.scores import HeldOut, decided_by_member, is_known
from kit.workspace.blends import BlendRecord, blend_folder, load_blends, member_faults, remake_advice, unranked_reason
from kit.workspace.codecs import value_columns
from kit.workspace.layout import Workspace
from kit.workspace.predictions import read_probabilities, titled_predictions
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import own_train_ids
from kit.workspace.runs import name_in, run_keys

if TYPE_CHECKING:
    import pandas

PARTS = ("oof", "test")
_ROW = replace(columns.ID, parse=columns.parse_whole_number, expected="the number of a training pair")
_DECIDED = replace(columns.NUMBER, role="prediction", names=("prediction",))


@dataclass(frozen=True)
class StoredPredictions:
    """Reads a name's files when it is first asked about."""

    workspace: Workspace
    prepared: Prepared

    @cached_property
    def blends(self) -> dict[str, BlendRecord]:
        """The records of those that were made on this data."""
        hashes = self.prepared.hashes
        return {name: record for name, record in load_blends(self.workspace).items() if record.hashes in (None, hashes)}

    @cached_property
    def train_ids(self) -> list[str] | list[int]:
        """The training file's own, or else positions from 0."""
        return own_train_ids(self.workspace, self.prepared) or list(range(len(self.prepared.train)))

    @cached_property
    def member_names(self) -> list[str]:
        return list(dict.fromkeys(key.name for key in run_keys(self.workspace)))

    @cached_property
    def seeds(self) -> list[SeedRuns]:
        return load_seeds(self.workspace, self.prepared)

    @cached_property
    def members(self) -> dict[str, HeldOut]:
        """Those that have held-out predictions."""
        held_out = {
            name: HeldOut.of(self.prepared, member.out_of_fold) for name, member in members_of(self.seeds).items()
        }
        return {name: values for name, values in held_out.items() if len(values.rows)}

    @cached_property
    def blend_scores(self) -> dict[str, dict[str, Any]]:
        """Those that each blend claimed. One that is older than the workspace's metric is scored anew."""
        claimed = {name: record.metrics for name, record in self.blends.items() if record.metrics}
        return {
            name: scores if self.prepared.metric.name in scores else self.held_out(name).described(self.prepared)
            for name, scores in claimed.items()
        }

    @cached_property
    def member_scores(self) -> dict[str, dict[str, Any]]:
        return {
            name: held_out.described(self.prepared) for name, held_out in in_progress("scoring", self.members.items())
        }

    def unranked_reason(self, name: str) -> str | None:
        """Why a blend's score does not compare with the others."""
        record = self.blends.get(name)
        return unranked_reason(record, self.prepared.hashes, len(self.prepared.train)) if record else None

    def faults(self, name: str) -> list[str]:
        """A sentence for each of a blend's members that has been replaced or deleted."""
        faults = member_faults(self.workspace, self.blends[name]) if name in self.blends else []
        return [f"The blend {name} is outdated: {fault}." for fault in faults]

    def check_name(self, name: str) -> None:
        if name not in self.blends and name_in(name) not in self.member_names:
            raise unknown("blend or member", name, [*self.blends, *self.member_names])
        if name in self.blends and name in self.member_names:
            seed = run_keys(self.workspace, name)[0].seed
            log.warning(f"{name} names both a blend and a member. This is the blend; {name}:{seed} is the member")

    def held_out(self, name: str) -> HeldOut:
        """Of a blend, or of `NAME[:SEED]`."""
        if name in self.blends:
            held_out = self._blend_held_out(name)
        else:
            held_out = HeldOut.of(self.prepared, load_member(self.workspace, self.prepared, name).out_of_fold)
        if not len(held_out.rows):
            origin = "is no blend of runs on folds" if name in self.blends else "has only --full runs"
            raise InputError(f"{name} has no out-of-fold predictions, since it {origin}")
        return held_out

    def on_test(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The test pairs' probabilities and predictions."""
        target = self.prepared.task.target
        if name in self.blends:
            path = blend_folder(self.workspace, name) / "test.csv"
            probabilities = read_probabilities(path, self.prepared.test_ids, "test pairs", target=target)
            return probabilities, self.blends[name].decision.decide(target, probabilities)
        member = load_member(self.workspace, self.prepared, name)
        return member.test, decided_by_member(self.prepared, member.out_of_fold, member.test)

    def _blend_held_out(self, name: str) -> HeldOut:
        path, count = blend_folder(self.workspace, name) / "oof.csv", len(self.prepared.train)
        target = self.prepared.task.target
        probabilities = np.full((count, target.outputs), np.nan)
        predictions: np.ndarray = np.zeros(count, target.label_type)
        if self.blends[name].metrics:
            table = read_table(path, (_ROW, *value_columns(target), _DECIDED))
            rows = table.parse("id")
            if len(set(rows)) != self.blends[name].rows or max(rows) >= count:
                raise InputError(f"{path} is damaged. {remake_advice(self.workspace, name)}")
            probabilities[rows] = np.column_stack([table.parse(column.role) for column in value_columns(target)])
            predictions[rows] = table.parse(_DECIDED.role)
        return HeldOut(probabilities.reshape(target.shape(count)), predictions)


def probabilities(workspace: Workspace, prepared: Prepared, name: str, part: str) -> "pandas.DataFrame":
    import pandas

    if part not in PARTS:
        raise unknown("part", part, PARTS)
    stored, target = StoredPredictions(workspace, prepared), prepared.task.target
    stored.check_name(name)
    if part == "test":
        values, predictions = stored.on_test(name)
        ids, pairs = prepared.layout.own_ids(prepared.test_ids), prepared.test
        texts = {"id": ids, "question1": pairs.first, "question2": pairs.second}
        return pandas.DataFrame(texts | titled_predictions(values, target) | {"prediction": target.named(predictions)})
    held_out, pairs = stored.held_out(name), prepared.train
    covered = is_known(held_out.probabilities)
    return pandas.DataFrame(
        {
            "id": stored.train_ids,
            "question1": pairs.first,
            "question2": pairs.second,
            "label": target.named(pairs.labels),
            **titled_predictions(rounded(held_out.probabilities), target),
            "prediction": pandas.Series(target.named(held_out.predictions)).where(covered),
            "fold": prepared.folds,
            "contradicted": contradicted(pairs, prepared.task),
        }
    )
