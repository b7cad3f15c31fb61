"""`report`: gathering what the page shows."""

import unicodedata
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import write_bytes
from kit.core.metrics import METRICS, format_interval
from kit.core.results import ReportResult
from kit.data.dialect import read_dialect_pairs
from kit.members.loading import has_weights, load_model
from kit.members.member import SeedRuns
from kit.members.recipes import stored_text_steps
from kit.members.scores import HeldOut
from kit.models.registry import MODELS
from kit.reporting import figures, page
from kit.tracking import ledger, published
from kit.tracking.competition import is_nsurl
from kit.workflows.errors import mistakes
from kit.workspace.blends import rate_marks
from kit.workspace.layout import DIALECT_PAIRS, Workspace, check_output
from kit.workspace.prepared import Prepared, load_prepared

_ERRORS, _CURVES = 20, 6


def report(workspace: Workspace, out: Path) -> ReportResult:
    check_output(workspace, out)
    prepared = load_prepared(workspace)
    answers, metric = StoredPredictions(workspace, prepared), METRICS[prepared.metric]
    chosen = answers.chosen()
    entries = sorted(_entries(answers), key=lambda entry: -metric.gain(entry["metrics"][metric.name]))
    members = {entry["name"]: answers.members[entry["name"]] for entry in entries if not entry["is_blend"]}
    curves = {chosen: answers.held_out(chosen)} if chosen in answers.blends else {}
    curves |= dict(list(members.items())[: _CURVES - len(curves)])
    points = _leaderboard_points(workspace, metric.name)
    html = page.render(
        summary=_summary(prepared),
        warnings=_warnings(answers),
        metric=metric.name,
        interval_figure=figures.intervals(entries, metric),
        scores=_score_rows(entries, metric.name),
        folds=[_fold_row(seed, prepared) for seed in answers.seeds if set(seed.runs) != {None}],
        agreement={name: [_agreement(one, other) for other in members.values()] for name, one in members.items()},
        calibration_figure=figures.calibration(
            {name: held_out.probabilities for name, held_out in curves.items()}, prepared.train.labels
        ),
        leaderboard_figure=figures.against_leaderboard(points) if points else None,
        noise=published.NOISE if is_nsurl(prepared.manifest) else "",
        length_figure=figures.length_differences(_length_differences(workspace, prepared)),
        alignment=_alignment(answers.seeds, prepared),
        chosen=chosen,
        **_worst_errors(mistakes(answers, chosen)),
    )
    write_bytes(out, html.encode())
    return ReportResult(notes=[f"Wrote {out}", f"Next: {workspace.command('errors', chosen)}"], path=out)


def _summary(prepared: Prepared) -> str:
    direction = "" if METRICS[prepared.metric].higher_is_better else " (lower is better)"
    sample = " This is the bundled sample of model-written pairs." if prepared.manifest.get("sample") else ""
    return (
        f"{len(prepared.train):,} training pairs, {len(prepared.test):,} test pairs, "
        f"{len(prepared.fold_numbers)} {prepared.split} folds, scored by {prepared.metric}{direction}.{sample}"
    )


def _doubts(answers: StoredPredictions, name: str, is_blend: bool) -> list[str]:
    """Why a name's score may be too good."""
    runs = (run for seed in answers.seeds if seed.name == name for run in seed.runs.values())
    if is_blend:
        return answers.blends[name].optimistic
    records = [run.record.to_json() for run in runs]
    return list(dict.fromkeys(sentence for record in records for sentence in record.get("optimistic", [])))


def _warnings(answers: StoredPredictions) -> list[str]:
    """Each once, though a member's follows it into every blend."""
    doubts = [_doubts(answers, name, False) for name in answers.members]
    doubts += [_doubts(answers, name, True) for name in answers.blend_scores]
    faults = map(answers.faults, answers.blend_scores)
    return list(dict.fromkeys(chain(answers.prepared.links.warnings(), *doubts, *faults)))


def _entries(answers: StoredPredictions) -> Iterator[dict[str, Any]]:
    for name, scores in answers.member_scores.items():
        rows, mark = len(answers.members[name].rows), "optimistic" if _doubts(answers, name, False) else ""
        yield {"name": name, "is_blend": False, "metrics": scores, "text_only": None, "rows": rows, "mark": mark}
    for name, scores in answers.blend_scores.items():
        record = answers.blends[name]
        marks = ["optimistic"] * bool(_doubts(answers, name, True)) + ["outdated"] * bool(answers.faults(name))
        marks += rate_marks(record.positive_rate)
        text_only = record.text_only_metrics if record.graph_used else None
        described = {"metrics": scores, "text_only": text_only, "rows": record.rows, "mark": ", ".join(marks)}
        yield {"name": name, "is_blend": True} | described


