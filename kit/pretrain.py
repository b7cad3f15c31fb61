"""Train embeddings on a corpus and the competition's questions."""

from kit import api
from kit.cli import Parser


def main() -> None:
    parser = Parser("pretrain", __doc__, "elmo --corpus ~/arabic-text", "word2vec --name small --set size=64")
    parser.add_argument("kind", help="word2vec, sent2vec or elmo")
    parser.several("--corpus", "PATH", "files or folders of plain or compressed UTF-8 text")
    parser.add_argument("--name", help="default: the kind, which is what models look for")
    parser.add_argument("--preset", help="default or paper")
    parser.add_set()
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_data()
    parser.run(api.pretrain)


if __name__ == "__main__":
    main()
