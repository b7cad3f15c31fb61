"""Build a balanced dialect pair set from a parallel corpus, or score runs on it."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("dialect", __doc__, "build ~/MADAR_Corpus", "score --run elmo_focus elmo_dpad")
    parser.add_argument("action", help="build or score")
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="build: MADAR's folder or a table of dialect,msa,text; score: the pair set (default: dialect/pairs.csv)",
    )
    parser.several("--run", "NAME[:SEED]", "the runs to score")
    parser.add_argument("--out", metavar="PATH", help="build: the pair set; score: a folder for the probabilities")
    parser.add_argument("--seed", type=int, help="of the negatives (default: 0)")
    parser.add_argument("--model", metavar="FILE.py:CLASS", help="needed for a model of your own")
    parser.add_reading("first", "second")
    parser.run(api.dialect)


if __name__ == "__main__":
    main()
