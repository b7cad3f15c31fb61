"""A blend's files and record, and whether its members are still the ones that it was made from."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.failures import InputError
from kit.core.files import hash_values, read_json, staged, write_bytes, write_json
from kit.core.metrics import Decision, Metric, known_metric
from kit.core.metrics.own import OwnMetric
from kit.core.task import Target
from kit.workspace.layout import DamagedRecord, Workspace, check_name, is_name
from kit.workspace.predictions import write_probabilities
from kit.workspace.records import Record, load_record
from kit.workspace.runs import RunKey, RunRecord, SeedKey, load_run, name_in, run_keys

_STACKERS = ("stack", "graph")
_FITTED = "fitted.json"
_AWAITS_SUBMISSION = ".awaits-submission"


@dataclass(frozen=True, kw_only=True)
class BlendRecord(Record):
    """`blend.json`. A blend of finished files has no `hashes`, and one of release 0.1 no `runs`."""

    name: str = ""
    sha256: str = ""
    method: str
    # Each as `name:seed`, or the names of finished files.
    members: list[str]
    # The cross-validated scores of what made the submission, of text alone, and of each method that was tried.
    metrics: dict[str, Any]
    text_only_metrics: dict[str, Any] = field(default_factory=dict)
    compared: dict[str, dict[str, Any]] = field(default_factory=dict)
    rows: int = 0
    metric: str | None = None
    split: str | None = None
    hashes: dict[str, str] | None = None
    weights: dict[str, float] = field(default_factory=dict)
    # By name: the part of the blend's predictions that is due to it. They sum to 1. Earlier stacks have none.
    shares: dict[str, float] = field(default_factory=dict)
    threshold: float = 0.5
    cut_points: list[float] | None = None
    grades: list[float] | None = None
    positive_rate: float | None = None
    # Whether the pair graph made the submission. A graph blend predicts from text where the graph would mislead.
    graph_used: bool = False
    # The members that a stacker read though they were trained on corrected labels.
    stacked_corrections: list[str] | None = None
    # The added members that were used only because the user named them.
    untrusted: list[str] = field(default_factory=list)
    optimistic: list[str] = field(default_factory=list)
    # The chain of text steps under which two questions count as one.
    text_steps: str = "words"
    # Fingerprints of the user's feature columns, and of each member's runs.
    features: dict[str, str] = field(default_factory=dict)
    runs: dict[str, dict[str, str]] | None = None
    fitted_sha256: str | None = None

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        shares = {} if raw["method"] in _STACKERS else by_name(dict(raw.get("weights", {})))
        steps = "tokens" if "runs" in raw else "folded"
        return {"shares": shares, "graph_used": raw["method"] == "graph", "text_steps": steps} | raw

    @property
    def scored_by(self) -> Metric | None:
        return known_metric(self.metric) or OwnMetric(self.metric, None) if self.metric else None

    @property
    def decision(self) -> Decision:
        return Decision.of(vars(self))

    @property
    def score(self) -> float | None:
        return self.metrics.get(self.metric or "")

    @property
    def is_stacked(self) -> bool:
        return self.method in _STACKERS

    @property
    def needed(self) -> list[str]:
        """The members without which the blend cannot predict."""
        weights = self.weights or dict.fromkeys(self.members, 1.0)
        keys = {member: member if member in weights else name_in(member) for member in self.members}
        return [member for member, key in keys.items() if weights.get(key) or (self.is_stacked and key in weights)]


def by_name(weights: Mapping[str, float]) -> dict[str, float]:
    """Weights of names or of `name:seed`, summed for each name."""
    sums: dict[str, float] = defaultdict(float)
    for key, weight in weights.items():
        sums[name_in(key)] += weight
    return dict(sums)


def blend_folder(workspace: Workspace, name: str) -> Path:
    return workspace / "blends" / check_name(name)


def _is_taken(workspace: Workspace, name: str) -> bool:
    folder = blend_folder(workspace, name)
    return workspace.submission(name).exists() or (
        (folder / "blend.json").exists() and not (folder / _AWAITS_SUBMISSION).exists()
    )


def check_free(workspace: Workspace, name: str | None, *, force: bool) -> None:
    if name is not None and _is_taken(workspace, name) and not force:
        raise InputError(
            f"a blend or submission named {name} exists; choose another --name, or replace it with --force"
        )


def fresh_name(workspace: Workspace, method: str) -> str:
    return next(name for name in (f"{method}-{number}" for number in count(1)) if not _is_taken(workspace, name))


@dataclass(frozen=True)
class BlendFiles:
    """`out_of_fold` holds rows, probabilities and predictions, and `test` ids and probabilities."""

    record: BlendRecord
    submission: bytes
    test: tuple[Sequence[str], np.ndarray]
    out_of_fold: tuple[Sequence[object], np.ndarray, np.ndarray]
    fitted: dict[str, Any] | None
    target: Target


def write_blend(workspace: Workspace, name: str, files: BlendFiles) -> BlendRecord:
    """The submission comes last. A failure before it leaves a new name free for the same command."""
    record = replace(files.record, name=name, sha256=hashlib.sha256(files.submission).hexdigest())
    with staged(workspace.submission(name)) as submission, staged(blend_folder(workspace, name)) as draft:
        write_bytes(submission, files.submission)
        write_probabilities(draft / "oof.csv", *files.out_of_fold, target=files.target)
        write_probabilities(draft / "test.csv", *files.test, target=files.target)
        if files.fitted:
            write_json(draft / _FITTED, files.fitted)
            record = replace(record, fitted_sha256=hash_values(files.fitted))
        write_json(draft / "blend.json", record.to_json())
        (draft / _AWAITS_SUBMISSION).touch()
    (blend_folder(workspace, name) / _AWAITS_SUBMISSION).unlink()
    return record


def blend_names(workspace: Workspace) -> list[str]:
    return sorted(filter(is_name, (path.parent.name for path in (workspace / "blends").glob("*/blend.json"))))


def remake_advice(workspace: Workspace, name: str) -> str:
    return f"Make it again with `{workspace.command('blend', '--name', name, '--force')}`"


def read_blend(workspace: Workspace, name: str) -> BlendRecord:
    record = load_record(blend_folder(workspace, name) / "blend.json", BlendRecord, remake_advice(workspace, name))
    if record.stacked_corrections is None and record.is_stacked and record.runs:  # Earlier releases did not say.
        corrected = [member for member in record.members if has_corrections(workspace, member)]
        return replace(record, stacked_corrections=corrected)
    return record


def load_blends(workspace: Workspace) -> dict[str, BlendRecord]:
    return {name: read_blend(workspace, name) for name in blend_names(workspace)}


def read_fitted(workspace: Workspace, name: str, record: BlendRecord) -> dict[str, Any]:
    """The hash is checked first, since LightGBM ends the process on trees that are damaged."""
    path = blend_folder(workspace, name) / _FITTED
    try:
        fitted = read_json(path)
    except (OSError, ValueError):
        fitted = None
    if hash_values(fitted) != record.fitted_sha256:
        raise DamagedRecord(f"{path} is missing or damaged. {remake_advice(workspace, name)}")
    return fitted


def run_fingerprint(workspace: Workspace, key: RunKey) -> str:
    """Stands for a run's predictions. It is the same after line ends or the order of rows have changed."""
    files = (key.folder(workspace) / name for name in ("oof.csv", "test.csv"))
    lines = (line for file in files if file.is_file() for line in sorted(file.read_bytes().split()))
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16]


