"""Choose, train and blend models within a time budget."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("auto", __doc__, "--budget 10m --data ~/nsurl")
    parser.add_argument("--budget", metavar="15m", help="default: 15m")
    parser.several("--checkpoint", "NAME", "hub names or folders to fine-tune before the kit's own choices")
    parser.switch("--plan", "print the members and their checkpoints, and train nothing")
    parser.switch("--text-only", "do not use the pair graph")
    parser.add_argument("--name", help="of the submission (default: a fresh one)")
    parser.add_no_weights()
    parser.add_data()
    parser.add_own_metric()
    parser.add_from()
    parser.run(api.auto)


if __name__ == "__main__":
    main()
