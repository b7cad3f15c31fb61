"""The winner's Table 5 for any name: its seeds, the votes of the best three or more, and the seeds' mean.

python -m benchmarks.votes --runs cnn --workspace DIR
"""

import argparse
from pathlib import Path

import numpy as np
import pandas

from kit import api
from kit.core.bootstrap import format_interval
from kit.core.metrics import decide
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import load_prepared
from kit.workspace.runs import load_runs

_FEWEST_VOTERS = 3


def vote_table(name: str, folder: Path) -> pandas.DataFrame:
    """Stores the blends `vote-3` onwards and `NAME-mean`. `beats` counts the seeds behind by more than noise."""
    workspace = Workspace.at(folder)
    prepared, seeds = load_prepared(workspace), dict[str, np.ndarray]()
    for run in load_runs(workspace):
        if run.key.name == name and run.key.fold is not None:
            column = seeds.setdefault(f"{name}:{run.key.seed}", np.full(len(prepared.train), np.nan))
            column[prepared.rows_in(run.key.fold)] = decide(run.out_of_fold(prepared))
    if len(seeds) < _FEWEST_VOTERS or np.isnan(list(seeds.values())).any():
        raise api.InputError(f"a vote needs {_FEWEST_VOTERS} or more seeds of {name}, each on all folds")

    decisions, tops = dict(seeds), {f"vote-{top}": top for top in range(_FEWEST_VOTERS, len(seeds) + 1)}
    for blend in (*tops, f"{name}-mean"):
        method, top = "vote" if blend in tops else "mean", tops.get(blend)
        api.blend(runs=[name], method=method, top=top, name=blend, force=True, workspace=folder, quiet=True)
        decisions[blend] = pandas.read_csv(workspace / f"blends/{blend}/oof.csv")["prediction"].to_numpy()

    bootstrap, rows = prepared.bootstrap(np.arange(len(prepared.train))), []
    best = max(seeds.values(), key=lambda decided: (decided == prepared.train.labels).sum())
    for title, decided in decisions.items():
        scores, (gain, error) = bootstrap.describe(decide(decided)), bootstrap.difference(decided, best)
        gaps = [bootstrap.difference(decided, seed) for seed in seeds.values()]
        beats = sum(gap > 1.96 * noise for gap, noise in gaps)
        rows.append((title, scores["accuracy"], format_interval(scores, "accuracy"), gain, error, beats))
    return pandas.DataFrame(rows, columns=["name", "accuracy", "interval", "over best seed", "paired error", "beats"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", required=True, metavar="NAME", help="a name with three or more seeds")
    parser.add_argument("--workspace", type=Path, default=Path(), metavar="DIR")
    options = parser.parse_args()
    try:
        print(vote_table(options.runs, options.workspace).to_string(index=False, float_format="{:.4f}".format))
    except api.InputError as error:
        parser.exit(error.exit_status, f"error: {error}\n")


if __name__ == "__main__":
    main()
