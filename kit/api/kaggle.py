"""The leaderboard, and taking the kit to Kaggle."""

from kit.api.arguments import (
    GUESS,
    Names,
    Place,
    Places,
    as_names,
    optional_number,
    optional_path,
    with_earlier_work,
    with_verbosity,
)
from kit.api.data import Tabular
from kit.core.failures import InputError
from kit.core.results import FileResult, Result
from kit.data.tables import ReadOptions, as_table
from kit.workspace.layout import Workspace, check_output


@with_verbosity
def leaderboard(
    action: str = "show",
    target: "Tabular | None" = None,
    *,
    public: float | str | None = None,
    private: float | str | None = None,
    note: str | None = None,
    competition: str | None = None,
    notebook: str | None = None,
    version: int | None = None,
    published: bool = False,
    force: bool = False,
    read: ReadOptions = GUESS,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """`show` the ledger, `record` or `submit` the submission named `target`, `check` that file, or `sync` scores."""
    from kit.ledger.kaggle import checked_slug
    from kit.workflows.leaderboard import checking, recording, sending, standings

    competition = None if competition is None else checked_slug(competition)
    if action != "record" and (public, private) != (None, None):
        raise InputError("--public and --private belong to `leaderboard record`")
    if action != "submit" and (notebook, version) != (None, None):
        raise InputError("--notebook and --version belong to `leaderboard submit`")
    entry = sending.Notebook.from_flags(notebook, optional_number(version))
    opened, note = with_earlier_work(workspace, from_), recording.storable(note)
    name = None if target is None or action == "check" else str(target)
    match action:
        case "show" if target is None:
            sending.remember_competition(opened, competition)
        case "sync" if target is None:
            sending.sync(opened, competition)
        case "record" if name is not None:
            recording.record(opened, name, {"public": public, "private": private}, note, force)
            sending.remember_competition(opened, competition)
        case "check" if target is not None:
            return checking.check(opened, as_table(target, "target"), read)
        case "submit" if name is not None or entry:
            return sending.submit(opened, name, entry, competition, note or "", force)
        case _:
            raise InputError(
                "use `leaderboard` alone or with `sync`, `record` or `submit` with a submission's name, "
                "or `check` with a file"
            )
    return standings.show(opened, with_published=published)


@with_verbosity
def bundle(
    out: Place | None = None,
    *,
    checkpoint: Names = (),
    python: Names = ("3.11", "3.12", "3.13"),
    owner: str = "YOUR_KAGGLE_NAME",
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> FileResult:
    """Build a folder to upload as a Kaggle dataset: the kit's wheel, its small dependencies and any checkpoints."""
    from kit.workflows.bundle import bundle

    opened = Workspace.at(workspace)
    folder = optional_path(out) or opened / "kaggle-bundle"
    check_output(opened, folder, folder=True)
    return bundle(opened, folder, as_names(checkpoint), as_names(python), owner)
