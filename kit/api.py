"""The kit's public functions. Each command calls the one of its name, and prints what it returns.

Wrong input raises `InputError`, a time limit `TimeLimitReached`, and any other explained failure their base `KitError`.
Imports are made inside the functions, so that `--help` and `leaderboard` start at once.
"""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from kit.data.tables import ReadOptions
from kit.errors import InputError, KitError, TimeLimitReached
from kit.results import BlendResult, FileResult, ReportResult, Result
from kit.settings import parse_duration
from kit.workspace.layout import Workspace as _Workspace

__all__ = [
    "BlendResult",
    "FileResult",
    "InputError",
    "KitError",
    "ReadOptions",
    "ReportResult",
    "Result",
    "TimeLimitReached",
    "add",
    "auto",
    "blend",
    "bundle",
    "dialect",
    "leaderboard",
    "models",
    "predict",
    "prepare",
    "pretrain",
    "report",
    "runs",
    "train",
    "tune",
]

Place = str | os.PathLike[str]
Places = Place | Sequence[Place]
Numbers = int | Sequence[int]
Names = str | Sequence[str]
_GUESS = ReadOptions()


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place).expanduser()


def _paths(places: Places) -> list[Path]:
    return [Path(place).expanduser() for place in ([places] if isinstance(places, str | os.PathLike) else places)]


def _numbers(numbers: Numbers) -> list[int]:
    return [numbers] if isinstance(numbers, int) else [int(number) for number in numbers]


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _deadline(duration: str | float | None) -> float | None:
    return None if duration is None else time.monotonic() + parse_duration(duration)


def _with_earlier_work(workspace: Place, from_: Places) -> _Workspace:
    opened = _Workspace.at(workspace)
    if earlier := _paths(from_):
        from kit.workflows.opening import adopt

        adopt(opened, earlier)
    return opened


def prepare(
    data: Place | None = None,
    *,
    train: Place | None = None,
    test: Place | None = None,
    sample_submission: Place | None = None,
    download: bool = False,
    sample: bool = False,
    folds: int | None = None,
    split: str | None = None,
    assignment: Place | None = None,
    metric: str | None = None,
    seed: int | None = None,
    force: bool = False,
    read: ReadOptions = _GUESS,
    from_: Places = (),
    workspace: Place = ".",
) -> Result:
    """Check and describe the data, and fix the folds and the metric. What is left as None stays as it is."""
    from kit.workflows import opening, preparing

    opened = _Workspace.at(workspace)
    earlier = [source.assignment for source in opening.earlier_workspaces(opened, _paths(from_))]
    given = _path(assignment) or next(filter(Path.exists, earlier), None)
    named = (_path(train), _path(test), _path(sample_submission))
    files = preparing.choose_files(opened, _path(data), *named, download=download, sample=sample)
    choices = preparing.Choices(
        folds=folds, split=split, assignment=given, metric=metric, seed=seed, force=force, options=read
    )
    description = preparing.prepare(opened, files, choices)
    opening.adopt(opened, _paths(from_))
    return description


def models(model: str | None = None) -> Result:
    """The registered models, or one model's settings in each preset."""
    from kit.workflows import catalogue

    return catalogue.list_settings(model) if model else catalogue.list_models()


def train(
    model: str | None = None,
    *,
    fold: Numbers = (),
    full: bool = False,
    seed: Numbers = 0,
    preset: str = "default",
    config: Place | None = None,
    settings: Mapping[str, object] | None = None,
    precision: str = "auto",
    name: str | None = None,
    weights: bool = True,
    force: bool = False,
    time_limit: str | float | None = None,
    data: Place | None = None,
    from_: Places = (),
    workspace: Place = ".",
) -> Result:
    """Train a model on each fold and seed. Finished runs are skipped, and interrupted ones go on."""
    deadline = _deadline(time_limit)
    from kit.training import team
    from kit.workflows import fold_loop, opening, recipes, training

    opened, request = _Workspace.at(workspace), recipes.make_request(model, preset, _path(config), settings or {})
    request.settings()
    order = fold_loop.Order(
        name=name,
        folds=_numbers(fold),
        seeds=_numbers(seed),
        full=full,
        precision=precision,
        weights=weights,
        force=force,
        deadline=deadline,
    )
    prepared = team.leader_does(lambda: opening.open_prepared(opened, _path(data), _paths(from_)))
    return training.train(fold_loop.FoldLoop(opened, prepared, request, order))


