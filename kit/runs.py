"""List the runs, compare two members or blends, or delete runs."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("runs", __doc__, "", "lexical esim", "--delete esim:1")
    parser.add_argument("names", nargs="*", metavar="NAME[:SEED]")
    parser.several("--delete", "NAME[:SEED]", "delete these runs, unless a blend was made from them")
    parser.switch("--force", "delete even a blend's member")
    parser.add_own_metric()
    parser.add_from()
    parser.run(lambda names=(), **others: api.runs(*names, **others))


if __name__ == "__main__":
    main()
