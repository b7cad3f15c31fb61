"""Write one self-contained HTML page about the runs and submissions."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("report", __doc__, "--out report.html")
    parser.add_argument("--out", metavar="F", help="default: report.html in the workspace")
    parser.add_own_metric()
    parser.add_from()
    parser.run(api.report)


if __name__ == "__main__":
    main()