def add(
    name: str,
    *,
    oof: Place,
    test: Place,
    seed: int = 0,
    assignment: Place | None = None,
    force: bool = False,
    read: ReadOptions = _GUESS,
    workspace: Place = ".",
) -> Result:
    """Check a teammate's `id,probability` files, and store them as runs marked external."""
    from kit.workflows import adding, fold_loop
    from kit.workspace.prepared import load_prepared

    opened, order = _Workspace.at(workspace), fold_loop.Order(name=name, seeds=[seed], force=force)
    return adding.add(opened, load_prepared(opened), order, Path(oof), Path(test), _path(assignment), read)


def runs(*names: str, from_: Places = (), workspace: Place = ".") -> Result:
    """List the runs. With two names, also their paired difference."""
    from kit.workflows.listing import list_runs
    from kit.workspace.prepared import load_prepared

    opened = _with_earlier_work(workspace, from_)
    return list_runs(opened, load_prepared(opened), names)


def blend(
    runs: Names = (),
    *,
    method: str = "auto",
    top: int | None = None,
    text_only: bool = False,
    files: Places = (),
    name: str | None = None,
    force: bool = False,
    read: ReadOptions = _GUESS,
    from_: Places = (),
    workspace: Place = ".",
) -> BlendResult:
    """Write a submission from the runs, or from a vote over finished submission `files`."""
    from kit.workflows import blending
    from kit.workspace.prepared import load_prepared

    order = blending.BlendOrder(runs=_names(runs), method=method, top=top, text_only=text_only, name=name, force=force)
    opened = _with_earlier_work(workspace, from_)
    if submissions := _paths(files):
        return blending.vote_over_files(opened, submissions, order, read)
    return blending.blend(opened, load_prepared(opened), order)


def predict(
    run: str,
    file: Place,
    *,
    out: Place,
    model: str | None = None,
    read: ReadOptions = _GUESS,
    from_: Places = (),
    workspace: Place = ".",
) -> FileResult:
    """Write `id,probability,prediction` for new pairs, and score them if they have labels."""
    from kit.workflows import predicting

    return predicting.predict(_with_earlier_work(workspace, from_), run, Path(file), Path(out), model, read)


def pretrain(
    kind: str,
    *,
    corpus: Places = (),
    name: str | None = None,
    preset: str = "default",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    data: Place | None = None,
    workspace: Place = ".",
) -> FileResult:
    """Train word2vec, sent2vec or elmo embeddings on a corpus, plus the competition's questions if there are any."""
    from kit.workflows import pretraining

    return pretraining.pretrain(
        _Workspace.at(workspace), kind, _paths(corpus), name, preset, settings or {}, seed, _path(data)
    )


def dialect(
    action: str,
    file: Place | None = None,
    *,
    run: Names = (),
    out: Place | None = None,
    seed: int = 0,
    model: str | None = None,
    read: ReadOptions = _GUESS,
    workspace: Place = ".",
) -> Result:
    """`build` makes a pair set from the parallel corpus `file`; `score` scores runs on such a set."""
    from kit.workflows import dialects

    opened = _Workspace.at(workspace)
    if action == "build" and file is not None:
        return dialects.build(Path(file), _path(out) or opened / dialects.PAIRS, seed, read)
    if action == "score" and run:
        return dialects.score(opened, _path(file) or opened / dialects.PAIRS, _names(run), model, _path(out), read)
    raise InputError("use `dialect build SOURCE`, or `dialect score --run NAME`")


