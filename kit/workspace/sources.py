"""The files that a workspace was prepared from."""

from collections.abc import Sequence
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import hash_files
from kit.data.reading.lookups import Lookup, Lookups
from kit.data.tables import TableSource, files_on_disk, limits
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest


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
