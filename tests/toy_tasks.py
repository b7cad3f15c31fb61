"""Small competitions of every kind of task, easy enough for any model to learn. The text is made from word lists."""

import random

import toys

CLASSES = ("other", "part", "same")


def graded_rows(count, seed=0):
    """The grade, from 0 to 5, is the share of four words that the texts have in common."""
    chance, rows = random.Random(seed), []
    for row in range(count):
        words, kept = chance.sample(toys.FOOD, 4), row % 5
        texts = [" ".join(words), " ".join(words[:kept] + chance.sample(toys.TRAVEL, 4 - kept))]
        rows.append((*chance.sample(texts, 2), 1.25 * kept))
    return rows


def class_rows(count, seed=0):
    """The texts share none, half or all of their words."""
    chance, rows = random.Random(seed), []
    for row in range(count):
        words, kept = chance.sample(toys.FOOD, 4), 2 * (row % 3)
        other = chance.sample(words[:kept] + chance.sample(toys.TRAVEL, 4 - kept), 4)
        rows.append((*chance.sample([" ".join(words), " ".join(other)], 2), CLASSES[row % 3]))
    return rows


def ordered_rows(count, seed=0):
    """Label 1: the second text is a part of the first. Label 0: the reverse. A model blind to order scores 0.5."""
    chance, rows = random.Random(seed), []
    for row in range(count):
        words = chance.sample(toys.FOOD + toys.TRAVEL, chance.randint(4, 7))
        whole, part = " ".join(words), " ".join(words[: chance.randint(2, len(words) - 2)])
        rows.append((whole, part, 1) if row % 2 else (part, whole, 0))
    return rows


def whole_rows(count, seed=0):
    return [(*row[:2], round(row[2] / 1.25)) for row in graded_rows(count, seed)]


def search_rows(count, seed=0):
    """Each query has five candidates, and the right one shares two of its words."""
    chance, rows = random.Random(seed), []
    for query in (chance.sample(toys.FOOD, 4) for _ in range(count // 5)):
        for place, kept in enumerate([2, *chance.choices([0, 0, 1, 2], k=4)]):
            rows.append((" ".join(query), " ".join(query[:kept] + chance.sample(toys.TRAVEL, 3)), int(place == 0)))
    return rows


ROWS = {
    "whole": whole_rows,
    "search": search_rows,
    "binary": toys.easy_rows,
    "ordered": ordered_rows,
    "classes": class_rows,
    "graded": graded_rows,
}


def write_task(folder, kind, train=180, test=30, *, class_columns=False, columns=False):
    """Write a competition that `prepare` reads with no flag. Returns the test pairs' labels as the files spell them.

    `class_columns` gives the sample a column for each class, so the metric is log loss. `columns` adds `context`,
    which `prepare` takes by itself, and `topic` and `hint` for --group-column and --feature-column.
    """
    folder.mkdir(parents=True, exist_ok=True)
    more = ["context", "topic", "hint"] if columns else []

    def with_columns(rows):
        chance, known = random.Random(len(rows)), sorted({row[2] for row in rows})
        for number, (first, second, label) in enumerate(rows):
            hint = round(known.index(label) + chance.gauss(0, 0.3), 3)
            yield first, second, *[chance.choice(toys.UNSEEN), f"topic {number // 7}", hint][: len(more)], label

    learnt, tested = (list(with_columns(ROWS[kind](*size))) for size in ((train, 0), (test, 1)))
    texts = ["question1", "question2"] if kind == "binary" else ["text1", "text2"]
    ids = [f"t{row}" for row in range(test)]
    toys.write_csv(folder / "train.csv", [*texts, *more, "label"], learnt)
    test_rows = [(name, *row[:-1]) for name, row in zip(ids, tested, strict=True)]
    toys.write_csv(folder / "test.csv", ["id", *texts, *more], test_rows)
    filler = {"label": {"classes": "same", "graded": 2.5}.get(kind, 0)}
    if class_columns:
        filler = dict.fromkeys(CLASSES[::-1], 0.333) if kind == "classes" else {"0": 0.5, "1": 0.5}
    toys.write_csv(folder / "sample_submission.csv", ["id", *filler], [(name, *filler.values()) for name in ids])
    return [row[-1] for row in tested]
