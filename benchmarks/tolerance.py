"""How far `predict` lies from the test predictions that a run stored when it was trained.

    python -m benchmarks.tolerance --data DIR --models lexical esim minilm --precisions fp32 bf16

Each model is trained on fold 0. It then predicts the test pairs again, shuffled and in two files, so that the batches
are other ones.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from kit import api
from kit.core.console import format_table
from kit.core.settings import parse_assignments


def differences(workspace: Path, name: str) -> list[object]:
    stored = api.probabilities(name, "test", workspace=workspace).sample(frac=1, random_state=0)
    halves = (stored[["id", "question1", "question2"]][start::2] for start in (0, 1))
    again = np.empty(len(stored))
    for start, half in enumerate(halves):
        again[start::2] = api.predict(half, run=name, workspace=workspace, quiet=True).to_frame().probability
    gaps = np.abs(again - stored.probability)
    return [len(gaps), f"{gaps.mean():.1e}", f"{gaps.max():.1e}", int(((again >= 0.5) != stored.prediction).sum())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a binary competition (default: the bundled sample)")
    parser.add_argument("--models", nargs="+", default=["lexical", "esim", "minilm"])
    parser.add_argument("--precisions", nargs="+", default=["fp32"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        workspace, settings = Path(folder), parse_assignments(arguments.set)
        api.prepare(arguments.data, sample=arguments.data is None, workspace=workspace, quiet=True)
        for model in arguments.models:
            for precision in arguments.precisions:
                name = f"{model}-{precision}"
                api.train(model, name=name, fold=0, precision=precision, settings=settings, workspace=workspace)
                rows.append([model, precision, *differences(workspace, name)])
    print(format_table(["model", "trained in", "pairs", "mean difference", "largest", "labels changed"], rows))


if __name__ == "__main__":
    main()
