"""Predict new pairs with saved runs, and score them if they have labels."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("predict", __doc__, "--run esim pairs.csv --out predictions.csv")
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--run", required=True, metavar="NAME[:SEED]")
    parser.add_argument("--out", required=True, metavar="F")
    parser.add_argument("--model", metavar="FILE.py:CLASS", help="needed for a model of your own")
    parser.add_from()
    parser.add_reading("first", "second", "label", "id")
    parser.run(api.predict)


if __name__ == "__main__":
    main()
