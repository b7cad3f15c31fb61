"""From a column's cells to labels: which kind of target they are, and which rows have no label."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.core.task import Binary, Classes, Graded, Target
from kit.data.pairs import Pairs
from kit.data.tables import columns

_NO_LABEL = re.compile(r"|[-?_*]+|#?n/?a|nan|null|hidden|unlabell?ed")
PLACEHOLDERS = ("-1", "-100", "-999")
# Beside 0 and 1, a -1 that is more common than this is a third class.
_MOST_PLACEHOLDERS = 0.08
# These usually mean "no label", but on so large a share of the rows they may as well be labels.
_AMBIGUOUS, _MOST_AMBIGUOUS = {"-1", "-", "?", "na", "n/a"}, 0.15
_FEWEST_OF_A_CLASS, _MOST_NUMBERED_CLASSES, _MOST_CLASSES = 5, 10, 200
_YES_OR_NO = ("0", "1", "yes", "no", "y", "n", "true", "false", "t", "f")
_NEGATION = re.compile(r"(not|non|no|un|in|ir|dis|غير)[\s_-]*")
_GRADE_TITLE = re.compile(r"score|rating|grade|similarity|relatedness|relevance")


def label_key(cell: str) -> str:
    """One spelling for `Yes` and `yes`, and for `2` and `2.0`."""
    try:
        return f"{columns.parse_number(cell) + 0.0:.15g}"
    except ValueError:
        return columns.plain(cell).casefold()


def is_number(cell: str) -> bool:
    return columns.NUMBER.accepts(cell)


def is_blank(cell: str) -> bool:
    """Whether the cell only stands where a value is missing."""
    return bool(_NO_LABEL.fullmatch(cell.strip().casefold()))


def _shared_start(lists: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def match_classes(titles: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """The position of each class among the titles of one column a class, which may all add a word such as `prob_`."""

    def bare(words: Sequence[str]) -> list[str]:
        parts = [re.split(r"[\s_]+", label_key(word)) for word in words]
        start, end = _shared_start(parts), _shared_start([part[::-1] for part in parts])
        return [label_key(" ".join(part[start : len(part) - end])) for part in parts]

    found, wanted = bare(titles), bare(names)
    is_match = len(set(found)) == len(found) and sorted(found) == sorted(wanted)
    return [found.index(name) for name in wanted] if is_match else None


def check_grades(grades: np.ndarray, target: Graded, where: Callable[[int], str] | str) -> None:
    """Refuse grades far outside the training range, which are in another unit. `where` names a row, or the file."""
    if len(far := np.flatnonzero(np.abs(target.scaled(grades) - 0.5) > 0.75)):
        raise InputError(
            f"{where if isinstance(where, str) else where(far[0])}: the grade {grades[far[0]]:g} is far outside the "
            f"training grades, which go from {target.low:g} to {target.high:g}; give grades in that unit"
        )


@dataclass(frozen=True, kw_only=True)
class LabelHints:
    """What is known of the labels beside their cells. `kind` is a key of `TARGETS`, if the user has chosen one."""

    kind: str | None = None
    metric_kinds: Sequence[str] = ()  # the kinds that the metric serves, if the user has chosen one
    sample_titles: Sequence[str] = ()  # the sample submission's columns without the id
    sample_values: Sequence[str] = ()  # what it holds, if that is one column

    @property
    def shown(self) -> set[str]:
        """The labels that the sample submission uses."""
        cells = self.sample_titles if len(self.sample_titles) > 1 else set(self.sample_values)
        return {label_key(cell) for cell in cells if any(map(str.isalnum, cell))}


@dataclass(frozen=True)
class LabelColumn:
    title: str
    cells: list[str]
    place: Callable[[int], str]

    def fault(self, row: int, expected: str) -> str:
        cell = self.cells[row]
        shown = f'"{cell[:80]}"' if cell.strip() else 'empty ("")'
        return f"{self.place(row)}: {self.title} is {shown}; expected {expected}"

    def keys(self) -> list[str]:
        key_of = {cell: label_key(cell) for cell in set(self.cells)}
        return [key_of[cell] for cell in self.cells]


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """`codes` gives the label for each `label_key`. A key that is not `unlabelled` either is a fault."""

    target: Target
    reason: str
    codes: dict[str, float]
    expected: str
    spellings: tuple[str, ...] = ()  # how the file writes each label; empty for grades
    unlabelled: frozenset[str] = field(default_factory=frozenset)
    positive: str | None = None  # which of two labels is 1, if they are no yes and no
    positive_is_a_guess: bool = False


def infer_encoding(column: LabelColumn, pairs: Pairs, hints: LabelHints, positive: str | None) -> Encoding:
    keys = column.keys()
    counts, shown = Counter(keys), hints.shown | {label_key(positive or "")} - {""}
    placeholders = _placeholders(counts, hints.kind) - shown
    blanks = {key for key in counts if is_blank(key)} - shown
    meant = _meant_as_labels(column, counts, placeholders | blanks, hints)
    placeholders, blanks = placeholders - meant, blanks - meant
    counts = Counter({key: count for key, count in counts.items() if key not in placeholders | blanks})
    spelt = {key: cell.strip() for key, cell in zip(keys[::-1], column.cells[::-1], strict=True)}
    if not counts:
        raise InputError(column.fault(0, "a label"))
    if len(counts) == 1:
        raise InputError(f"{column.place(0)}: only label {spelt[min(counts)]} occurs; training needs two or more")
    if hints.kind != Graded.kind and (sides := _two_labels(column, counts, hints, positive)):
        return _binary(sides, spelt, frozenset(placeholders), positive, lambda: _overlaps(pairs, keys))
    unlabelled, numbers = frozenset(placeholders | blanks), {key for key in counts if is_number(key)}
    reason = "the labels are words"
    if hints.kind == Graded.kind or _are_strays(counts, counts.keys() - numbers):
        if len(numbers) < 2:
            raise InputError(column.fault(next(row for row, key in enumerate(keys) if key not in numbers), "a number"))
        grades = {key: columns.parse_number(spelt[key]) for key in numbers}
        are_grades, reason = _are_grades(column, sorted(grades.values()), hints)
        if are_grades:
            target = Graded(min(grades.values()), max(grades.values()))
            return Encoding(target=target, reason=reason, codes=grades, expected="a number", unlabelled=unlabelled)
    if len(counts) > _MOST_CLASSES:
        raise InputError(
            f"{column.place(0)}: {column.title} has {len(counts):,} different values, too many for classes"
        )
    classes = [key for key, count in counts.items() if count > 1 or key in shown]
    classes.sort(key=lambda key: (key not in numbers, float(key) if key in numbers else 0, key))
    if len(classes) < 3:
        raise InputError(f"{column.place(0)}: the labels {some(counts)} are too rare to learn as classes")
    names = tuple(key if key in numbers else spelt[key] for key in classes)
    return Encoding(
        target=Classes(names),
        reason=reason,
        codes={key: code for code, key in enumerate(classes)},
        expected=f"one of {some(names, 10)}, since no other pair has this label",
        spellings=names,
        unlabelled=unlabelled,
    )


def _placeholders(counts: Counter[str], kind: str | None) -> set[str]:
    """Hubs write -1 for a pair without a label, beside labels that are never negative."""
    negative = {key for key in counts if key.startswith("-") and is_number(key)}
    others = {key for key in counts.keys() - negative if not is_blank(key)}
    if len(negative) != 1 or min(negative) not in PLACEHOLDERS or len(others) < 2:
        return set()
    count, commonest = counts[min(negative)], sorted(others, key=lambda key: -counts[key])[:2]
    if not _are_strays(counts, others - set(commonest)):
        return negative
    # Beside two labels, one -1 is a slip. So is a rare third value beside -1 and 1.
    if count == 1 or (count > counts[commonest[1]] and _are_strays(counts, commonest[1:])):
        return set()
    may_be_a_class = set(commonest) == {"0", "1"} and kind != Binary.kind
    return set() if may_be_a_class and (kind or count >= _MOST_PLACEHOLDERS * counts.total()) else negative


def _meant_as_labels(column: LabelColumn, counts: Counter[str], missing: set[str], hints: LabelHints) -> set[str]:
    """Which of the `missing` keys are labels after all, as -1 may be beside 0, 1 and 2. The kit does not guess."""
    least = max(_FEWEST_OF_A_CLASS, _MOST_AMBIGUOUS * counts.total())
    common = {key for key in missing & _AMBIGUOUS if counts[key] >= least}
    numbers = [float(key) for key in counts if is_number(key)]
    if hints.kind == Binary.kind or len(numbers) > _MOST_NUMBERED_CLASSES or not all(map(float.is_integer, numbers)):
        return set()
    if hints.kind == Graded.kind:
        return set(filter(is_number, common))
    if unclear := common - set(map(label_key, set(hints.sample_values))):
        row = column.keys().index(min(unclear))
        raise InputError(
            f'{column.place(row)}: {column.title} is "{column.cells[row]}" in {counts[min(unclear)]:,} of '
            f"{counts.total():,} rows. If those rows have no label, remove them. If it is a class, give a "
            "--sample-submission that holds it; if it is a grade, give --target graded"
        )
    return common


def _are_strays(counts: Counter[str], keys: Iterable[str]) -> bool:
    """Whether these labels are so rare that they may be slips."""
    count, total = sum(counts[key] for key in keys), counts.total()
    return count <= 1 or count < total / 100 or (count < _FEWEST_OF_A_CLASS and count < total / 10)


def _two_labels(
    column: LabelColumn, counts: Counter[str], hints: LabelHints, positive: str | None
) -> tuple[list[str], list[str]] | None:
    """The keys of each label, if there are two and at most some strays."""
    synonyms: list[list[str]] = [[], []]
    for key in filter(columns.LABEL.accepts, counts):
        synonyms[columns.parse_label(key)].append(key)
    # `same`, `similar` and `different` are three classes, though each could be a yes or a no.
    meanings = [
        {re.sub(r"[\s_-]", "", key) for key in keys if key not in _YES_OR_NO and counts[key] >= _FEWEST_OF_A_CLASS}
        for keys in synonyms
    ]
    if positive is not None or (max(map(len, meanings)) > 1 and hints.kind != Binary.kind):
        synonyms = []
    labels = [*filter(None, synonyms), *([key] for key in counts if not any(key in keys for keys in synonyms))]
    if positive is not None and label_key(positive) not in counts:
        raise InputError(f"{column.place(0)}: --positive-label is {positive!r}, but the labels are {some(counts)}")
    labels.sort(key=lambda keys: (keys != [label_key(positive or "")], -sum(counts[key] for key in keys)))
    if len(labels) < 2:
        raise InputError(f"{column.place(0)}: only label {min(counts)} occurs; training needs two or more")
    others = [key for keys in labels[2:] for key in keys]
    are_strays = _are_strays(counts, others) and hints.shown.isdisjoint(others)
    if others and hints.kind != Binary.kind and positive is None and (hints.kind or not are_strays):
        return None
    common = [key for key in others if counts[key] >= _FEWEST_OF_A_CLASS]
    if others and not are_strays:
        flag = "--target binary" if positive is None else "--positive-label"
        raise InputError(f"{column.place(0)}: {flag} needs two labels, but there are {some(sorted(counts))}")
    if common and hints.kind is None:
        expected = " or ".join(sorted(keys[0] for keys in labels[:2]))
        raise InputError(
            f"{column.fault(column.keys().index(common[0]), expected)}. {counts[common[0]]} pairs have it: if it is "
            "a rare class, give --target classes; if it is a slip, give --target binary --skip-bad-rows"
        )
    return labels[0], labels[1]


def _overlaps(pairs: Pairs, keys: Sequence[str]) -> dict[str, float]:
    """The mean share of words that the texts of each label have in common."""
    sums: dict[str, float] = {}
    for key, first, second in zip(keys, pairs.first, pairs.second, strict=True):
        one, other = set(first.casefold().split()), set(second.casefold().split())
        sums[key] = sums.get(key, 0) + len(one & other) / max(len(one | other), 1)
    return {key: sums[key] / count for key, count in Counter(keys).items()}


def _binary(
    sides: tuple[list[str], list[str]],
    spelt: dict[str, str],
    unlabelled: frozenset[str],
    positive: str | None,
    overlaps: Callable[[], dict[str, float]],
) -> Encoding:
    keys, is_a_guess = [side[0] for side in sides], False
    if positive is not None:
        yes = keys.index(label_key(positive))
    elif all(map(columns.LABEL.accepts, keys)) and len(set(map(columns.parse_label, keys))) == 2:
        yes = columns.parse_label(keys[1])
    else:
        plain = [key for key, other in (keys, keys[::-1]) if (key, other) == ("1", "-1") or _negates(other, key)]
        yes, is_a_guess = keys.index(plain[0] if plain else max(keys, key=overlaps().__getitem__)), not plain
        positive = spelt[keys[yes]]
    spellings = (spelt[keys[1 - yes]], spelt[keys[yes]])
    return Encoding(
        target=Binary(),
        reason="there are two labels",
        codes={key: int(at == yes) for at, side in enumerate(sides) for key in side},
        expected=" or ".join(sorted(keys)),
        spellings=spellings,
        unlabelled=unlabelled,
        positive=positive,
        positive_is_a_guess=is_a_guess,
    )


def _negates(word: str, other: str) -> bool:
    return word.endswith(other) and bool(_NEGATION.fullmatch(word.removesuffix(other)))


def _are_grades(column: LabelColumn, numbers: list[float], hints: LabelHints) -> tuple[bool, str]:
    """Whether three or more numbers are grades or the names of classes, and why."""
    if hints.kind:
        return hints.kind == Graded.kind, "as --target says"
    if len(hints.sample_titles) > 1:
        return False, "the sample submission has a column for each label"
    if not all(number.is_integer() for number in numbers):
        return True, "the labels are numbers with fractions"
    if hints.metric_kinds:
        return Graded.kind in hints.metric_kinds, "the labels are whole numbers, and the metric decides"
    shown = [float(key) for key in hints.shown if is_number(key)]
    if not all(number.is_integer() for number in shown):
        return True, "the labels are whole numbers, but the sample submission holds fractions"
    if len(numbers) > _MOST_NUMBERED_CLASSES:
        return True, f"the labels are {len(numbers)} different numbers"
    if shown and set(shown) <= set(numbers) and not _GRADE_TITLE.search(column.title.casefold()):
        return False, "the labels are a few whole numbers, and the sample submission holds such labels"
    raise InputError(
        f"{column.place(0)}: {column.title} holds {', '.join(f'{number:g}' for number in numbers)}, which may be "
        "classes or grades. Give --target classes or --target graded, or the competition's --metric"
    )
