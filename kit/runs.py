"""List the runs, or compare two names."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("runs", __doc__, "", "lexical esim")
    parser.add_argument("names", nargs="*", metavar="NAME[:SEED]")
    parser.add_from()
    parser.run(lambda names=(), **others: api.runs(*names, **others))


if __name__ == "__main__":
    main()
