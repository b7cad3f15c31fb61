"""The members that `auto` has begun, what they still lack, and why others are left out."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace

from kit.core.console import format_cell, log
from kit.core.failures import OutOfMemory
from kit.members.member import SeedRuns, seeds_of
from kit.members.scores import held_out_scores
from kit.workflows.auto.jobs import in_brief
from kit.workflows.auto.plan import Candidate
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey, SeedKey, load_run, run_keys

# A further seed is averaged with the first, so it must get most of the time that the first took.
_SHARE_OF_A_FIRST_SEED = 0.7
_SPARE_MEGABYTES, _SMALL_MODEL_MEGABYTES = 300, 70
# A checkpoint holds the weights and Adam's two moments.
_CHECKPOINT_SIZE = 3


@dataclass
class Roster:
    workspace: Workspace
    prepared: Prepared
    keeps_weights: bool
    begun: dict[SeedKey, Candidate] = field(default_factory=dict)
    # Why a member or an encoder is not in the blend.
    reasons: dict[str, str] = field(default_factory=dict)
    _failed: set[str] = field(default_factory=set)
    # What each finished run took, by name.
    _seconds: defaultdict[str, dict[RunKey, float]] = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self) -> None:
        self.refresh()

    def refresh(self) -> None:
        """Take note of the runs that have finished."""
        for key in run_keys(self.workspace):
            if key not in self._seconds[key.name]:
                self._seconds[key.name][key] = load_run(self.workspace, key).record.total_seconds

    def missing(self, candidate: Candidate) -> list[int]:
        done = {key.fold for key in self._seconds[candidate.name] if key.seed == candidate.seed}
        return [fold for fold in self.prepared.fold_numbers if fold not in done]

    def under_way(self) -> list[str]:
        """The seeds that have some of their folds."""
        folds = len(self.prepared.fold_numbers)
        return [str(key) for key, candidate in self.begun.items() if 0 < len(self.missing(candidate)) < folds]

    def has_failed(self, candidate: Candidate) -> bool:
        return candidate.name in self._failed

    def runs(self, candidate: Candidate) -> SeedRuns:
        done = set(self.prepared.fold_numbers) - set(self.missing(candidate))
        return seeds_of(self.workspace, self.prepared, [candidate.key.run(fold) for fold in sorted(done)])[0]

    def fold_seconds(self, candidate: Candidate) -> float | None:
        """Of the name's quickest run so far. Its first ones also hold the work that all share."""
        return min(self._seconds[candidate.name].values(), default=None)

    def seconds_to_read(self, candidate: Candidate) -> float:
        """What its encoder still needs for the texts. They stay cached once a member on that encoder has a run."""
        is_cached = (self.workspace / "cache").exists() and any(
            other.reads == candidate.reads and self.fold_seconds(other) is not None
            for other in (candidate, *self.begun.values())
        )
        return candidate.uncached_seconds if is_cached else candidate.pass_seconds

    def least_seconds(self, candidate: Candidate) -> float:
        fold = max(candidate.least_seconds, _SHARE_OF_A_FIRST_SEED * (self.fold_seconds(candidate) or 0))
        return self.seconds_to_read(candidate) + len(self.missing(candidate)) * fold

    def admits(self, candidate: Candidate, seconds: float, workers: int) -> bool:
        """Whether it can be begun with so many seconds of these workers together. If not, the reason is noted."""
        folds = len(self.missing(candidate))
        weights = (
            candidate.encoder.megabytes if candidate.encoder and candidate.is_fine_tuned else _SMALL_MODEL_MEGABYTES
        )
        size = _SPARE_MEGABYTES + weights * (folds * self.keeps_weights + _CHECKPOINT_SIZE * min(folds, workers))
        title = f"{candidate.name}'s next seed" if candidate.seed else candidate.name
        if (needed := self.least_seconds(candidate)) > seconds:
            # There is always a further seed that there is no time for.
            reason = "" if candidate.seed else f"it needs {needed:.0f} s of work or more, and {seconds:.0f} s were free"
        elif size > (free := shutil.disk_usage(self.workspace / ".").free // 10**6):
            reason = f"it needs {size:,} MB of disk, and {free:,} MB were free"
        else:
            self.reasons.pop(title, None)
            return True
        if reason and candidate.name not in self.reasons:
            self.reasons.setdefault(title, f"was passed over: {reason}")
        return False

    def fail(self, candidate: Candidate, error: Exception) -> None:
        """One that lacks memory even alone tries again with smaller batches, which are another recipe."""
        if self.has_failed(candidate):
            return  # Another of its workers has met the same error.
        self._failed.add(candidate.name)
        self.reasons[str(candidate)] = f"failed: {in_brief(error)}"
        if isinstance(error, OutOfMemory) and candidate.is_network and not candidate.has_small_batches:
            smaller = replace(candidate, name=f"{candidate.name}-small-batches", has_small_batches=True)
            log.warning(f"{candidate} lacked memory, and tries again as {smaller.name}")
            self.begun[smaller.key] = smaller

    def describe(self, candidate: Candidate) -> str:
        """The log's line for a finished member."""
        seed, metric = self.runs(candidate), self.prepared.metric.name
        records = [run.record for run in seed.runs.values()]
        score = format_cell(held_out_scores(self.prepared, seed.out_of_fold)[metric])
        hurried = ", hurried by the clock" if any(record.clock for record in records) else ""
        return f"{candidate}: {metric} {score}, {sum(record.total_seconds for record in records):.0f} s{hurried}"

    def notes(self) -> list[str]:
        self.refresh()
        stopped = {
            str(candidate): f"was stopped by the budget with {len(missing)} fold(s) left"
            for candidate in self.begun.values()
            if (missing := self.missing(candidate)) and not self.has_failed(candidate)
        }
        return [f"{name} {reason}." for name, reason in (stopped | self.reasons).items()]
