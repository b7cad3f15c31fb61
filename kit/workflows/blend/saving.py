"""Writing a blend under its name, and entering it in the ledger."""

from kit.core.results import BlendResult
from kit.ledger import ledger
from kit.ledger.competition import how_to_send
from kit.workflows.blend.options import BlendOptions
from kit.workspace import blends
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import manifest_if_sound


def save_blend(workspace: Workspace, files: blends.BlendFiles, options: BlendOptions) -> BlendResult:
    """The result has two notes: what was written, and what comes next."""
    with workspace.lock("blends"):
        blends.check_free(workspace, options.name, force=options.force)
        name = options.name or blends.fresh_name(workspace, options.stem or files.record.method)
        record = blends.write_blend(workspace, name, files)
    ledger.enter_blend(workspace, name, record)
    path, made = workspace.submission(name), record.method
    if record.method == "graph" and not record.graph_used:
        made += " (from text alone)"
    if record.score is not None:
        made += f", cross-validated {record.metric} {record.score:.4f}"
        made += f" (text only {record.text_only_metrics[str(record.metric)]:.4f})" if record.graph_used else ""
    manifest = manifest_if_sound(workspace)
    following = how_to_send(workspace, name, manifest) if manifest else [f"Next: {workspace.command('leaderboard')}"]
    written = f"Wrote {path}: {len(files.test[0]):,} rows, {made}"
    return BlendResult(
        notes=[written, "\n".join(following)],
        written=written,
        path=path,
        name=name,
        method=record.method,
        members=record.members,
        metrics=record.metrics,
    )
