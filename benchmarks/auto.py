"""What `auto` reaches within its budgets, on NSURL and on seven other tasks.

python -m benchmarks.auto --nsurl DIR --runs 3      # the worst of three runs at each budget
python -m benchmarks.auto --tasks DIR               # scored on the published test labels
python -m benchmarks.auto --nsurl DIR --rows 2m     # some rows alone
python -m benchmarks.auto                           # the table again, from the results so far

The folder of --tasks has a folder for each task, with train.csv, test.csv and sample_submission.csv, and
truth/TASK.csv with the test labels in the sample's layout. Every run starts from an empty workspace, so its time
includes `prepare`. Its members are then blended once more, from text alone.
Download the encoders first, and leave the machine alone.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from kit.core.console import format_table
from kit.core.files import read_json

BUSY_FROM_SECOND = 45
SCORES = ("claimed", "test", "claimed, text only", "test, text only")


@dataclass(frozen=True)
class Row:
    minutes: int
    flags: tuple[str, ...] = ()
    # Whether another program takes a core.
    is_crowded: bool = False
    # What a user would tell `prepare`. DATA stands for the task's folder.
    told: tuple[str, ...] = ()


NSURL = {
    "2m": Row(2, ("--text-only",)),
    "10m": Row(10),
    "10m-crowded": Row(10, is_crowded=True),
}
TASKS = {
    "sick": Row(10),
    "sick-entailment": Row(10),
    "stsb": Row(10),
    "farstail": Row(10),
    "patent": Row(20, told=("--context-column", "context")),
    "wikiqa": Row(5, told=("--metric", "map")),
    "abt-buy": Row(5, told=("--metric", "f1", "--lookup", "ltable_id=DATA/tableA.csv", "rtable_id=DATA/tableB.csv")),
}


@contextmanager
def busy_core() -> Iterator[None]:
    started: list[subprocess.Popen[bytes]] = []
    spin = [sys.executable, "-c", "while True: pass"]
    timer = threading.Timer(BUSY_FROM_SECOND, lambda: started.append(subprocess.Popen(spin)))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        for process in started:
            process.kill()
            process.wait()


def score_on_truth(submission: Path, data: Path, metric: str) -> float:
    """Apart from the kit's own readers and metrics."""
    truth = data.parent / "truth" / f"{data.name}.csv"
    given, true = (pandas.read_csv(file, index_col=0).iloc[:, -1] for file in (submission, truth))
    given = given.loc[true.index]
    if metric == "map":  # The query is the first text.
        queries = true.groupby(pandas.read_csv(data / "test.csv", index_col=0).iloc[:, 0])
        return fmean(average_precision_score(rows, given[rows.index]) for _, rows in queries if rows.any())
    return float({"pearson": pandas.Series.corr, "accuracy": accuracy_score, "f1": f1_score}[metric](true, given))


def run(name: str, row: Row, data: Path, workspace: Path, seconds: float) -> dict[str, Any]:
    def kit(command: str, *flags: object) -> None:
        arguments = [sys.executable, "-m", f"kit.{command}", "--workspace", workspace, *flags]
        subprocess.run(list(map(str, arguments)), check=True, stdout=sys.stderr)

    started = time.monotonic()
    with busy_core() if row.is_crowded else nullcontext():
        if row.told:
            kit("prepare", "--data", data, *(word.replace("=DATA/", f"={data}/") for word in row.told))
        flags = row.flags if row.told else ("--data", data, *row.flags)
        left = seconds - (time.monotonic() - started)
        kit("auto", "--budget", f"{left:.0f}s", "--name", "auto", "--verbose", *flags)
    result: dict[str, Any] = {"row": name, "budget": seconds, "took": round(time.monotonic() - started)}
    kit("blend", "--text-only", "--name", "text")
    for blend_name, suffix in (("auto", ""), ("text", ", text only")):
        blend = read_json(workspace / f"blends/{blend_name}/blend.json")
        metric, submission = blend["metric"], workspace / f"submissions/{blend_name}.csv"
        result |= {"metric": metric, f"claimed{suffix}": blend["metrics"][metric], f"members{suffix}": blend["members"]}
        if name in TASKS:
            result[f"test{suffix}"] = score_on_truth(submission, data, metric)
    return result


def table(results: list[dict[str, Any]]) -> str:
    """Each cell is the worst of its row's runs. For all the metrics here, higher is better."""
    lines = []
    for name, budget in dict.fromkeys((result["row"], result["budget"]) for result in results):
        runs = [result for result in results if (result["row"], result["budget"]) == (name, budget)]
        worst = [min(run[score] for run in runs) if score in runs[0] else None for score in SCORES]
        lines.append([name, runs[0]["metric"], len(runs), round(budget), max(run["took"] for run in runs), *worst])
    return format_table(["row", "metric", "runs", "budget, s", "longest, s", *SCORES], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nsurl", type=Path, metavar="DIR")
    parser.add_argument("--tasks", type=Path, metavar="DIR")
    parser.add_argument("--rows", nargs="+", choices=[*NSURL, *TASKS], help="default: all that have data")
    parser.add_argument("--runs", type=int, default=1, help="of each row")
    parser.add_argument("--seconds", type=float, help="a budget in place of each row's own")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the workspaces")
    parser.add_argument("--out", type=Path, default=Path("auto-results.jsonl"), help="each result is added as it ends")
    options = parser.parse_args()
    folders = dict.fromkeys(NSURL, options.nsurl) if options.nsurl else {}
    folders |= {name: options.tasks / name for name in TASKS} if options.tasks else {}
    if lacking := set(options.rows or ()) - set(folders):
        parser.error(f"give --nsurl or --tasks for {', '.join(sorted(lacking))}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    for name in list(options.rows or folders) * options.runs:
        row = (NSURL | TASKS)[name]
        kept = options.keep and tempfile.mkdtemp(prefix=f"{name}-", dir=options.keep)
        with nullcontext(kept) if kept else tempfile.TemporaryDirectory() as workspace:
            result = run(name, row, folders[name], Path(workspace), options.seconds or 60 * row.minutes)
        with options.out.open("a") as out:
            print(json.dumps(result), file=out)
    lines = options.out.read_text().splitlines() if options.out.exists() else []
    print(table(list(map(json.loads, lines))) if lines else "No results yet: give --nsurl or --tasks.")


if __name__ == "__main__":
    main()
