"""The report's page. Everything that is put into the template is escaped."""

from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.core.bootstrap import format_interval
from kit.core.console import format_cell, shortened
from kit.ledger.ledger import number
from kit.ledger.standings import Pick, Standings
from kit.members.member import SeedRuns
from kit.members.scores import HeldOut
from kit.reporting import panels
from kit.reporting.alignment import word_alignment
from kit.reporting.differences import direction, marked
from kit.reporting.mistakes import WRONG, label_distance, mistakes, shown_cells, wording_of
from kit.reporting.queries import is_by_query
from kit.reporting.ranking import Scored, ranking
from kit.workspace.blends import by_name
from kit.workspace.prepared import Prepared

_MISTAKES, _MOST_CHARACTERS = 20, 1000


def render(stored: StoredPredictions, best: str) -> str:
    """`best` names the blend or member that is shown in detail."""
    prepared, scored, standings = stored.prepared, ranking(stored), Standings.of(stored.workspace)
    members = {one.name: stored.members[one.name] for one in scored if not one.is_blend}
    warnings = chain(prepared.links.warnings(), *(one.optimistic + one.outdated for one in scored))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["cell"] = format_cell
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        summary=_summary(prepared),
        metric=prepared.metric.name,
        picks=[_pick(pick, stored) for pick in standings.picks],
        passed_over=standings.passed_over(),
        warnings=list(dict.fromkeys(warnings)),
        intervals=panels.intervals(scored, prepared),
        scores=_score_rows(scored, prepared),
        panels=[
            *panels.predictions(stored, best, scored),
            *panels.learning_curves(stored, list(members)),
            *panels.leaderboard(standings, prepared),
            *panels.lengths(stored.workspace, prepared),
        ],
        folds=[_fold_row(seed, prepared) for seed in stored.seeds if set(seed.runs) != {None}],
        agreement={
            name: [_agreement(prepared, one, other) for other in members.values()] for name, one in members.items()
        },
        wording=wording_of(prepared),
        by_query=is_by_query(prepared),
        alignment=word_alignment(stored.seeds, prepared),
        best=best,
        **_worst_mistakes(mistakes(stored, best), prepared),
    )


def _summary(prepared: Prepared) -> str:
    lower = "" if prepared.metric.higher_is_better else " (lower is better)"
    sample = " This is the bundled sample of model-written pairs." if prepared.manifest.sample else ""
    return (
        f"{len(prepared.train):,} training pairs, {len(prepared.test):,} test pairs, "
        f"{len(prepared.fold_numbers)} {prepared.split} folds, scored by {prepared.metric}{lower}.{sample}"
    )


def _pick(pick: Pick, stored: StoredPredictions) -> dict[str, Any]:
    entry, metric = pick.entry, stored.prepared.metric
    shares = entry.record.shares if entry.record else {}
    seeds = by_name(dict.fromkeys(entry.record.needed if entry.record else entry.row["members"].split(), 1))
    scores = {name: metrics[metric.name] for name, metrics in stored.member_scores.items()}
    names = sorted(
        seeds | {name: share for name, share in shares.items() if share},
        key=lambda name: (-shares.get(name, 0), -metric.gain(scores.get(name))),
    )
    members = [
        {
            "name": name,
            "seeds": round(seeds.get(name, 0)) or None,
            "score": scores.get(name),
            "share": shares.get(name, 0),
        }
        for name in names
    ]
    return {
        "entry": entry,
        "has_shares": bool(shares),
        "interval": format_interval(entry.record.metrics, metric) if entry.record else None,
        "text_only": number(entry.row, "cv_text") if entry.uses_graph else None,
        "members": members,
    }


def _score_rows(scored: list[Scored], prepared: Prepared) -> list[dict[str, Any]]:
    """A column that would be empty or a copy is left out."""
    metric, rows = prepared.metric.name, []
    for one in scored:
        row = {"name": one.name, metric: one.metrics[metric], "95% interval": format_interval(one.metrics, metric)}
        row |= {other.name: one.metrics.get(other.name) for other in prepared.shown_metrics}
        if any(other.text_only for other in scored):
            row["text only"] = (one.text_only or one.metrics).get(metric)
        if any(other.caveats for other in scored):
            row["warning"] = "; ".join(one.caveats)
        rows.append(row)
    return rows


def _fold_row(seed: SeedRuns, prepared: Prepared) -> dict[str, Any]:
    row: dict[str, Any] = {"name": seed.name, "seed": seed.seed}
    for fold in prepared.fold_numbers:
        rows = prepared.rows_in(fold)
        score = prepared.metric.score(prepared.truth.take(rows), seed.out_of_fold[rows])
        row[f"fold {fold}"] = None if np.isnan(score) else score
    return row


def _agreement(prepared: Prepared, first: HeldOut, second: HeldOut) -> float | None:
    both = np.intersect1d(first.rows, second.rows, assume_unique=True)
    gaps = label_distance(prepared.task.target, first.predictions[both], second.predictions[both])
    return float((gaps <= WRONG).mean()) if len(both) else None


def _worst_mistakes(table: dict[str, list[Any]], prepared: Prepared) -> dict[str, Any]:
    rows = []
    for row in range(len(table["id"][:_MISTAKES])):
        texts = [shortened(table[title][row], _MOST_CHARACTERS) for title in ("question1", "question2")]
        cells = shown_cells({title: column[row] for title, column in table.items()}, prepared)
        # A query and its candidates differ in nearly every word.
        html = [marked(text, text)[0] for text in texts] if is_by_query(prepared) else marked(*texts)
        rows.append({"cells": cells, "texts": list(zip(html, map(direction, texts), strict=True))})
    return {"mistakes": rows, "mistake_count": len(table["id"])}
