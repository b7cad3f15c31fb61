"""Check and describe the competition's data, and fix the task, the folds and the metric."""

from kit import api
from kit.cli import Parser
from kit.core.metrics import metric_names


def main() -> None:
    parser = Parser("prepare", __doc__, "--data ~/nsurl", "--train a.xlsx --test b.csv --split grouped")
    parser.add_data()
    parser.add_argument("--train", metavar="F", help="the training pairs")
    parser.add_argument("--test", metavar="F", help="the test pairs")
    parser.add_argument("--sample-submission", metavar="F", help="gives the submission's layout; or none")
    parser.switch("--download", "fetch NSURL-2019 Task 8 into data/")
    parser.switch("--sample", "use the bundled, model-written sample")
    parser.add_argument("--folds", type=int, metavar="N", help="default: 5")
    parser.add_argument(
        "--split", help="auto (default: like the test set), stratified, or grouped: no question in two folds"
    )
    parser.add_argument("--assignment", metavar="F", help="take the folds from a table of id,fold")
    parser.add_argument("--metric", help=", ".join(metric_names()))
    parser.add_argument("--target", help="auto (default: from the labels), binary, classes or graded")
    parser.add_argument("--order", help="auto (default: from the labels), ordered, or symmetric: the texts may swap")
    parser.several("--context-column", "NAME", "text that models read beside the pair, or none")
    parser.add_argument("--group-column", metavar="NAME", help="its groups stay in one fold; or none")
    parser.several("--feature-column", "NAME", "your own numbers for the stacker, or none")
    parser.switch("--any-script", "the test pairs may be in other letters than the training pairs")
    parser.add_argument("--seed", type=int, help="of the split (default: 0)")
    parser.switch("--skip-bad-rows", "leave out and count training rows that cannot be read")
    parser.switch("--force", "replace the workspace's data and folds")
    parser.add_from()
    parser.several("--label-column", "NAME", "the header of the label column, or of one column for each class")
    parser.add_argument("--positive-label", metavar="TEXT", help="which of two labels means 1")
    parser.several("--unlabelled", "TEXT", "what stands for no label, such as -1; or none")
    parser.add_reading("first", "second", "id", joins=True)
    parser.run(api.prepare)


if __name__ == "__main__":
    main()