def _score_rows(entries: list[dict[str, Any]], metric: str) -> list[dict[str, Any]]:
    """A column that would say the same in every row is left out."""
    rows = []
    for entry in entries:
        scores = entry["metrics"]
        row = {"name": entry["name"], metric: scores[metric], "95% interval": format_interval(scores, metric)}
        row |= {other: scores[other] for other in ("accuracy", "f1")}
        if any(other["text_only"] for other in entries):
            row["text only"] = (entry["text_only"] or scores).get(metric)
        if len({other["rows"] for other in entries}) > 1:
            row["rows"] = f"{entry['rows']:,}"
        if any(other["mark"] for other in entries):
            row["warning"] = entry["mark"]
        rows.append(row)
    return rows


def _fold_row(seed: SeedRuns, prepared: Prepared) -> dict[str, Any]:
    row: dict[str, Any] = {"name": seed.name, "seed": seed.seed}
    for fold in prepared.fold_numbers:
        rows, metric = prepared.rows_in(fold), METRICS[prepared.metric]
        score = metric.score(prepared.train.labels[rows], seed.out_of_fold[rows]) if fold in seed.runs else np.nan
        row[f"fold {fold}"] = None if np.isnan(score) else score
    return row


def _agreement(first: HeldOut, second: HeldOut) -> float | None:
    both = np.isfinite(first.probabilities) & np.isfinite(second.probabilities)
    return float((first.predictions == second.predictions)[both].mean()) if both.any() else None


def _leaderboard_points(workspace: Workspace, metric: str) -> list[dict[str, Any]]:
    comparable = (row for row in ledger.read(workspace).rows if row["cv"] and row["metric"] in (metric, ""))
    scored = (row for row in comparable if row["public"] or row["private"])
    return [
        {"name": row["name"]} | {column: ledger.number(row, column) for column in ("cv", "public", "private")}
        for row in scored
    ]


def _length_differences(workspace: Workspace, prepared: Prepared) -> dict[str, np.ndarray]:
    sets = {"training pairs": prepared.train}
    if (workspace / DIALECT_PAIRS).exists():
        sets["dialect pairs"] = read_dialect_pairs(workspace / DIALECT_PAIRS)[1]
    return {
        name: np.array(
            [len(first.split()) - len(second.split()) for first, second in zip(pairs.first, pairs.second, strict=True)]
        )
        for name, pairs in sets.items()
    }


def _direction(text: str) -> str:
    return "rtl" if any(unicodedata.bidirectional(sign) in ("R", "AL") for sign in text[:400]) else "ltr"


def _worst_errors(columns: dict[str, list[Any]]) -> dict[str, Any]:
    errors = [{title: values[row] for title, values in columns.items()} for row in range(len(columns["id"][:_ERRORS]))]
    for error in errors:
        error["questions"] = [(text, _direction(text)) for text in (error["question1"], error["question2"])]
    return {"errors": errors, "error_count": len(columns["id"])}


def _alignment(seeds: list[SeedRuns], prepared: Prepared) -> dict[str, Any] | None:
    runs = [run for seed in seeds for run in seed.runs.values() if run.key.fold is not None and has_weights(run)]
    aligning = {name for name, model in MODELS.items() if model.aligns_words}
    candidates = [run for run in runs if run.recipe["model"] in aligning]
    run = max(candidates, key=lambda run: run.record.metrics.get("accuracy", 0), default=None)
    if run is None:
        return None
    try:
        model: Any = load_model(run)
    except InputError as error:
        log.warning(f"no word alignment: {error}")
        return None
    held_out = prepared.train.take(prepared.rows_in(run.key.fold or 0).tolist()).map_text(stored_text_steps(run))

    def fitness(row: int) -> tuple[int, int]:
        """A paraphrase that is long enough to show something, and short enough to read."""
        return held_out.labels[row], -sum(abs(len(side[row].split()) - 7) for side in (held_out.first, held_out.second))

    row = max(range(len(held_out)), key=fitness)
    first, second, cosines, taken = model.alignment(held_out.first[row], held_out.second[row])
    rows = [(word, list(zip(cosines[index].tolist(), taken[index], strict=True))) for index, word in enumerate(first)]
    return {"run": str(run.key), "direction": _direction(held_out.first[row]), "second": second, "rows": rows}
