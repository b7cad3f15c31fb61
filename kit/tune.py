"""Search a model's settings with Optuna. Start it several times for several workers."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("tune", __doc__, "--model esim --budget 30m")
    parser.add_argument("--model", required=True)
    parser.add_argument("--trials", type=int, metavar="N", help="for the whole study (default without --budget: 20)")
    parser.add_argument("--budget", metavar="30m", help="for this command")
    parser.several("--fold", "K", "the folds that score a trial (default: 0 1)", type=int)
    parser.add_set()
    parser.add_precision()
    parser.add_argument("--name", help="of the study (default: the model's)")
    parser.add_data()
    parser.add_own_metric()
    parser.add_from()
    parser.run(api.tune)


if __name__ == "__main__":
    main()
