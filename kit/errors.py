"""List a blend's or a member's out-of-fold mistakes, worst first, and mark the labels that look wrong."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("errors", __doc__, "--out errors.csv", "lexical")
    parser.add_argument("name", nargs="?", metavar="NAME", help="a blend, or NAME[:SEED] (default: the best blend)")
    parser.add_argument("--out", metavar="F", help="write them all, with each member's prediction, for a spreadsheet")
    parser.switch("--force", "replace that file even if it has been edited")
    parser.add_own_metric()
    parser.add_from()
    parser.run(api.errors)


if __name__ == "__main__":
    main()
