"""Show and keep the ledger of submissions and their scores."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser(
        "leaderboard", __doc__, "", "record graph-1 --public 96.499", "check my.csv", "submit graph-1", "sync"
    )
    parser.add_argument("action", nargs="?", help="record, check, submit or sync")
    parser.add_argument("target", nargs="?", metavar="NAME|FILE")
    parser.add_argument("--public", metavar="X", help="0.96499 or 96.499; a loss as it stands")
    parser.add_argument("--private", metavar="Y")
    parser.add_argument("--note", help="record: kept in the ledger; submit: added to the message")
    parser.add_argument(
        "--competition", metavar="SLUG", help="the name in its address; needed once, unless it is NSURL"
    )
    parser.add_argument("--notebook", metavar="OWNER/SLUG", help="submit: enter a notebook in a code competition")
    parser.add_argument("--version", type=int, metavar="N", help="the notebook's version")
    parser.switch("--published", "also show the published results on NSURL")
    parser.switch("--force", "correct a recorded score, or send a file again")
    parser.add_from()
    parser.add_reading("id", "label")
    parser.run(api.leaderboard)


if __name__ == "__main__":
    main()