def seed_keys(member: str, parts: Iterable[str]) -> list[RunKey]:
    """The runs of `name:seed` that lie in these folders, such as fold0 and full."""
    seed = SeedKey.parse(member)
    return [seed.run(None if part == "full" else int(part.removeprefix("fold"))) for part in parts]


def present_keys(workspace: Workspace, member: str) -> list[RunKey]:
    seed = SeedKey.parse(member)
    return [key for key in run_keys(workspace, seed.name) if key.seed == seed.seed]


def _sound_records(workspace: Workspace, member: str) -> Iterator[RunRecord]:
    """A damaged run is passed over here, and reported by the commands that need it."""
    for key in present_keys(workspace, member):
        with suppress(InputError):
            yield load_run(workspace, key).record


def has_corrections(workspace: Workspace, member: str) -> bool:
    """Whether `--extra` changed any of the labels that `name:seed` was trained on."""
    return any(record.added_pairs.get("corrected") for record in _sound_records(workspace, member))


def _fate(workspace: Workspace, record: BlendRecord, member: str) -> str | None:
    present = present_keys(workspace, member)
    if not present:
        return "was deleted"
    if record.runs is None:
        # Release 0.1 recorded neither a blend's runs nor a run's macro F1, so a run that has one came later.
        return "was replaced" if any("macro_f1" in run.metrics for run in _sound_records(workspace, member)) else None
    fingerprints = record.runs[member]
    keys = seed_keys(member, fingerprints)
    if any(run_fingerprint(workspace, key) != fingerprints[key.part] for key in keys if key in present):
        return "was replaced"
    gone = [key.part for key in keys if key not in present]
    return f"was deleted in part ({', '.join(gone)})" if gone else None


def member_faults(workspace: Workspace, record: BlendRecord, members: Iterable[str] | None = None) -> list[str]:
    """Which of a blend's members, or of these, were deleted or replaced. A blend of finished files has none."""
    if record.hashes is None:
        return []
    fates = {member: _fate(workspace, record, member) for member in members or record.members}
    return [f"its member {member} {fate}" for member, fate in fates.items() if fate]


def unranked_reason(record: BlendRecord, hashes: Mapping[str, str], training_rows: int) -> str | None:
    """Why the blend's score may not be ranked with plain cross-validated scores on this data, or None if it may."""
    if not record.metrics:
        return "no cross-validated score"
    if record.hashes != hashes:
        return "scored on other data or folds"
    if record.rows != training_rows:
        return f"scored on {record.rows:,} of {training_rows:,} pairs"
    if record.positive_rate:
        return f"scored at a positive rate of {record.positive_rate:.3f}"
    if record.untrusted:
        return f"the score of {record.untrusted[0]} does not hold on the test pairs"
    if record.stacked_corrections:
        return "a stack over corrected labels, which flatter its score"
    return None
