"""Processor time and peak memory of the commands, on the data and on a multiple of it.

python -m benchmarks.growth --data DIR --times 10
python -m benchmarks.growth --data DIR --hub          # the graph alone, on 400,000 pairs around a hub
python -m benchmarks.growth --data DIR --quora 0.1    # auto's members, on this share of Quora's size
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks.random_encoder import write_random_encoder
from kit import api
from kit.core.console import format_table
from kit.core.files import write_csv
from kit.data.augmentation.augment import Row
from kit.data.pairs import rows_of
from kit.data.reading.pair_files import read_test_file, read_training_file
from kit.workspace.disk import bytes_in, format_bytes

MEMBERS = 20
HUB_COPIES, HUB_PAIRS = 33, 5000
GRAPH = "blend --method graph --runs m0 m1"
QUORA_TRAINING_PAIRS, QUORA_TEST_PAIRS = 400_000, 2_300_000
# A small encoder, one epoch and narrow networks save time, and memory that does not grow with the data.
# The encoder is just wide enough for word states of the usual size.
ENCODER = {"num_hidden_layers": 1, "hidden_size": 128, "intermediate_size": 32, "num_attention_heads": 2}
# With so many word pieces, NSURL's questions come out about as long as MiniLM's tokenizer makes them.
PIECES = 3000
SMALL, NARROW = "checkpoint={workspace}/encoder", "epochs=1 batch_size=256 hidden_size=8 embedding_size=8"
AT_QUORAS_SIZE = {
    "lexical": "train --model lexical --fold 0",
    "bert_esim": f"train --model bert_esim --fold 0 --set {SMALL} {NARROW} networks=none",
    "align": f"train --model align --fold 0 --set {SMALL}",
    "esim": f"train --model esim --fold 0 --set {NARROW}",
    "transformer": f"train --model transformer --fold 0 --set {SMALL} epochs=1 batch_size=128",
    "blend": "blend --runs m0 m1",
}
COMMANDS = (
    "prepare",
    "train --model lexical --fold 0 --no-weights",
    "train --model esim --fold 0 --no-weights --set epochs=1",
    "blend --text-only",
    GRAPH,
    "leaderboard",
    "train --help",
)
# A child's peak memory starts at its parent's, so a small process does the starting.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def marked(question: str, copy: int) -> str:
    """Each copy has questions of its own, so the vocabulary and the graph grow with the data."""
    return f"{question.rstrip('؟? ')}{copy}" if copy else question


def copies(rows: Sequence[Row], wanted: int) -> list[Row]:
    endless = ((marked(first, copy), marked(second, copy), label) for copy in count() for first, second, label in rows)
    return list(islice(endless, wanted))


def write_multiple(
    data: Path, workspace: Path, times: int = 1, hub: int = 0, sizes: tuple[int, int] | None = None
) -> tuple[np.ndarray, int]:
    """`sizes` are the numbers of training and test pairs, in place of `times`. Returns the labels and the test size."""
    train = rows_of(read_training_file(data / "train.csv", api.ReadOptions()).pairs)
    test = read_test_file(data / "test.csv", api.ReadOptions()).pairs
    sizes = sizes or (times * len(train), times * len(test))
    rows = copies(train, sizes[0])
    rows += [(train[0][0], second, label) for _, second, label in rows[:: len(rows) // hub][:hub]] if hub else []
    write_csv(workspace / "data/train.csv", ("question1", "question2", "label"), rows)
    tests = copies([(first, second, 0) for first, second in zip(test.first, test.second, strict=True)], sizes[1])
    numbered = ((row, first, second) for row, (first, second, _) in enumerate(tests))
    write_csv(workspace / "data/test.csv", ("id", "question1", "question2"), numbered)
    return np.array([row[2] for row in rows]), len(tests)


def add_members(workspace: Path, labels: np.ndarray, test_rows: int, members: int = MEMBERS) -> None:
    """Noisy copies of the labels: they are here to be read and blended, and their scores mean nothing."""
    random = np.random.default_rng(0)
    for member in range(members):
        noisy = (0.3 + 0.4 * labels + random.normal(0, 0.3, len(labels))).clip(0, 1)
        write_csv(workspace / "oof.csv", ("id", "probability"), enumerate(noisy.round(6).tolist()))
        write_csv(workspace / "test.csv", ("id", "probability"), enumerate(random.random(test_rows).round(6).tolist()))
        files = {"oof": "oof.csv", "test": "test.csv", "assignment": "folds/assignment.csv"}
        api.add(f"m{member}", **{part: workspace / file for part, file in files.items()}, workspace=workspace)


def cost(command: str, workspace: Path) -> str:
    words = [word.format(workspace=workspace) for word in f"kit.{command}".split()]
    arguments = [sys.executable, "-m", *words, "--workspace", str(workspace)]
    measured = subprocess.run([sys.executable, "-c", MEASURE, *arguments], check=True, stdout=subprocess.PIPE)
    seconds, peak = map(float, measured.stdout.split()[-2:])
    return f"{seconds:.1f} s, {peak / 1024:,.0f} MiB"


def hub_cost(data: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        labels, test_rows = write_multiple(data, workspace, HUB_COPIES, HUB_PAIRS)
        cost("prepare", workspace)
        add_members(workspace, labels, test_rows, members=2)
        return f"{GRAPH} on {len(labels):,} training and {test_rows:,} test pairs: {cost(GRAPH, workspace)}"


def quora_costs(data: Path, share: float, steps: Sequence[str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace, sizes = Path(scratch), (round(share * QUORA_TRAINING_PAIRS), round(share * QUORA_TEST_PAIRS))
        labels, test_rows = write_multiple(data, workspace, sizes=sizes)
        questions = read_training_file(data / "train.csv", api.ReadOptions()).pairs.questions()
        write_random_encoder(workspace / "encoder", questions, PIECES, ENCODER)
        yield f"prepare, on {len(labels):,} training and {test_rows:,} test pairs: {cost('prepare', workspace)}"
        for step in steps:
            add_members(workspace, labels, test_rows, members=2 if step == "blend" else 0)
            used = cost(AT_QUORAS_SIZE[step], workspace)
            yield f"{step}: {used}; the workspace now has {format_bytes(bytes_in(workspace))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--hub", action="store_true")
    parser.add_argument("--quora", type=float, metavar="SHARE")
    parser.add_argument("--steps", nargs="+", choices=AT_QUORAS_SIZE, default=AT_QUORAS_SIZE, help="of --quora")
    options, columns = parser.parse_args(), {}
    if options.hub:
        print(hub_cost(options.data))
        return
    if options.quora:
        for line in quora_costs(options.data, options.quora, options.steps):
            print(line, flush=True)
        return
    for times in (1, options.times):
        with tempfile.TemporaryDirectory() as scratch:
            workspace = Path(scratch)
            labels, test_rows = write_multiple(options.data, workspace, times)
            costs = [cost(command, workspace) for command in COMMANDS[:3]]
            add_members(workspace, labels, test_rows)
            columns[f"{len(labels):,} pairs"] = costs + [cost(command, workspace) for command in COMMANDS[3:]]
    print(format_table(["command", *columns], zip(COMMANDS, *columns.values(), strict=True)))


if __name__ == "__main__":
    main()
