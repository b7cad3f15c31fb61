"""`auto`'s one submission, which is there from the first blend on and is only ever replaced by a better one."""

import time
from dataclasses import dataclass, replace
from functools import partial
from math import inf

from threadpoolctl import threadpool_limits

from kit.core.console import log
from kit.core.results import BlendResult
from kit.members.runner import Runner
from kit.training.pool import Job, Worker
from kit.workflows.auto import jobs
from kit.workflows.blend.command import blend
from kit.workflows.blend.options import BlendOptions
from kit.workspace.blends import blend_folder, read_blend
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared

# The last blend has more members than the one that was timed.
_GROWTH, _SECONDS_TO_START = 1.3, 1.5
# Blends on the way take at most this share of one worker's time.
_SHARE_OF_THE_TIME = 0.1
# This file lies in the blend's folder until `auto` ends.
_PROVISIONAL = "provisional"


def blend_options(workspace: Workspace, name: str | None, *, text_only: bool) -> BlendOptions:
    """A name that is taken is refused, unless a killed `auto` left it: the same command must be able to go on."""
    is_resumed = name is not None and (blend_folder(workspace, name) / _PROVISIONAL).exists()
    options = BlendOptions(text_only=text_only, name=name, stem="auto", force=is_resumed)
    options.check(workspace)
    return options


@dataclass
class Submission:
    """`blend_seconds` is an estimate, until a blend has been timed."""

    workspace: Workspace
    prepared: Prepared
    options: BlendOptions
    blend_seconds: float
    best: BlendResult | None = None
    # Whether runs have finished since the latest blend began.
    is_outdated: bool = True
    _is_the_latest: bool = True
    _next_at: float = -inf

    def __post_init__(self) -> None:
        if self.options.force and (name := self.options.name):
            earlier, path = read_blend(self.workspace, name), self.workspace.submission(name)
            if not (self.options.text_only and earlier.graph_used):
                kept = f"Kept {path}."
                self.best = BlendResult(
                    notes=[kept, f"Next: {self.workspace.command('leaderboard')}"],
                    written=kept,
                    path=path,
                    name=name,
                    method=earlier.method,
                    members=earlier.members,
                    metrics=earlier.metrics,
                )

    @property
    def seconds_to_keep(self) -> float:
        return _SECONDS_TO_START + _GROWTH * self.blend_seconds

    def is_due(self, training_ends: float) -> bool:
        now = time.monotonic()
        return self.is_outdated and self._next_at <= now < training_ends - self.blend_seconds

    def _arguments(self) -> tuple[BlendOptions, float | None]:
        if not self.best:
            return self.options, None
        return replace(self.options, name=self.best.name, force=True), self.best.metrics.get(self.prepared.metric.name)

    def renew(self, runner: Runner, worker: Worker, under_way: list[str]) -> None:
        """Seeds that are `under_way` are left out, so that the blend's notes do not ask anyone to complete them."""
        self.is_outdated, self._next_at = False, inf
        options, to_beat = self._arguments()
        work = partial(jobs.blend_runs, self.workspace, replace(options, exclude=under_way), to_beat)
        runner.start(worker, Job("blend", work), partial(self._renewed, time.monotonic()))

    def _renewed(self, started: float, job: Job) -> None:
        if job.error:  # The last blend tries again, and raises what it meets.
            self.is_outdated = True
            log.warning(f"a blend failed, and training goes on: {jobs.in_brief(job.error)}")
            return
        self.blend_seconds = time.monotonic() - started
        self._next_at = started + self.blend_seconds / _SHARE_OF_THE_TIME
        if job.result:
            (blend_folder(self.workspace, job.result.name) / _PROVISIONAL).touch()
            log.info(job.result.written)
        self._keep(job.result)

    def _keep(self, better: BlendResult | None) -> None:
        self.best, self._is_the_latest = better or self.best, better is not None

    def finish(self, end: float, threads: int) -> BlendResult:
        """The last blend, which should be done by `end`."""
        notes = []
        if self.is_outdated or not self.best:
            options, to_beat = self._arguments()
            if end - time.monotonic() < self.blend_seconds and "graph" in options.methods(self.prepared):
                options = replace(options, among=("mean", "stack"))
                notes.append("Time was short, so the last blend did not try the graph; `python -m kit.blend` does.")
            # Idle threads spin, and so slow the others down when another program needs a core.
            with threadpool_limits(threads):
                self._keep(blend(self.workspace, self.prepared, options, to_beat))
        if not self._is_the_latest:
            notes.append("A blend with the later members scored worse, so this earlier one stays.")
        assert self.best
        (blend_folder(self.workspace, self.best.name) / _PROVISIONAL).unlink(missing_ok=True)
        self.best.add_notes(notes)
        return self.best
