"""`--from`: preparing a workspace with the data and the work of earlier ones. `kit.api` does it before any command."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import real_path
from kit.data.reading import locate
from kit.ledger import ledger
from kit.workflows.prepare.command import ensure_prepared, prepare
from kit.workflows.prepare.options import PrepareOptions
from kit.workflows.prepare.sources import given_options
from kit.workspace.archives import NOTEBOOK_OUTPUT, unpacked_workspace
from kit.workspace.blends import blend_names
from kit.workspace.copying import copy_work
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import (
    copy_prepared,
    finish_stopped_writing,
    is_prepared,
    load_prepared,
    manifest_if_sound,
    read_manifest,
    stored_assignment,
)
from kit.workspace.recipes import differences
from kit.workspace.runs import Run, check_one_recipe, load_runs


def open_prepared(workspace: Workspace, data: Path | None, earlier: Sequence[Path]) -> Prepared:
    adopt(workspace, earlier, data)
    return ensure_prepared(workspace, data)


@contextmanager
def opened_workspaces(workspace: Workspace, places: Sequence[Path]) -> Iterator[list[Workspace]]:
    """What `--from` names, other than this workspace. Zips stay unpacked until the block ends."""
    with ExitStack() as stack:
        others = [place for place in places if real_path(place) != real_path(workspace.root)]
        yield [stack.enter_context(unpacked_workspace(place)) for place in others]


@contextmanager
def workspace_to_read(place: Path, earlier: Sequence[Path], blend: str | None) -> Iterator[Workspace]:
    """The workspace, which may be a zip. An earlier one's blend is read where it lies, and not adopted."""
    if place.is_file() or (place / NOTEBOOK_OUTPUT).is_file():
        if earlier:
            raise InputError(f"the workspace {place} is a zip, which --from cannot add to")
        with unpacked_workspace(place) as workspace:
            yield workspace
        return
    for folder in earlier if blend and blend not in blend_names(Workspace.at(place)) else ():
        with unpacked_workspace(folder) as workspace:
            if blend in blend_names(workspace):
                yield workspace
                return
    adopt(Workspace.at(place), earlier)
    yield Workspace.at(place)


def adopt(workspace: Workspace, places: Sequence[Path], data: Path | None = None) -> None:
    with opened_workspaces(workspace, places) as sources:
        adopt_opened(workspace, sources, data)


def adopt_opened(workspace: Workspace, sources: Sequence[Workspace], data: Path | None = None) -> None:
    """Everything that could clash is checked before the first run is copied."""
    if not sources:
        return
    finish_stopped_writing(workspace)
    rows = ledger.read(workspace).rows
    for source in sources:
        ledger.merge(rows, ledger.read(source).rows, source / "ledger.csv")
    _check_recipes([workspace, *sources])
    if with_folds := [source for source in sources if stored_assignment(source)]:
        prepared = _data_for(workspace, with_folds[0], data)
        for source in with_folds:
            if is_prepared(source) and read_manifest(source).hashes != prepared.hashes:
                raise InputError(f"--from {source.root} was prepared on other data or folds, so it cannot be adopted")
            for run in load_runs(source):
                run.check_data(prepared)
        if not is_prepared(workspace):
            copy_prepared(with_folds[0], workspace)
        if read_manifest(workspace).hashes != prepared.hashes:
            raise InputError(f"another command has just prepared {workspace.root} on other data than --from names")
    for source in sources:
        copy_work(source, workspace)
        if others := ledger.read(source).rows:
            with ledger.editing(workspace) as rows:
                ledger.merge(rows, others, source / "ledger.csv")


def _check_recipes(workspaces: Sequence[Workspace]) -> None:
    first: dict[str, Run] = {}
    for run in (run for workspace in workspaces for run in load_runs(workspace)):
        other = first.setdefault(run.key.name, run)
        if other.workspace == run.workspace:
            check_one_recipe([other, run])
        elif changed := differences(other.recipe, run.recipe):
            raise InputError(
                f"clash: the name {run.key.name} stands for one recipe in {other.workspace.root} and for another in "
                f"{run.workspace.root} ({'; '.join(changed)}). Leave one out of --from, "
                "or rename its folder under folds/"
            )


def _data_for(workspace: Workspace, source: Workspace, data: Path | None) -> Prepared:
    """This workspace's data; or the competition's files on the source's folds; or else the source's own copy."""
    if is_prepared(workspace):
        return load_prepared(workspace)
    files = locate.require_files_in(data) if data else locate.discover(workspace / "data")
    if not files and not is_prepared(source):
        raise InputError(
            f"--from {source.root} holds folds and runs, but not the pairs themselves. Put the competition's files in "
            f"{workspace / 'data'}, or first run `prepare` with this --from and with --data naming their folder"
        )
    if not files:
        return load_prepared(source, check_sources=False)
    said = {"data": data, "from_": source.shown()}
    choices = PrepareOptions(
        options=given_options(manifest_if_sound(source)), adopted=[source], said=said, goes_on=True
    )
    log.info(f"{prepare(workspace, files, choices)}\n")
    return load_prepared(workspace)
