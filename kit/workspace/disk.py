"""The room that runs take on disk, and freeing it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from kit.core.failures import InputError
from kit.core.files import remove
from kit.workspace.layout import Workspace
from kit.workspace.runs import SeedKey, undo_unfinished_publishing


def bytes_in(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # Another command may be at work there.
            size += path.stat().st_size if path.is_file() else 0
    return size


def format_bytes(size: int) -> str:
    unit, title = next((unit for unit in ((1e9, "GB"), (1e6, "MB")) if size >= unit[0]), (1e3, "kB"))
    return f"{size / unit:.1f} {title}"


def seed_folder(workspace: Workspace, seed: SeedKey) -> Path:
    return seed.run(None).home(workspace).parent


def stored_seeds(workspace: Workspace) -> list[SeedKey]:
    """Every seed that has a folder, even with unfinished or damaged runs only."""
    folders = (folder for folder in (workspace / "folds").glob("[a-z0-9]*/seed*") if folder.name[4:].isdecimal())
    return sorted(SeedKey(folder.parent.name, int(folder.name[4:])) for folder in folders)


@contextmanager
def _unless_training(workspace: Workspace, seeds: Sequence[SeedKey]) -> Iterator[None]:
    with ExitStack() as locks:
        for seed in seeds:
            for lock in (workspace / ".locks").glob(f"{seed.name}.seed{seed.seed}.*"):
                try:
                    locks.enter_context(workspace.lock(lock.name).acquire(timeout=0))
                except Timeout:
                    raise InputError(f"another command is training {seed}, so nothing was deleted") from None
        yield


def delete_seeds(workspace: Workspace, seeds: Sequence[SeedKey]) -> int:
    """Returns the bytes that were freed. A seed is first moved out of sight, so a kill never leaves half a run."""
    freed = 0
    with _unless_training(workspace, seeds):
        for seed in seeds:
            folder = seed_folder(workspace, seed)
            with workspace.lock(seed.name):
                undo_unfinished_publishing(workspace, seed.name)
                remove(doomed := folder.with_name(".deleted"))
                doomed.mkdir()
                folder.rename(doomed / folder.name)
                freed += bytes_in(doomed)
                remove(doomed)
                with suppress(OSError):  # Other seeds may be left.
                    folder.parent.rmdir()
    return freed
