"""Predict new pairs with a blend or with saved runs, and score them if they have labels."""

from typing import Any

from kit import api
from kit.cli import Parser


def _predict_into_files(**arguments: Any) -> api.Result:
    if not {"out", "submission"} & set(arguments):
        raise api.InputError("give --out for the probabilities, --submission for the competition's layout, or both")
    return api.predict(**arguments)


def main() -> None:
    parser = Parser(
        "predict",
        __doc__,
        "hidden.csv --blend graph-1 --submission submission.csv",
        "pairs.csv --run esim --out predictions.csv",
    )
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--run", metavar="NAME[:SEED]", help="a name's saved runs")
    parser.add_argument("--blend", metavar="NAME", help="a blend, in place of --run")
    parser.add_argument("--out", metavar="F", help="write each id with its probabilities or grade, and its label")
    parser.add_argument("--submission", metavar="F", help="write the competition's own layout")
    parser.add_argument("--model", action="append", metavar="FILE.py:CLASS", help="once for each model of your own")
    parser.several("--checkpoint", "DIR", "where to look for a pretrained encoder that has moved")
    parser.switch("--any-script", "the pairs may be in other letters than the training pairs")
    parser.add_from()
    parser.add_reading("first", "second", "label", "id", joins=True)
    parser.run(_predict_into_files)


if __name__ == "__main__":
    main()
