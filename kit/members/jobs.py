"""Some runs of one recipe as a job for a worker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.recipes import ModelRequest
from kit.training.pool import Job
from kit.training.runtime import Runtime
from kit.workspace.prepared import load_prepared
from kit.workspace.runs import RunKey

_prepared_once = cache(load_prepared)


def _train(request: ModelRequest, options: TrainOptions, runtime: Runtime) -> list[RunKey]:
    return FoldLoop(_prepared_once(runtime.workspace), request, options, runtime).train()


def training_job(keys: Sequence[RunKey], request: ModelRequest, options: TrainOptions, runtime: Runtime) -> Job:
    """`keys` are folds of one seed. The job's result is those of them that it trained."""
    folds = [key.fold for key in keys if key.fold is not None]
    options = replace(options, name=keys[0].name, seeds=[keys[0].seed], folds=folds)
    return Job(", ".join(map(str, keys)), partial(_train, request, options, runtime))
