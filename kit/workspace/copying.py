"""`--from`: taking over the work of earlier, read-only workspaces."""

from dataclasses import dataclass
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import copy_writable, hash_files
from kit.workspace.checkpoints import opened_checkpoint
from kit.workspace.layout import DIALECT_PAIRS, Workspace, is_name
from kit.workspace.runs import CHECKPOINT, drafts, run_keys, undo_unfinished_publishing


def copy_work(source: Workspace, target: Workspace) -> None:
    """Copy the tables, runs, checkpoints, embeddings, blends and studies that `target` lacks."""
    copier = _Copier(source, target)
    # Embeddings and extra pairs are copied first, so that a failure leaves no run without them.
    for file in (source / "countries.csv", source / DIALECT_PAIRS, *(source / "extras").glob("[!.]*")):
        if file.is_file():
            copier.unless_present(file)
    for folder in _named(source / "embeddings"):
        copier.unless_present(folder, "weights.safetensors")
    adopted = 0
    for key in run_keys(source):
        with target.lock(key.lock_name), target.lock(key.name):
            undo_unfinished_publishing(target, key.name)
            adopted += copier.unless_present(key.folder(source), "oof.csv", "test.csv", twin=key.home(target))
    for draft, run in drafts(source):
        copier.checkpoint(draft / CHECKPOINT, run)
    for folder in _named(source / "blends"):
        if not copier.twin(folder).exists() and source.submission(folder.name).exists():
            copier.unless_present(source.submission(folder.name))
        copier.unless_present(folder, "test.csv")
    for folder in _named(source / "studies"):
        copier.study(folder)
    log.info(f"adopted {adopted} run(s) from {source.shown()}")


def _named(parent: Path) -> list[Path]:
    return [folder for folder in sorted(parent.glob("*")) if folder.is_dir() and is_name(folder.name)]


def _progress(checkpoint: Path) -> tuple[int, int]:
    try:
        with opened_checkpoint(checkpoint) as (_, state):
            position = state["position"]
    except (OSError, InputError):
        return -1, -1
    return position["epoch"], position["batches"]


def _finished_lines(journal: Path) -> bytes:
    return journal.read_bytes().rpartition(b"\n")[0] if journal.exists() else b""


@dataclass(frozen=True)
class _Copier:
    """Its methods take paths in `source`."""

    source: Workspace
    target: Workspace

    def twin(self, path: Path) -> Path:
        return self.target.root / path.relative_to(self.source.root)

    def unless_present(self, path: Path, *compared_files: str, twin: Path | None = None) -> bool:
        """Whether it was copied. Two folders are the same when their `compared_files` are."""

        def hashes(place: Path) -> list[str]:
            files = [place / name for name in compared_files] or [place]
            return [hash_files(file) for file in files if file.exists()]

        twin = twin or self.twin(path)
        if not twin.exists():
            copy_writable(path, twin)
            return True
        if hashes(path) != hashes(twin):
            self._name_clash(path)
        return False

    def checkpoint(self, path: Path, run: Path) -> None:
        if not (self.twin(run) / "run.json").exists() and _progress(path) > _progress(self.twin(path)):
            copy_writable(path, self.twin(path))

    def study(self, folder: Path) -> None:
        """A journal only grows, so of two copies of one study the longer holds all the work."""
        theirs, ours = (_finished_lines(place / "journal.log") for place in (folder, self.twin(folder)))
        if theirs.startswith(ours) and theirs != ours:
            copy_writable(folder, self.twin(folder))
        elif not ours.startswith(theirs):
            self._name_clash(folder)

    def _name_clash(self, path: Path) -> None:
        log.warning(f"clash: {self.source.shown(path)} differs from {self.twin(path)}, which is kept")
