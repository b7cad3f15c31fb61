"""Build a folder to upload as a Kaggle dataset, for notebooks without internet."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("bundle", __doc__, "--owner me --checkpoint auto")
    parser.add_argument("--out", metavar="DIR", help="default: kaggle-bundle in the workspace")
    parser.several(
        "--checkpoint", "NAME", "hub names, folders, or a plan's: auto[-english|-arabic|-multilingual][-gpu]"
    )
    parser.several("--python", "3.12", "the Python versions to fetch wheels for (default: 3.11 3.12 3.13)")
    parser.add_argument("--owner", help="your Kaggle user name")
    parser.run(api.bundle)


if __name__ == "__main__":
    main()