def tune(
    model: str,
    *,
    trials: int | None = None,
    budget: str | float | None = None,
    fold: Numbers = (0, 1),
    settings: Mapping[str, object] | None = None,
    precision: str = "auto",
    name: str | None = None,
    data: Place | None = None,
    from_: Places = (),
    workspace: Place = ".",
) -> FileResult:
    """Search the model's settings until the study has `trials` trials (20 without a budget) or the budget is spent."""
    deadline = _deadline(budget)
    from kit.workflows import opening, recipes, tuning

    if trials is not None and trials < 1:
        raise InputError(f"--trials is {trials}; expected a number from 1")
    opened, request = _Workspace.at(workspace), recipes.make_request(model, "default", None, settings or {})
    name = request.default_name() if name is None else name
    prepared = opening.open_prepared(opened, _path(data), _paths(from_))
    study = tuning.Study(opened, prepared, request, name, list(dict.fromkeys(_numbers(fold))), precision)
    study.search(trials or (None if deadline else 20), deadline)
    return study.result()


def auto(
    budget: str | float = "15m",
    *,
    text_only: bool = False,
    name: str | None = None,
    weights: bool = True,
    data: Place | None = None,
    from_: Places = (),
    workspace: Place = ".",
) -> BlendResult:
    """Choose, train and blend within the budget, reusing finished runs."""
    end = time.monotonic() + parse_duration(budget)
    from kit.workflows import automatic, blending, opening

    opened, order = _Workspace.at(workspace), blending.BlendOrder(text_only=text_only, name=name)
    order.check(opened)
    return automatic.auto(
        opened, opening.open_prepared(opened, _path(data), _paths(from_)), end, order, weights=weights
    )


def leaderboard(
    action: str = "show",
    target: Place | None = None,
    *,
    public: float | str | None = None,
    private: float | str | None = None,
    note: str | None = None,
    competition: str | None = None,
    force: bool = False,
    read: ReadOptions = _GUESS,
    from_: Places = (),
    workspace: Place = ".",
) -> Result:
    """`show` the ledger, `record` or `submit` the submission named `target`, `check` that file, or `sync` scores."""
    from kit.workflows import standings, submitting

    opened = _with_earlier_work(workspace, from_)
    if action != "record" and (public, private) != (None, None):
        raise InputError("--public and --private belong to `leaderboard record NAME`")
    match action, target is not None:
        case "show", False:
            return standings.show(opened)
        case "sync", False:
            return submitting.sync(opened, competition)
        case "record", True:
            return submitting.record(opened, str(target), {"public": public, "private": private}, note, force)
        case "check", True:
            return submitting.check(opened, Path(str(target)), read)
        case "submit", True:
            return submitting.submit(opened, str(target), competition, note or "", force)
    raise InputError("use `leaderboard`, or add one of: record NAME, check FILE, submit NAME, sync")


def report(out: Place | None = None, *, from_: Places = (), workspace: Place = ".") -> ReportResult:
    """Write one self-contained HTML page. As a notebook cell's result, it shows inline."""
    from kit.workflows import reporting

    opened = _with_earlier_work(workspace, from_)
    return reporting.report(opened, _path(out) or opened / "report.html")


def bundle(
    out: Place | None = None,
    *,
    checkpoint: Names = (),
    python: Names = ("3.11", "3.12", "3.13"),
    owner: str = "YOUR_KAGGLE_NAME",
    workspace: Place = ".",
) -> FileResult:
    """Build a folder to upload as a Kaggle dataset: the kit's wheel, its small dependencies and any checkpoints."""
    from kit.workflows import bundling

    return bundling.bundle(
        _path(out) or _Workspace.at(workspace) / "kaggle-bundle", _names(checkpoint), _names(python), owner
    )
