"""`runs --delete`."""

from collections.abc import Sequence

from kit.core.failures import InputError, unknown
from kit.core.results import Result
from kit.workspace.blends import blend_names, load_blends, member_faults
from kit.workspace.disk import delete_seeds, format_bytes, stored_seeds
from kit.workspace.layout import Workspace
from kit.workspace.runs import SeedKey


def delete_runs(workspace: Workspace, words: Sequence[str], *, force: bool) -> Result:
    """Every name is checked before the first one is deleted."""
    seeds = list(dict.fromkeys(seed for word in words for seed in _seeds_named(workspace, word)))
    with workspace.lock("blends"):
        if not force:
            _spare_members_of_blends(workspace, seeds)
        freed = delete_seeds(workspace, seeds)
    deleted = f"Deleted {', '.join(map(str, seeds))}, which freed {format_bytes(freed)}."
    return Result(notes=[deleted, f"Next: {workspace.command('runs')}"])


def _seeds_named(workspace: Workspace, word: str) -> list[SeedKey]:
    stored = stored_seeds(workspace)
    if seeds := [seed for seed in stored if word in (seed.name, str(seed))]:
        return seeds
    if word in blend_names(workspace):
        raise InputError(f"{word} is a blend, and --delete takes the names of runs. A blend holds no weights")
    raise unknown("run name", word, dict.fromkeys(str(seed) if ":" in word else seed.name for seed in stored))


def _spare_members_of_blends(workspace: Workspace, seeds: list[SeedKey]) -> None:
    blends, uses = load_blends(workspace), []
    for seed in map(str, seeds):
        # A blend whose member was replaced since has no use for the new runs.
        users = [
            name
            for name, record in blends.items()
            if record.hashes and seed in record.members and not member_faults(workspace, record, [seed])
        ]
        if users:
            uses.append(f"{seed} is a member of the blend {', '.join(users)}")
    if uses:
        raise InputError(
            f"{'; '.join(uses)}. Nothing was deleted. With --force the runs go all the same: "
            "such a blend keeps its submission, but may no longer predict new pairs"
        )
