"""From a column's cells to labels: which kind of target they are, and which rows have no label."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.core.task import Binary, Classes, Graded, Target
from kit.data.pairs import Pairs
from kit.data.tables import ReadOptions, columns
from kit.data.tables.table import listed

_NO_LABEL = re.compile(r"|[-?_*]+|#?n/?a|nan|null|hidden|unlabell?ed")
PLACEHOLDERS = ("-1", "-100", "-999")
# These usually mean "no label", but on more than a few rows they may as well be labels.
_AMBIGUOUS, _MOST_UNLABELLED = {"-1", "-", "?", "na", "n/a"}, 0.03
_FEWEST_OF_A_CLASS, _MOST_CLASSES = 5, 200
SKIP = {"skip_bad_rows": True}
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


@dataclass(frozen=True, kw_only=True)
class LabelHints:
    """What is known of the labels beside their cells. `kind` is a key of `TARGETS`, if the user has chosen one."""

    kind: str | None = None
    metric_kinds: Sequence[str] = ()  # the kinds that the metric serves, if the user has chosen one
    sample_titles: Sequence[str] = ()  # the sample submission's columns without the id
    sample_values: Sequence[str] = ()  # what it holds, if that is one column
    known: Sequence[str] = ()  # the labels, or the lowest and highest grade, if this file was prepared before

    @cached_property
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


def infer_encoding(column: LabelColumn, pairs: Pairs, hints: LabelHints, options: ReadOptions) -> Encoding:
    keys, positive = column.keys(), options.positive_label
    every = Counter(keys)
    missing = _without_label(column, every, hints, options)
    counts = Counter({key: count for key, count in every.items() if key not in missing})
    spelt = {key: cell.strip() for key, cell in zip(keys[::-1], column.cells[::-1], strict=True)}
    if not counts:
        raise InputError(column.fault(0, "a label"))
    if len(counts) == 1:
        raise InputError(f"{column.place(0)}: only label {spelt[min(counts)]} occurs; training needs two or more")
    if hints.kind != Graded.kind and (sides := _two_labels(column, counts, hints, positive)):
        # Beside two labels, an empty cell is more often a slip than a mark.
        marks = frozenset(key for key in missing if is_number(key) or key in _said_unlabelled(options))
        return _binary(sides, spelt, marks, positive, lambda: _overlaps(pairs, keys))
    numbers = {key: columns.parse_number(spelt[key]) for key in counts if is_number(key)}
    reason = "the labels are words"
    if hints.kind == Graded.kind or _are_strays(counts, counts.keys() - numbers.keys()):
        if len(numbers) < 2:
            raise InputError(column.fault(next(row for row, key in enumerate(keys) if key not in numbers), "a number"))
        fractions = [key for key, number in numbers.items() if not number.is_integer() and key not in hints.known]
        if (hints.kind or _settled_kind(hints)) != Graded.kind and fractions and _are_strays(counts, fractions):
            if not options.skip_bad_rows:
                fault = column.fault(min(map(keys.index, fractions)), "a whole number, as in the other rows")
                raise Question(f"{fault}. If they are grades, --target graded keeps it", Answer("it is a slip", SKIP))
            numbers = {key: number for key, number in numbers.items() if key not in fractions}
            counts -= Counter({key: counts[key] for key in fractions})
        are_grades, reason = _are_grades(column, sorted(numbers.values()), hints, options, "-1" in missing)
        if are_grades:
            if "-1" in missing and not (options.unlabelled or hints.known):
                raise _may_be_labels(column, every, ["-1"], options, is_likely=False)
            far = _far_grades(column, counts, numbers, hints, options)
            grades = {key: number for key, number in numbers.items() if key not in far}
            target = Graded(min(grades.values()), max(grades.values()))
            expected = f"a number like the others, which go from {target.low:g} to {target.high:g}"
            return Encoding(target=target, reason=reason, codes=grades, expected=expected, unlabelled=missing)
    if len(counts) > _MOST_CLASSES:
        raise InputError(
            f"{column.place(0)}: {column.title} has {len(counts):,} different values, too many for classes"
        )
    classes = [key for key, count in counts.items() if count > 1 or key in hints.shown]
    classes.sort(key=lambda key: (key not in numbers, numbers.get(key, 0), key))
    if len(classes) < 3:
        raise InputError(f"{column.place(0)}: the labels {some(counts)} are too rare to learn as classes")
    names = tuple(key if key in numbers else spelt[key] for key in classes)
    return Encoding(
        target=Classes(names),
        reason=reason,
        codes={key: code for code, key in enumerate(classes)},
        expected=f"one of {some(names, 10)}, since no other pair has this label",
        spellings=names,
        unlabelled=missing,
    )


def _said_unlabelled(options: ReadOptions) -> set[str]:
    return set(map(label_key, listed(options.unlabelled))) - {"none"}


def _without_label(
    column: LabelColumn, counts: Counter[str], hints: LabelHints, options: ReadOptions
) -> frozenset[str]:
    """The keys that stand for no label. Hubs write -1 so, beside two or more labels that are never negative."""
    negative = [key for key in counts if key.startswith("-") and is_number(key)]
    others = [key for key, _ in counts.most_common() if key not in negative and not is_blank(key)]
    signs = set(filter(is_blank, counts))
    if len(negative) == 1 and negative[0] in PLACEHOLDERS and others[1:]:
        # Beside two labels, one -1 is a slip. So is a rare third value beside -1 and 1.
        count, has_two = counts[negative[0]], _are_strays(counts, others[2:])
        if not has_two or (count > 1 and not (count > counts[others[1]] and _are_strays(counts, others[1:2]))):
            signs.add(negative[0])
    signs -= hints.shown | set(map(label_key, filter(None, [options.positive_label, *hints.known])))
    least = max(_FEWEST_OF_A_CLASS, _MOST_UNLABELLED * counts.total())
    common = {key for key in signs & _AMBIGUOUS if counts[key] >= least}
    if options.unlabelled:
        return frozenset((signs - common - {"-1"}) | (_said_unlabelled(options) & counts.keys()))
    if hints.known or hints.kind == Binary.kind:
        return frozenset(signs)
    if hints.kind == Graded.kind:
        return frozenset(signs - {"-1"})
    labels = common & set(map(label_key, set(hints.sample_values)))
    if hints.kind == Classes.kind and len(others) == 2:  # The third class can be no other.
        labels = common or signs & {"-1"}
    if _settled_kind(hints) == Graded.kind or len(others) > _MOST_CLASSES:  # A word is no grade.
        common &= {"-1"}
    if unclear := sorted(common - labels):
        raise _may_be_labels(column, counts, unclear, options, is_likely=len(others) == 2)
    return frozenset(signs - labels)


def _may_be_labels(
    column: LabelColumn, counts: Counter[str], keys: Sequence[str], options: ReadOptions, *, is_likely: bool
) -> Question:
    row, count = column.keys().index(keys[0]), sum(counts[key] for key in keys)
    answers = [
        Answer(f"{' or '.join(keys)} means no label", {"unlabelled": sorted({*_said_unlabelled(options), *keys})}),
        Answer(f"{' or '.join(keys)} is a label like the others", {"unlabelled": "none"}),
    ]
    return Question(
        f'{column.place(row)}: {column.title} is "{column.cells[row]}" in {count:,} of {counts.total():,} rows, '
        "which may be a label or mean that there is none (--unlabelled)",
        *(answers[::-1] if is_likely else answers),
    )


def _far_grades(
    column: LabelColumn, counts: Counter[str], numbers: dict[str, float], hints: LabelHints, options: ReadOptions
) -> set[str]:
    """Grades further from the others than those are wide: a total, a typing slip, or a code such as 99."""
    keys = sorted(numbers, key=numbers.__getitem__)
    before = np.cumsum([counts[key] for key in keys])
    low, high = np.searchsorted(before, [0.1 * before[-1], 0.9 * before[-1]]).tolist()
    low, high = (low, high) if high > low + 1 else (max(low - 1, 0), min(high + 1, len(keys) - 1))
    while True:  # The range grows from the middle, for as long as the next grade is near.
        width = numbers[keys[high]] - numbers[keys[low]]
        if high + 1 < len(keys) and _is_near(numbers[keys[high + 1]] - numbers[keys[high]], width, high - low):
            high += 1
        elif low and _is_near(numbers[keys[low]] - numbers[keys[low - 1]], width, high - low):
            low -= 1
        else:
            break
    far = {*keys[:low], *keys[high + 1 :]}
    if not far.isdisjoint(map(label_key, hints.known)):
        return set()
    common = sorted(key for key in far if counts[key] >= _FEWEST_OF_A_CLASS)
    if common and options.unlabelled != "none":
        raise _may_be_labels(column, counts, common, options, is_likely=False)
    return set() if common else far


def _is_near(gap: float, width: float, steps: int) -> bool:
    return gap < width or (steps < 3 and gap <= 2 * width)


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
        raise Question(
            f"{column.fault(column.keys().index(common[0]), expected)}, but {counts[common[0]]} pairs have it",
            Answer("it is a rare class", {"target": Classes.kind}),
            Answer("it is a slip", {"target": Binary.kind, **SKIP}),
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


def _settled_kind(hints: LabelHints) -> str | None:
    """Whether numbers are classes or grades, if the metric or the sample submission says so."""
    if len(hints.sample_titles) > 1:
        return Classes.kind
    if len(kinds := {Classes.kind, Graded.kind} & set(hints.metric_kinds)) == 1:
        return min(kinds)
    return Graded.kind if any(is_number(key) and not float(key).is_integer() for key in hints.shown) else None


def _are_grades(
    column: LabelColumn, numbers: list[float], hints: LabelHints, options: ReadOptions, lacks_minus_one: bool
) -> tuple[bool, str]:
    """Whether three or more numbers are grades or the names of classes, and why."""
    if hints.kind:
        return hints.kind == Graded.kind, "as --target says"
    kind = _settled_kind(hints)
    if not all(number.is_integer() for number in numbers) and kind != Classes.kind:
        return True, "the labels are numbers with fractions"
    if kind:
        return kind == Graded.kind, "the labels are numbers, and the metric or the sample submission decides"
    is_shown = bool(hints.shown) and hints.shown <= {f"{number:.15g}" for number in numbers}
    is_named_as_grade = bool(_GRADE_TITLE.search(column.title.casefold()))
    if len(numbers) == 3 and is_shown and not is_named_as_grade:
        return False, "the labels are three whole numbers, and the sample submission holds such labels"
    kept = {"unlabelled": "-1"} if lacks_minus_one and not options.unlabelled else {}
    graded = [Answer("they are grades, and a prediction may be a fraction", {"target": Graded.kind, **kept})]
    if not hints.metric_kinds and len(numbers) <= 10 and (is_shown or is_named_as_grade):
        kappa = Answer("they are grades, scored by quadratic kappa", {"metric": "kappa", **kept})
        graded.insert(not is_shown, kappa)
    classes = [Answer("they are classes", {"target": Classes.kind})]
    raise Question(
        f"{column.place(0)}: {column.title} holds {len(numbers)} whole numbers from {numbers[0]:g} to "
        f"{numbers[-1]:g}, which may be classes or grades (--target, or the competition's --metric)",
        *(graded + classes if is_named_as_grade or "." in column.cells[0] else classes + graded),
    )
