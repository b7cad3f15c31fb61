"""Small data, checkpoints and helpers for the tests. All text here is model-written."""

import csv
import json
import os
import random
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from kit import api
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import load_prepared

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("KIT_TEST_DATA", ROOT.parent / "shared" / "data")).absolute()
ON_GPU = bool(os.environ.get("KIT_TEST_GPU"))
FOOD = ["خبز", "عسل", "تمر", "زيت", "حليب", "ثوم", "بصل", "جبن", "سمك", "ملح", "سكر", "لحم"]
TRAVEL = ["قطار", "مطار", "فندق", "تذكره", "جواز", "حقيبه", "سفينه", "رحله", "خريطه", "طريق"]
UNSEEN = ["نجم", "قمر"]
SMALL_CNN = {"epochs": 3, "batch_size": 16, "embedding_size": 16, "filters": 8, "dropout": 0.1, "augment": "none"}


def easy_rows(count, seed=0):
    """Label 1: nearly the same words. Label 0: words of another topic."""
    chance, rows = random.Random(seed), []
    for row in range(count):
        words = chance.sample(FOOD, chance.randint(2, 6))
        other = [*words, chance.choice(FOOD)] if row % 2 else chance.sample(TRAVEL, chance.randint(1, 6))
        rows.append((" ".join(words), " ".join(other), row % 2))
    return rows


def write_csv(path, header, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return Path(path)


def read_csv(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(Path(path).read_text())


def column(path, name="probability"):
    return np.array([float(row[name]) for row in read_csv(path)])


def write_competition(folder, train, test):
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "train.csv", ["question1", "question2", "label"], train)
    write_csv(
        folder / "test.csv",
        ["question1", "question2", "QuestionPairID"],
        [(*row[:2], f"t{i}") for i, row in enumerate(test)],
    )
    return folder


def prepared(folder="."):
    return load_prepared(Workspace.at(folder))


def with_flipped_fold(source, target, fold):
    """Prepare `target` with the data and folds of `source`, but the labels of one fold flipped."""
    data = prepared(source)
    labels = np.where(data.folds == fold, 1 - data.train.labels, data.train.labels)
    rows = zip(data.train.first, data.train.second, labels, strict=True)
    write_competition(target / "data", rows, [])
    write_csv(
        target / "data/test.csv",
        ["id", "question1", "question2"],
        zip(data.test_ids, data.test.first, data.test.second, strict=True),
    )
    api.prepare(assignment=source / "folds/assignment.csv", metric=data.metric.name, workspace=target)
    return target


def add_member(name, out_of_fold, test, seed=0, workspace=".", **options):
    folder = Path(workspace)
    rows = zip(range(len(out_of_fold)), out_of_fold, prepared(folder).folds, strict=True)
    oof = write_csv(folder / "their-oof.csv", ["id", "probability", "fold"], rows)
    tested = write_csv(
        folder / "their-test.csv", ["id", "probability"], zip(prepared(folder).test_ids, test, strict=True)
    )
    api.add(name, oof=oof, test=tested, seed=seed, workspace=folder, **options)


def snapshot(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and ".locks" not in path.parts
    }


def offered(message):
    """The arguments of each command that a question ends with, the likeliest first."""
    return [shlex.split(line)[3:] for line in message.splitlines()[::-1] if line.startswith("python -m kit.prepare")]


def flags(settings):
    return ["--set", *(f"{key}={value}" for key, value in settings.items())]


def start(*arguments, **environment):
    """A real `python ...` process that finds the kit."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, text=True, **pipes)


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return out


def tiny_checkpoint(folder, model_type="bert", words=()):
    import torch
    import transformers

    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FOOD, *TRAVEL, *UNSEEN, *words])
    transformers.BertTokenizer(
        vocab={token: row for row, token in enumerate(tokens)}, do_lower_case=False
    ).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokens), max_position_embeddings=140, pad_token_id=0, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder
