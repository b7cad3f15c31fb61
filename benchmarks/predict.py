"""`predict --blend` on a multiple of the test file, beside the time that its members need for the same pairs.

python -m benchmarks.predict --data DIR --times 10
python -m benchmarks.predict --workspace DIR --blend NAME    # a blend of your own
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.growth import marked
from kit import api
from kit.blends.stored import load_blend
from kit.core.console import format_table
from kit.core.files import write_csv
from kit.members.loading import load_model
from kit.members.recipes import stored_text_steps
from kit.members.saved_models import SavedModels
from kit.workspace.layout import Workspace
from kit.workspace.new_pairs import read_pairs_to_predict
from kit.workspace.prepared_files import load_prepared
from kit.workspace.runs import load_run

Clock = Callable[[], float]


def train(data: Path, workspace: Path, name: str) -> None:
    """Predicting takes as long after one epoch as after many."""
    api.prepare(data, workspace=workspace, quiet=True)
    api.train("lexical", settings={"augment": "none"}, workspace=workspace, quiet=True)
    api.train("esim", settings={"epochs": 1, "augment": "none"}, workspace=workspace, quiet=True)
    api.blend(method="graph", name=name, workspace=workspace, quiet=True)


def write_multiple(workspace: Path, file: Path, times: int) -> int:
    test = load_prepared(Workspace(workspace), check_sources=False).test
    copies = [test.map_text(partial(marked, copy=copy)) for copy in range(times)]
    pairs = [pair for copy in copies for pair in zip(copy.first, copy.second, strict=True)]
    write_csv(file, ("id", "question1", "question2"), ((row, *pair) for row, pair in enumerate(pairs)))
    return len(pairs)


def whole_command(workspace: Path, blend: str, file: Path, clock: Clock) -> tuple[float, float]:
    """Its seconds, and those of them in which members were loaded or predicted."""
    in_members = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = clock(), function(*arguments)
            in_members.append(clock() - start)
            return result

        return call

    start = clock()
    with patch.multiple(SavedModels, open=timed(SavedModels.open), predict_by_seed=timed(SavedModels.predict_by_seed)):
        api.predict(file, blend=blend, out=file.with_name("out.csv"), workspace=workspace, quiet=True)
    return clock() - start, sum(in_members)


def runs_one_by_one(workspace: Path, blend: str, file: Path, clock: Clock) -> float:
    """Each needed run is loaded and asked about the whole file. Nothing is blended or written."""
    opened, pairs = Workspace(workspace), read_pairs_to_predict(file, api.ReadOptions(), None)[1]
    stored = load_blend(opened, load_prepared(opened, check_sources=False), blend)
    start = clock()
    for seed in stored.needed:
        runs = [load_run(opened, key) for key in stored.predicting_keys[seed]]
        prepared = pairs.map_text(stored_text_steps(runs[0]))
        for run in runs:
            load_model(run).predict(prepared)
    return clock() - start


def with_peak(function: Callable[..., Any], *arguments: object) -> tuple[Any, int]:
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def afresh(function: Callable[..., Any], *arguments: object) -> tuple[Any, int]:
    """What it returns in a new process, whose caches are empty, and that process's peak memory in MiB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(with_peak, function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="train lexical, esim and their graph blend on these files first")
    parser.add_argument("--workspace", type=Path, help="default: a temporary one")
    parser.add_argument("--blend", default="graph")
    parser.add_argument("--times", type=int, nargs="+", default=[10])
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for a machine that is busy")
    options = parser.parse_args()
    if not (options.data or options.workspace):
        parser.error("give --data or --workspace")
    clock, rows = time.process_time if options.cpu_time else time.perf_counter, []
    with tempfile.TemporaryDirectory() as scratch:
        workspace, file = options.workspace or Path(scratch, "workspace"), Path(scratch, "pairs.csv")
        if options.data:
            afresh(train, options.data, workspace, options.blend)
        for times in options.times:
            count, _ = afresh(write_multiple, workspace, file, times)
            (whole, in_members), peak = afresh(whole_command, workspace, options.blend, file, clock)
            alone, peak_alone = afresh(runs_one_by_one, workspace, options.blend, file, clock)
            rows += [
                [f"{count:,}", "predict --blend", f"{whole:.1f}", "", peak],
                ["", "of which in its members", f"{in_members:.1f}", f"{whole / in_members:.2f}", ""],
                ["", "the members' runs, one by one", f"{alone:.1f}", f"{whole / alone:.2f}", peak_alone],
            ]
    print(format_table(["pairs", "work", "seconds", "predict / this", "peak MiB"], rows))


if __name__ == "__main__":
    main()
