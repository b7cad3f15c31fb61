"""Train a model on the folds, and store its out-of-fold and test probabilities."""

from typing import Any

from kit import api
from kit.cli import Parser


def _train_or_list(**arguments: Any) -> api.Result:
    return api.models(arguments.get("model")) if arguments.pop("list", False) else api.train(**arguments)


def main() -> None:
    parser = Parser("train", __doc__, "--model lexical", "--model cnn --seed 0 1 2 --set epochs=4 --name cnn-short")
    parser.add_argument("--model", help="a name from --list, or path/to/file.py:Class")
    parser.switch("--list", "show the models, or with --model its settings")
    parser.several("--fold", "K", "default: all", type=int)
    parser.switch("--full", "fit on all labelled pairs; it predicts the test set only")
    parser.several("--seed", "S", "default: 0", type=int)
    parser.add_argument("--preset", help="default (practical on two cores), or paper (as published)")
    parser.add_argument("--config", metavar="F", help="settings from a run.json or from tune")
    parser.add_set()
    parser.add_precision()
    parser.add_argument("--capture", help="on: replay each step on a GPU as a CUDA graph; off; or auto (default)")
    parser.several("--log-with", "NAME", "send a network's curves to tensorboard, wandb, mlflow or another tracker")
    parser.several("--extra", "FILE", "more labelled pairs to train on; one that repeats a training pair corrects it")
    parser.several("--pseudo", "NAME", "also train on the test pairs that these members are sure of")
    parser.add_argument("--name", help="default: the model's")
    parser.add_no_weights()
    parser.switch("--force", "train finished runs again; with other settings, replace all runs of the name")
    parser.add_argument("--time-limit", metavar="11h", help="stop then with exit status 3, ready to resume")
    parser.add_data()
    parser.add_from()
    parser.add_reading("first", "second", "label")
    parser.run(_train_or_list)


if __name__ == "__main__":
    main()
