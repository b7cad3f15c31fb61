"""`blend`: select the members, fit the methods, store the chosen one, and say what was done."""

from typing import Any

from kit.core.results import BlendResult
from kit.members.member import SeedRuns
from kit.tracking import ledger
from kit.workflows.blend import summary
from kit.workflows.blend.doubts import reasons_for_doubt
from kit.workflows.blend.fitting import Contest, fit_methods
from kit.workflows.blend.members import select_seeds
from kit.workflows.blend.options import BlendOptions
from kit.workflows.blend.stored import save_blend
from kit.workspace.blends import BlendFiles, BlendRecord, run_fingerprint
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.records import upgrade


def blend(workspace: Workspace, prepared: Prepared, options: BlendOptions) -> BlendResult:
    options.check(workspace)
    seeds, notes = select_seeds(workspace, prepared, options.runs, options.exclude)
    public_scores = ledger.public_scores_of_seeds(workspace)
    contest = fit_methods(prepared, [seed.as_seed(public_scores) for seed in seeds], options)
    files = _files(contest, _record(workspace, contest, seeds))
    notes = summary.notes(contest, options, notes, files.record.optimistic)
    result = save_blend(workspace, files, options)
    result.rows, result.notes = summary.method_rows(contest), notes + result.notes
    return result


def _record(workspace: Workspace, contest: Contest, seeds: list[SeedRuns]) -> dict[str, Any]:
    prepared, method, fitted = contest.prepared, contest.method, contest.chosen.fitted
    return {
        "method": method,
        "members": [str(seed) for seed in seeds],
        "metrics": contest.metrics[method],
        "text_only_metrics": contest.metrics["stack" if method == "graph" else method],
        "compared": contest.metrics,
        "rows": len(contest.rows),
        "metric": prepared.metric,
        "split": prepared.split,
        "hashes": prepared.hashes,
        "weights": fitted.combiner.weights,
        "threshold": fitted.threshold,
        "positive_rate": contest.rate,
        "optimistic": reasons_for_doubt(prepared, seeds, fitted),
        "runs": {
            str(seed): {run.key.part: run_fingerprint(workspace, run.key) for run in seed.runs.values()}
            for seed in seeds
        },
    }


def _files(contest: Contest, record: dict[str, Any]) -> BlendFiles:
    chosen, ids = contest.chosen, contest.prepared.test_ids
    fitted = {"blend": chosen.fitted.as_data()}
    if contest.method == "graph":
        fitted["text_only"] = contest.blends["stack"].fitted.as_data()
    return BlendFiles(
        upgrade(record, BlendRecord),
        contest.prepared.layout.content(ids, chosen.test, chosen.test_predictions),
        (ids, chosen.test),
        (chosen.rows.tolist(), chosen.probabilities, chosen.predictions),
        fitted,
    )
