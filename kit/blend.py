"""Vote, average or stack the runs into a submission."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser(
        "blend", __doc__, "", "--method vote --runs mbert --top 4", "--method vote --files a.csv b.csv c.csv"
    )
    parser.several("--runs", "NAME[:SEED]", "default: all")
    parser.several("--exclude", "NAME[:SEED]", "leave these out")
    parser.add_argument("--method", help="auto (default), vote, mean, greedy, stack or graph")
    parser.add_argument("--top", type=int, metavar="N", help="only the best N seeds vote")
    parser.switch("--text-only", "do not use the pair graph")
    parser.add_argument(
        "--positive-rate", metavar="R|auto", help="the test set's share of positives, if it differs from training's"
    )
    parser.several("--files", "F", "finished submissions: a vote over labels, or the mean of probabilities")
    parser.add_argument("--name", help="default: a fresh one")
    parser.switch("--force", "replace the blend of that name")
    parser.add_own_metric()
    parser.add_from()
    parser.add_reading("id", "label")
    parser.run(api.blend)


if __name__ == "__main__":
    main()
