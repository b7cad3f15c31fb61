"""Augmentations of the training pairs. They see one run's training folds and nothing else."""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from itertools import combinations, pairwise

import numpy as np

from kit.core.failures import unknown
from kit.core.task import Task
from kit.data.augmentation import noise
from kit.data.augmentation.contrasts import contrasting_negatives
from kit.data.folds.assignment import components
from kit.data.pairs import Pairs, labelled_pairs, rows_of
from kit.data.transitivity import is_transitive

Row = tuple[str, str, int]
# A group of n questions implies n * n / 2 pairs, so larger ones are left as they are.
LARGEST_GROUP = 50


def _unordered(rows: list[Row]) -> list[Row]:
    distinct: dict[Row, Row] = {}
    for first, second, label in rows:
        distinct.setdefault((min(first, second), max(first, second), label), (first, second, label))
    return list(distinct.values())


def _groups(rows: list[Row]) -> dict[str, list[str]]:
    """Each question's group: those that label-1 pairs connect it with, itself included."""
    pairs = labelled_pairs(rows)
    questions, ends = pairs.numbered()
    members = defaultdict(list)
    for question, group in zip(questions, components(len(questions), ends[pairs.labels == 1]).tolist(), strict=True):
        members[group].append(question)
    return {
        question: group if len(group) <= LARGEST_GROUP else [question]
        for group in members.values()
        for question in group
    }


def _positive_transitive(rows: list[Row], _: random.Random) -> list[Row]:
    groups = [group for question, group in _groups(rows).items() if question == group[0]]
    return _unordered(rows + [(first, second, 1) for group in groups for first, second in combinations(group, 2)])


def _negative_transitive(rows: list[Row], _: random.Random) -> list[Row]:
    groups, added = _groups(rows), []
    for first, second, label in rows:
        if label == 0:
            added += [(other, second, 0) for other in groups[first]] + [(first, other, 0) for other in groups[second]]
    return _unordered(rows + added)


def _consistent(rows: list[Row], _: random.Random) -> list[Row]:
    """Drop label 0 from pairs that also have label 1, or whose questions are the same, unless no 0 would be left."""
    positive = {frozenset(row[:2]) for row in rows if row[2] == 1}
    kept = [row for row in rows if row[2] == 1 or (row[0] != row[1] and frozenset(row[:2]) not in positive)]
    return kept if any(row[2] == 0 for row in kept) else rows


def _symmetric(rows: list[Row], _: random.Random) -> list[Row]:
    return rows + [(second, first, label) for first, second, label in rows]


def _reflexive(rows: list[Row], _: random.Random) -> list[Row]:
    return rows + [(question, question, 1) for question in labelled_pairs(rows).questions()]


def _random_negatives(rows: list[Row], chance: random.Random) -> list[Row]:
    groups = _groups(rows)
    drawn = [(chance.choice(rows)[0], chance.choice(rows)[1], 0) for _ in range(len(rows) // 8)]
    return rows + [row for row in drawn if row[1] not in groups[row[0]]]


def _noisy(rows: list[Row], chance: random.Random) -> list[Row]:
    """Each chosen text against two distortions of itself (1) and one of another (0), so noise alone says nothing.

    The variants are drawn once, not for each epoch, so that a frozen encoder reads each of them once.
    """
    questions = labelled_pairs(rows).questions()
    vocabulary = list(dict.fromkeys(word for question in questions for word in question.split()))
    texts = []
    for question in chance.sample(questions, len(questions) // 6):
        # Joined questions teach longer texts than the competition has.
        joined = " ".join([question, *chance.choices(questions, k=chance.choice((0, 0, 1, 1, 2)))])
        texts.append(noise.on_another_topic(joined.split(), chance))
    added = []
    for words, other in pairwise(texts):
        unrelated = list(other)
        if len(words) > 5 and chance.random() < 0.4:  # Unrelated questions on one subject still share a word.
            unrelated.insert(chance.randint(0, len(other)), chance.choice(words))
        for source, label in ((words, 1), (words, 1), (unrelated, 0)):
            added.append((" ".join(words), " ".join(noise.in_a_dialect(source, vocabulary, chance)), label))
    return rows + added


AUGMENTATIONS: dict[str, Callable[[list[Row], random.Random], list[Row]]] = {
    "positive_transitive": _positive_transitive,
    "negative_transitive": _negative_transitive,
    "consistent": _consistent,
    "symmetric": _symmetric,
    "reflexive": _reflexive,
    "random_negatives": _random_negatives,
    "noisy": _noisy,
    "contrasts": lambda rows, chance: rows + contrasting_negatives(rows, chance),
}
_CHAINS = {
    "none": (),
    "transitive": ("positive_transitive", "negative_transitive", "consistent"),
    "tha3aroon": ("positive_transitive", "negative_transitive", "symmetric", "reflexive"),
}


def expand_augmentations(names: str) -> list[str]:
    """The augmentations that a comma-separated list names, in the one order in which they are applied."""
    chosen: set[str] = set()
    for name in filter(None, map(str.strip, names.split(","))):
        if name not in AUGMENTATIONS and name not in _CHAINS:
            raise unknown("augmentation", name, [*_CHAINS, *AUGMENTATIONS])
        chosen.update(_CHAINS.get(name, (name,)))
    return [name for name in AUGMENTATIONS if name in chosen]


def suitable_augmentations(names: str, pairs: Pairs, task: Task) -> str:
    """Those of `names` that would give true labels for this task and these training pairs."""
    chosen = expand_augmentations(names)
    if task.ordered:
        return "none"
    if not task.is_paraphrase:
        chosen = [name for name in chosen if name == "symmetric"]
    elif not {*chosen}.isdisjoint(_CHAINS["transitive"]) and not is_transitive(pairs):
        chosen = [name for name in chosen if name not in _CHAINS["transitive"]]
    return ",".join(chosen) or "none"


def augment(pairs: Pairs, names: str, seed: int) -> Pairs:
    if not (chosen := expand_augmentations(names)):
        return pairs
    rows, chance = rows_of(pairs), random.Random(seed)
    for name in chosen:
        rows = AUGMENTATIONS[name](rows, chance)
    labels = np.array([row[2] for row in rows], dtype=pairs.labels.dtype)
    columns = _columns_of(rows, pairs) if pairs.columns else {}
    return Pairs([row[0] for row in rows], [row[1] for row in rows], labels, columns)


def _columns_of(rows: list[Row], pairs: Pairs) -> Mapping[str, np.ndarray]:
    """A pair keeps its columns, also when it is swapped. Those of a made-up pair are blank."""
    sources: dict[Row, deque[int]] = defaultdict(deque)
    for index, row in enumerate(rows_of(pairs)):
        sources[row].append(index)
    taken = []
    for first, second, label in rows:
        repeats = sources.get((first, second, label)) or sources.get((second, first, label)) or deque([len(pairs)])
        taken.append(repeats[0])
        repeats.rotate(-1)
    return (pairs + Pairs([""], [""])).take(taken).columns
