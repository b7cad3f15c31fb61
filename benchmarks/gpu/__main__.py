"""Every GPU figure and check, within eight minutes and with no network. Results are written as they come.

python -m benchmarks.gpu --data DIR --out gpu.json
python -m benchmarks.gpu --data DIR --out gpu.json --rehearse    # on a CPU, at toy size; its times mean nothing

It exits with 1 if a check failed or did not finish, or a stage broke.
"""

import argparse
import logging
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kit.core.console import printable
from kit.core.files import write_json
from kit.data.reading.locate import SAMPLE_FOLDER
from kit.training import pool

if TYPE_CHECKING:
    from benchmarks.gpu.stages import Stage

# No stage may take all the time, since a broken graph can hang.
_LONGEST_SHARE = 0.4
_SECONDS_TO_STOP = 10


def _outcome(worker: pool.Worker, stage: "Stage", seconds: float) -> dict[str, Any]:
    worker.submit(job := pool.Job(" / ".join(stage.place), stage.work))
    if not worker.wait(seconds):
        return {"unfinished": f"stopped after {seconds:.0f} s; raise --minutes"}
    if error := job.error:  # Whatever one stage raises is a finding, and the others still run.
        return {"error": f"{type(error).__name__}: {error}", "traceback": str(error.__cause__)}
    return job.result


def _enter(results: dict[str, Any], place: Sequence[str], outcome: dict[str, Any]) -> None:
    for key in place[:-1]:
        results = results.setdefault(key, {})
    results[place[-1]] = outcome
    if trainer := results.get("Trainer", {}).get("pairs_a_second"):
        for side in results.values():
            if "pairs_a_second" in side:
                side["times_the_trainer"] = side["pairs_a_second"] / trainer


def _in_brief(outcome: dict[str, Any]) -> str:
    shown = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in outcome.items()}
    return printable(", ".join(f"{key} {value}" for key, value in shown.items() if key != "traceback"))


def run_stages(stages: Sequence["Stage"], environment: pool.Environment, end: float, out: Path, **facts: Any) -> bool:
    """One worker does them in turn, and is replaced after any trouble. Says whether all that ran went well."""
    results, went_well, longest = dict(facts), True, _LONGEST_SHARE * (end - time.monotonic())
    with ExitStack() as stack:
        worker = None
        for stage in stages:
            started = time.monotonic()
            if (left := end - started) <= 0:
                outcome = {"unfinished": "no time was left; raise --minutes"}
            else:
                if worker is None or stage.environment:
                    stack.close()
                    worker = stack.enter_context(pool.Worker(environment | (stage.environment or {}), logging.WARNING))
                outcome = _outcome(worker, stage, min(left, longest))
            if stage.environment or {"error", "unfinished"} & set(outcome):
                worker = None
            went_well &= "error" not in outcome and outcome.get("passed", stage.place[0] != "checks")
            _enter(results, stage.place, outcome)
            write_json(out, results)
            print(f"{' / '.join(stage.place)} ({time.monotonic() - started:.0f} s): {_in_brief(outcome)}", flush=True)
            if worker is None and stage is stages[0]:  # The others need what it sets up.
                return False
    return went_well


def main() -> None:
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=SAMPLE_FOLDER, help="the competition (default: the sample)")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--rehearse", action="store_true", help="run it all on a CPU, with stand-ins for the GPU")
    parser.add_argument("--minutes", type=float, default=8, help="stop then, whatever is left (default: 8)")
    options = parser.parse_args()
    if not options.data.exists():
        parser.error(f"--data {options.data} does not exist")
    if not options.minutes > 0:
        parser.error(f"--minutes is {options.minutes}; expected a number above 0")
    os.environ["HF_HUB_OFFLINE"] = "1"
    gpus = [""] if options.rehearse else pool.visible_gpus()
    if not gpus:
        parser.error("there is no GPU; --rehearse runs on a CPU")
    try:
        write_json(options.out, {})
    except OSError as error:
        parser.error(f"--out {options.out} cannot be written: {error.strerror}")
    from benchmarks.gpu.stages import Bench

    # The Trainer would spread over all GPUs that it sees. Toy products gain nothing from threads.
    environment = {"CUDA_VISIBLE_DEVICES": gpus[0]} | (pool.with_threads(1) if options.rehearse else {})
    with tempfile.TemporaryDirectory() as scratch:
        stages = Bench(options.data.absolute(), Path(scratch), options.rehearse).stages()
        end = started + 60 * options.minutes - _SECONDS_TO_STOP
        went_well = run_stages(stages, environment, end, options.out, rehearsal=options.rehearse)
    sys.exit(0 if went_well else 1)


if __name__ == "__main__":
    main()
