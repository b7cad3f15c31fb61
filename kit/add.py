"""Check a teammate's predictions, and store them as runs."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("add", __doc__, "--name sara-xlmr --oof oof.csv --test test_probabilities.csv")
    parser.add_argument("--name", required=True)
    parser.add_argument("--oof", required=True, metavar="F", help="id,prediction,fold for every training pair")
    parser.add_argument("--test", required=True, metavar="F", help="id,prediction for every test pair")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--assignment", metavar="F", help="id,fold: the folds they used, if --oof has no fold column")
    parser.add_argument("--join", help="where both fit: id (the training file's own) or position (from 0)")
    parser.switch("--force", "replace the name's runs")
    parser.add_reading("id", "probability")
    parser.run(api.add)


if __name__ == "__main__":
    main()
