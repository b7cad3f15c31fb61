"""`blend` on a task with many classes, beside the same pairs with their classes merged into three.

python -m benchmarks.classes --data DIR    # train.csv with a column `label`, and test.csv
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas

from kit import api
from kit.core.console import format_table


def measure(train: pandas.DataFrame, test: Path, folds: int, workspace: Path) -> list[object]:
    api.prepare(train=train, test=test, folds=folds, workspace=workspace, quiet=True)
    api.train("lexical", weights=False, workspace=workspace, quiet=True)
    start = time.process_time()
    result = api.blend(workspace=workspace, quiet=True)
    return [train.label.nunique(), round(time.process_time() - start), result.method, result.metrics["accuracy"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--folds", type=int, default=2)
    options = parser.parse_args()
    many = pandas.read_csv(options.data / "train.csv", dtype=str, keep_default_na=False)
    three = many.assign(label=["abc"[number % 3] for number in pandas.factorize(many.label)[0]])
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            measure(train, options.data / "test.csv", options.folds, Path(folder, name))
            for name, train in (("many", many), ("three", three))
        ]
    print(format_table(["classes", "processor seconds", "method", "accuracy"], rows))


if __name__ == "__main__":
    main()
