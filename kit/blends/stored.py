"""What is stored of a blend, and loading it again."""

from collections.abc import Iterable
from dataclasses import replace

from kit.blends import release_0_1
from kit.blends.fitting import MethodComparison
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.stacking import stacked_names
from kit.blends.new_pairs import Outdated, StoredBlend
from kit.blends.selection import Selection
from kit.core.failures import InputError, unknown
from kit.core.files import hash_values
from kit.members.member import seeds_of
from kit.workspace import blends
from kit.workspace.blends import BlendFiles, BlendRecord
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared


def files_of(workspace: Workspace, comparison: MethodComparison, selection: Selection) -> BlendFiles:
    prepared, submitted = comparison.prepared, comparison.blends[comparison.submitted]
    fitted = {"blend": comparison.blends[comparison.method].fitted.as_data()}
    if comparison.method == "graph":
        fitted["text_only"] = comparison.blends[comparison.text_method].fitted.as_data()
    return BlendFiles(
        _record(workspace, comparison, selection),
        prepared.layout.content(prepared.test_ids, submitted.test, submitted.test_predictions),
        (prepared.test_ids, submitted.test),
        (submitted.rows.tolist(), submitted.probabilities, submitted.predictions),
        fitted,
        prepared.task.target,
    )


def _record(workspace: Workspace, comparison: MethodComparison, selection: Selection) -> BlendRecord:
    prepared, inputs, method = comparison.prepared, comparison.inputs, comparison.method
    shares = {name: comparison.shares(name) for name in dict.fromkeys([method, comparison.text_method])}
    # A graph blend also needs the members of its twin that its own stacker does not read.
    of_twin = {name: 0.0 for name, share in blends.by_name(shares[comparison.text_method]).items() if share}
    record = BlendRecord(
        method=method,
        members=[str(seed) for seed in selection.seeds],
        metrics=comparison.metrics[comparison.submitted],
        text_only_metrics=comparison.metrics[comparison.text_method],
        compared=comparison.metrics,
        rows=len(comparison.rows),
        metric=prepared.metric.name,
        split=prepared.split,
        hashes=prepared.hashes,
        weights=of_twin | shares[method] if method == "graph" else shares[method],
        shares=blends.by_name(shares[comparison.submitted]),
        **comparison.blends[comparison.submitted].fitted.decision.as_data(),
        positive_rate=comparison.rate,
        graph_used=comparison.submitted == "graph",
        runs={
            str(seed): {run.key.part: blends.run_fingerprint(workspace, run.key) for run in seed.runs.values()}
            for seed in selection.seeds
        },
    )
    needed = [seed for seed in selection.seeds if str(seed) in record.needed]
    faults = {member: fault for member, fault in selection.faults.items() if member in record.needed}
    of_runs = [reason for seed in needed for run in seed.runs.values() for reason in run.record.optimistic]
    stacked = stacked_names(inputs) if record.is_stacked else []
    return replace(
        record,
        optimistic=list(dict.fromkeys([*prepared.links.warnings(), *of_runs, *faults.values()])),
        untrusted=list(faults),
        stacked_corrections=[str(seed) for seed in inputs.seeds if seed.is_corrected and seed.name in stacked],
        features=_fingerprints(prepared, prepared.task.features if stacked else ()),
    )


def _fingerprints(prepared: Prepared, features: Iterable[str]) -> dict[str, str]:
    columns = prepared.train.columns
    return {name: hash_values(list(map(repr, columns[name].tolist())))[:16] for name in features if name in columns}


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
        if record.features != _fingerprints(prepared, record.features):
            raise Outdated(f"its feature columns ({', '.join(record.features)}) have changed")
        return (_restore if record.runs else release_0_1.restore)(workspace, prepared, name, record)
    except Outdated as fault:
        again = workspace.command("blend")
        raise InputError(f"the blend {name} cannot predict new pairs: {fault}. Make a new one with `{again}`") from None


def _restore(workspace: Workspace, prepared: Prepared, name: str, record: BlendRecord) -> StoredBlend:
    data = blends.read_fitted(workspace, name, record)
    if faults := blends.member_faults(workspace, record, record.needed):
        raise Outdated("; ".join(faults))
    keys = [key for member in record.needed for key in blends.seed_keys(member, (record.runs or {})[member])]
    text_only = FittedBlend.from_data(data["text_only"]) if "text_only" in data else None
    seeds = seeds_of(workspace, prepared, keys)
    return StoredBlend(prepared, record, seeds, FittedBlend.from_data(data["blend"]), text_only)
