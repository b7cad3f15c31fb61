"""How far `predict` lies from the test predictions that a run stored, for each model and precision.

python -m benchmarks.tolerance --data DIR --pairs 1000 --precision fp32 bf16
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas

from benchmarks.predict import afresh
from kit import api
from kit.core.console import format_table
from kit.core.files import write_csv
from kit.data.pairs import rows_of
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import load_prepared

MODELS = ["lexical", "align", "esim", "bert_esim", "minilm"]


def prepare_part(data: Path, pairs: int, workspace: Path) -> None:
    """The first training pairs of a binary task, and a third as many test pairs."""
    api.prepare(data, workspace=workspace / "whole", quiet=True)
    whole = load_prepared(Workspace(workspace / "whole"))
    write_csv(workspace / "data/train.csv", ("question1", "question2", "label"), rows_of(whole.train)[:pairs])
    test = zip(range(pairs // 3), whole.test.first, whole.test.second, strict=False)
    write_csv(workspace / "data/test.csv", ("id", "question1", "question2"), test)
    api.prepare(split="stratified", workspace=workspace, quiet=True)


def differences(name: str, workspace: Path) -> np.ndarray:
    """Every second test pair is predicted, in reverse order, so that the batches differ from those of training."""
    stored = api.probabilities(name, "test", workspace=workspace)[::-2]
    pairs = pandas.DataFrame(stored[["id", "question1", "question2"]])
    computed = api.predict(pairs, run=name, workspace=workspace, quiet=True).to_frame()
    return np.abs(computed.probability.to_numpy() - stored.probability.to_numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pairs", type=int, default=1000, help="how many training pairs to use")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--precision", nargs="+", default=["fp32", "bf16"])
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        prepare_part(options.data, options.pairs, workspace := Path(scratch))
        for precision in options.precision:
            for model in options.models:
                name = f"{model}-{precision}"
                api.train(model, name=name, fold=0, precision=precision, workspace=workspace)
                found, _ = afresh(differences, name, workspace)  # A new process has no cached encodings.
                rows.append([model, precision, f"{found.mean():.1e}", f"{found.max():.1e}"])
                print(*rows[-1], flush=True)
    print(format_table(["model", "trained in", "mean difference", "largest"], rows))


if __name__ == "__main__":
    main()
