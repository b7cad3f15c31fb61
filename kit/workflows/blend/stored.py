"""Saving a blend, and loading it again."""

from kit.core.failures import InputError, unknown
from kit.core.results import BlendResult
from kit.ensemble.fitted import FittedBlend
from kit.members.member import seeds_of
from kit.tracking import ledger
from kit.tracking.competition import how_to_send
from kit.workflows.blend import released
from kit.workflows.blend.new_pairs import Outdated, StoredBlend
from kit.workflows.blend.options import BlendOptions
from kit.workspace import blends
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared, manifest_if_sound


def save_blend(workspace: Workspace, files: blends.BlendFiles, options: BlendOptions) -> BlendResult:
    """It has two notes: what was written, and what comes next."""
    with workspace.lock("blends"):
        blends.check_free(workspace, options.name, force=options.force)
        name = options.name or blends.fresh_name(workspace, files.record.method)
        record = blends.write_blend(workspace, name, files)
    ledger.enter_blend(workspace, name, record)
    path, scores = workspace.submission(name), ""
    if (claimed := record.metrics.get(metric := record.metric)) is not None:
        scores = f", cross-validated {metric} {claimed:.4f}"
        if record.method == "graph":
            scores += f" (text only {record.text_only_metrics[metric]:.4f})"
    manifest = manifest_if_sound(workspace)
    following = how_to_send(workspace, name, manifest) if manifest else [f"Next: {workspace.command('leaderboard')}"]
    return BlendResult(
        notes=[f"Wrote {path}: {len(files.test[0]):,} rows, {record.method}{scores}", "\n".join(following)],
        path=path,
        name=name,
        method=record.method,
        members=record.members,
        metrics=record.metrics,
    )


def load_blend(workspace: Workspace, prepared: Prepared, name: str) -> StoredBlend:
    """Refuses a blend whose needed members are no longer the ones that it was fitted to."""
    if name not in (names := blends.blend_names(workspace)):
        raise unknown("blend", name, names)
    record = blends.read_blend(workspace, name)
    try:
        if record.hashes is None:
            raise Outdated(f"it was made from finished files ({', '.join(record.members)}), not from models")
        if record.hashes != prepared.hashes:
            raise Outdated("it was made on other data or folds than the workspace has now")
        return (_restore if record.runs else released.restore)(workspace, prepared, name, record)
    except Outdated as fault:
        again = workspace.command("blend")
        raise InputError(f"the blend {name} cannot predict new pairs: {fault}. Make a new one with `{again}`") from None


def _restore(workspace: Workspace, prepared: Prepared, name: str, record: blends.BlendRecord) -> StoredBlend:
    data = blends.read_fitted(workspace, name, record)
    fitted = FittedBlend.from_data(data["blend"])
    needed = list(filter(fitted.uses, record.members))
    if faults := blends.member_faults(workspace, record, needed):
        raise Outdated("; ".join(faults))
    keys = [key for member in needed for key in blends.seed_keys(member, record.runs[member])]
    text_only = FittedBlend.from_data(data["text_only"]) if "text_only" in data else None
    seeds = seeds_of(workspace, prepared, keys)
    return StoredBlend(prepared, seeds, fitted, text_only, record.metric, record.positive_rate)
