"""Rescores the reference archives, and fails when a figure in the README or docs/ disagrees with them.

python -m benchmarks.check --data DIR
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas

from benchmarks.figures import DEFAULT_ARCHIVE, find_figures
from kit import api
from kit.core.metrics import Truth, decide
from kit.core.metrics.labels import F1
from kit.core.task import Binary
from kit.features.graph import PairGraph
from kit.features.order import PairOrder
from kit.workspace.blends import load_blends
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import load_prepared
from kit.workspace.runs import Run, load_runs

ROOT = Path(__file__).parents[1]
ARCHIVES = ROOT / "benchmarks" / "nsurl"
Measures = dict[str, float]


def _measures(prepared: Prepared, rows: np.ndarray, predictions: np.ndarray, runs: list[Run]) -> Measures:
    scores = prepared.bootstrap(rows).describe(predictions)
    low, high = scores["accuracy_interval"]
    minutes = sum(run.record.total_seconds for run in runs) / 60
    return {"accuracy": scores["accuracy"], "f1": scores["f1"], "low": low, "high": high, "minutes": minutes}


def _score_runs(prepared: Prepared, runs: list[Run]) -> Measures:
    """Each pair's probability is the mean over the seeds that cover it."""
    sums, counts = np.zeros(len(prepared.train)), np.zeros(len(prepared.train))
    for run in runs:
        run.check_data(prepared)
        if run.key.fold is not None:
            sums[prepared.rows_in(run.key.fold)] += run.out_of_fold(prepared)
            counts[prepared.rows_in(run.key.fold)] += 1
    rows = np.flatnonzero(counts)
    return _measures(prepared, rows, decide(sums[rows] / counts[rows]), runs)


def rescore(archive: Path, data: Path) -> dict[str, Measures]:
    """The measures of each name, each `name:seed`, each blend and `order-rule`, from predictions and labels alone."""
    with tempfile.TemporaryDirectory() as scratch, ZipFile(archive) as packed:
        packed.extractall(scratch)
        api.prepare(data, workspace=scratch, quiet=True)
        workspace = Workspace.at(scratch)
        prepared, grouped = load_prepared(workspace), dict[str, list[Run]]()
        for run in load_runs(workspace):
            for name in (run.key.name, f"{run.key.name}:{run.key.seed}"):
                grouped.setdefault(name, []).append(run)
        scored = {name: _score_runs(prepared, runs) for name, runs in grouped.items()}
        for name, record in load_blends(workspace).items():
            stored = pandas.read_csv(workspace / f"blends/{name}/oof.csv")
            runs = [run for member in record.members for run in grouped[member]]
            scored[name] = _measures(prepared, stored["id"].to_numpy(), stored["prediction"].to_numpy(), runs)
        rows = np.arange(len(prepared.train))
        scored["order-rule"] = _measures(
            prepared, rows, PairOrder(PairGraph(prepared.train + prepared.test)).rule[rows], []
        )
        for path in (workspace / "dialect").glob("*.csv"):
            # `dialect build` writes each question's translation, then its negative.
            stored = pandas.read_csv(path)
            truth = Truth(Binary(), 1 - stored["id"].to_numpy() % 2)
            scored.setdefault(path.stem, {})["dialect_f1"] = F1.score(truth, stored["probability"].to_numpy())
    return scored


def disagreements(page: Path, scored: Mapping[str, Mapping[str, Measures]]) -> Iterator[str | None]:
    """For each figure that must be backed, what is wrong with it, or None."""
    for figure in find_figures(page.read_text(encoding="utf-8"), scored[DEFAULT_ARCHIVE]):
        place = f"{page.name} line {figure.line}: {figure.text}"
        if figure.subject is None:
            if page.name == "README.md" or not figure.has_command:
                yield f"{place} has neither stored predictions nor, in its section, a command that repeats it"
            continue
        archive, name, measure = figure.subject
        value = scored.get(archive, {}).get(name, {}).get(measure)
        if value is None:
            yield f"{place} is given as the {measure} of {name}, which {archive}.zip does not hold"
        else:
            rounded = f"{value:.{len(figure.text.partition('.')[2])}f}"
            yield None if rounded == figure.text else f"{place}, but the {measure} of {name} is {rounded}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of NSURL's train.csv and test.csv")
    try:
        data = parser.parse_args().data
        scored = {archive.stem: rescore(archive, data) for archive in sorted(ARCHIVES.glob("*.zip"))}
    except api.InputError as error:
        parser.exit(error.exit_status, f"error: {error}\n")
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    verdicts = [verdict for page in pages for verdict in disagreements(page, scored)]
    faults = list(filter(None, verdicts))
    print(
        *faults, f"{len(verdicts) - len(faults)} figures agree with the archives, and {len(faults)} do not.", sep="\n"
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
