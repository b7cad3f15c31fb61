"""The files that a workspace was prepared from."""

from collections.abc import Sequence
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import hash_files
from kit.data.reading.labels import LabelHints
from kit.data.reading.lookups import NO_LOOKUPS, Lookup, Lookups
from kit.data.reading.pair_files import TrainingFile, read_test_file, read_training_file
from kit.data.reading.sample_submission import read_keys
from kit.data.tables import TableSource, files_on_disk, limits
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared import Prepared, column_cells, further_columns, hash_test_pairs, hash_training_pairs


def describe_source(workspace: Workspace, source: TableSource) -> dict[str, str] | None:
    """A file inside the workspace is recorded relative to it, so that the workspace can be moved."""
    if not isinstance(source, Path) or not (files := files_on_disk(source)):
        return None
    limits.check_size(str(source), max(file.stat().st_size for file in files))  # Before the time goes on hashing it.
    absolute, root = source.absolute(), workspace.root.absolute()
    place = absolute.relative_to(root) if absolute.is_relative_to(root) else absolute
    return {"path": str(place), "sha256": hash_files(*files)}


def describe_lookups(workspace: Workspace, lookups: Sequence[Lookup]) -> dict[str, dict[str, str]]:
    """The manifest's sources for these tables. A key with a DataFrame among its tables cannot be remembered."""
    described = [(lookup.key, describe_source(workspace, lookup.source)) for lookup in lookups]
    lost = {key for key, source in described if not source}
    kept = (source | {"key": key} for key, source in described if source and key not in lost)
    return {f"lookup {number}": source for number, source in enumerate(kept, 1)}


def remembered_lookups(
    workspace: Workspace, manifest: Manifest, given: Sequence[Lookup] = (), beside: TableSource | None = None
) -> Lookups:
    """The `given` tables, and the workspace's for its other keys.

    Pairs from another folder come with their own tables, so a table of the same name `beside` them goes first.
    """
    found = list(given)
    for key in [key for key in manifest.lookup_keys or () if key not in {lookup.key for lookup in given}]:
        paths = [workspace / source["path"] for source in manifest.sources.values() if source.get("key") == key]
        near = [beside.with_name(path.name) for path in paths] if isinstance(beside, Path) else []
        if (near := list(filter(files_on_disk, near))) and near[0].absolute() != paths[0].absolute():
            log.info(f"the texts of {key!r} are looked up in {' and '.join(map(str, near))} (--lookup)")
        if not (paths := near or list(filter(files_on_disk, paths))):
            raise InputError(f"this workspace looks up the texts of {key!r}; name their table with --lookup KEY=FILE")
        found += [Lookup(key, path) for path in paths]
    return Lookups(tuple(found), manifest.reading.encoding)


def read_training_again(path: Path, prepared: Prepared, lookups: Lookups = NO_LOOKUPS) -> TrainingFile:
    known = prepared.manifest.known_labels
    hints = LabelHints(kind=prepared.task.target.kind, sample_values=prepared.layout.labels, known=known)
    return read_training_file(path, prepared.read_options, hints, further_columns(prepared.task), lookups)


def check_unchanged(workspace: Workspace, prepared: Prepared) -> None:
    """Notice when the files that were prepared hold other pairs now. Moved or merely re-saved files are fine."""
    manifest, paths = (
        prepared.manifest,
        {part: workspace / one["path"] for part, one in prepared.manifest.sources.items()},
    )
    now = {part: describe_source(workspace, path) for part, path in paths.items()}
    changed = [part for part, source in now.items() if source and source["sha256"] != manifest.sources[part]["sha256"]]
    keys = {source.get("key") for source in manifest.sources.values()}
    if manifest.lookup_keys and not (all(now.values()) and keys.issuperset(manifest.lookup_keys)):
        return  # The pairs cannot be built again.
    lookups, tables = remembered_lookups(workspace, manifest), [part for part in changed if part.startswith("lookup")]
    for part in [part for part in ("train", "test") if part in changed or (tables and part in paths)]:
        path = paths[part]
        if part == "train":
            pairs, before = read_training_again(path, prepared, lookups).pairs, prepared.train
            is_same = hash_training_pairs(pairs) == prepared.pairs_hash
        else:
            id_title, further = prepared.layout.id_title, further_columns(prepared.task)
            file = read_test_file(path, prepared.read_options, id_title, prepared.test_ids, further, lookups)
            pairs, before = file.pairs, prepared.test
            copied = read_keys(path, prepared.layout.copied_titles, prepared.read_options)
            is_same = hash_test_pairs(file.ids, pairs) == prepared.hashes[part] and [*copied] == [*prepared.test_keys]
        if not is_same:
            raise InputError(
                f"{path if part in changed else paths[tables[0]]} has changed since this workspace was prepared. Put "
                "the old file back, or run `python -m kit.prepare` on the new data with another --workspace"
            )
        used = [title for title in (*prepared.task.context, *prepared.task.features) if title in pairs.columns]
        if column_cells(pairs, used) != column_cells(before, used):
            raise InputError(
                f"the further columns of {path} have changed since this workspace was prepared. Put the old file "
                f"back, or run `{workspace.command('prepare')}`, and give the files with --data"
            )
