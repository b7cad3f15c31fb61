"""Which columns are the texts and the label, where no usual name says so. What the files do not prove is asked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.data.reading.further_columns import CONTEXT_TITLES
from kit.data.reading.labels import LabelHints, is_blank, is_number, label_key
from kit.data.reading.locate import CompetitionFiles
from kit.data.reading.lookups import SIDE_MARK, Lookup, Lookups
from kit.data.reading.neighbours import find_lookups, neighbouring_tables
from kit.data.reading.pair_files import label_columns
from kit.data.reading.sides import SIDES
from kit.data.reading.survey import Survey, has_prose
from kit.data.tables import ReadOptions, columns
from kit.data.tables.columns import header_key, is_id_title

_MOST_READINGS = 3
_QUERY = re.compile(r"query|question|search|headline|claim|rule|anchor")
_LABEL_TITLE = re.compile(r"label|score|relevan|judg|class|gold|grade|rating|target|stance|^is_")
_SPREAD_TITLE = re.compile(r"varian|std|deviation|confidence|weight|fold")
_OPTION = re.compile(r"(.*?(?:option|choice|answer|ending|ans|op)[\W_]*|)[a-e0-9]")
_TWO_IN_ONE = re.compile(r"\n|\t|\[SEP\]|</s>|\|\|\|")
Sides = tuple[list[str], list[str]]


class Reading(NamedTuple):
    first: list[str]
    second: list[str]
    context: Sequence[str] = ()


@dataclass(frozen=True)
class ColumnRoles:
    """`taken` are titles that the user or the sample submission gave another role, and `groups` the group column."""

    files: CompetitionFiles
    train: Survey
    test: Survey
    options: ReadOptions
    lookups: Lookups
    hints: LabelHints
    taken: Sequence[str]
    groups: Sequence[str]
    contexts: Sequence[str] | None  # the user's

    def completed(self) -> ReadOptions:
        """The options, with the texts if the files prove them."""
        named = [list(self.options.names_for(role)) or self._titled(column.names) for role, column in SIDES.items()]
        if not self.train.has_header:
            return self._by_position()
        if all(named):
            self._refuse_keys((named[0], named[1]))
            options = self.options
        else:
            first, second = self._texts((named[0], named[1]))
            log.info(f"the texts are taken from {some(first)} and {some(second)} (--first-column, --second-column)")
            options, named = replace(self.options, first_column=first, second_column=second), [first, second]
        self._ask_for_label(options, [*named[0], *named[1]])
        return options

    def _titled(self, names: Iterable[str]) -> list[str]:
        title_of = {header_key(title): title for title in reversed(self.train.cells)}
        return [title_of[key] for key in map(header_key, names) if key in title_of][:1]

    def _keys_among(self, names: Sequence[str]) -> list[Lookup]:
        free = [name for name in names if name not in self.lookups.keys and not has_prose(self.train.cells[name])]
        shared = {name for name in self.test.cells if name in self.train.cells and not self._is_pair_id(name)}
        tables = neighbouring_tables(self.files, self.options, shared) if free else {}
        return find_lookups({name: self.train.cells[name] + self.test.cells.get(name, []) for name in free}, tables)

    def _is_pair_id(self, name: str) -> bool:
        return header_key(name) in map(header_key, columns.ID.names)

    def _answer(self, sides: Reading, found: Sequence[Lookup]) -> Answer:
        used = [lookup for lookup in found if lookup.key in (*sides[0], *sides[1])]
        flags: dict[str, object] = {"first_column": sides[0], "second_column": sides[1]}
        meaning = f"the texts are {' + '.join(sides[0])} and {' + '.join(sides[1])}" + ", looked up" * bool(used)
        if sides.context and self.contexts is None:
            meaning += f", with {' and '.join(sides.context)} as context"
            flags["context_column"] = list(dict.fromkeys([*self._titled(CONTEXT_TITLES), *sides.context]))
        return Answer(meaning, flags | ({"lookup": [*self.lookups.given, *used]} if used else {}))

    def _refuse_keys(self, sides: Sides) -> None:
        names = [name for side in sides for name in side if name in self.train.cells and name not in self.lookups.keys]
        if found := self._keys_among(names):
            raise Question(
                f"{self.files.train}: {_keys_said(found)}, and not texts", self._answer(Reading(*sides), found)
            )
        if ids := [name for name in names if is_id_title(name) and not has_prose(self.train.cells[name])]:
            raise InputError(
                f"{self.files.train}: {ids[0]!r} holds keys, and not texts. Name the table that has their texts with "
                "--lookup KEY=FILE; if these really are the texts, rename the column"
            )

    def _texts(self, named: Sides) -> Sides:
        taken = set(map(header_key, [*self.taken, *self.options.names_for("label"), *self.options.names_for("id")]))
        both = [name for name in self.train.cells if name in self.test.cells and header_key(name) not in taken]
        usual = self._titled(columns.LABEL.names)
        both = [name for name in both if not (name in usual and self.train.distinct(name) <= 10)]
        texts = [name for name in both if self.train.is_text(name) and self.test.is_text(name)]
        rest = [name for name in both if name not in texts and not self._is_pair_id(name)]
        ids = [name for name in rest if is_id_title(name) or name in self.lookups.keys]
        # Any small number is the id of some row, so other columns are only tried for a lack of texts.
        varied = [name for name in rest if self.train.distinct(name) > 10]
        found = self._keys_among(ids if len(texts) + len(ids) > 1 else varied)
        keys = {lookup.key for lookup in (*self.lookups.given, *found)}
        texts = [name for name in both if name in texts or name in keys]
        # A column of single words, such as a language, only describes the pair.
        prose = {name for name in texts if name in keys or has_prose(self.train.cells[name])}
        contexts = set() if any(named) else {name for name in texts if header_key(name) in CONTEXT_TITLES}
        for left_out in (contexts, set(texts) - prose, set(self.groups)):
            texts = kept if len(kept := [name for name in texts if name not in left_out]) >= 2 else texts
        if len(texts) < 2:
            raise InputError(self._too_few(texts))
        readings = self._readings(texts, named, keys)
        if len(texts) == 2 and not found:
            return readings[0][:2]
        self._refuse_options(texts)
        text = f"{self.files.train}: any of {some(texts, 10)} may be the two texts (--first-column, --second-column)"
        answers = [self._answer(sides, found) for sides in readings[:_MOST_READINGS]]
        raise Question(f"{self.files.train}: {_keys_said(found)}" if found else text, *answers)

    def _too_few(self, texts: Sequence[str]) -> str:
        cells = self.train.cells[texts[0]][:50] if texts else [""]
        if all(map(_TWO_IN_ONE.search, cells)) and (sign := _TWO_IN_ONE.search(cells[0])):
            return (
                f"{self.files.train}: each cell of {texts[0]!r} seems to hold both texts, with {sign[0]!r} between "
                "them. Split it into two columns, text1 and text2, in both files. In pandas:\n"
                f"table[['text1', 'text2']] = table.pop({texts[0]!r}).str.split({sign[0]!r}, n=1, expand=True, "
                "regex=False)"
            )
        return (
            f"{self.files.train} and {self.files.test} share {len(texts)} column(s) of text, and a pair needs two. "
            "Name them with --first-column and --second-column, and any table of texts with --lookup KEY=FILE\n"
            + self.train.shown(self.test)
        )

    def _refuse_options(self, texts: Sequence[str]) -> None:
        families = defaultdict(list)
        for name in texts:
            if match := _OPTION.fullmatch(name.casefold()):
                families[match[1]].append(name)
        if len(options := max(families.values(), key=len, default=[])) > 2:
            raise InputError(
                f"{self.files.train}: {some(options)} look like options to choose from, and options in columns are not "
                "supported. Write one row for each question and option, with the label 1 for the right one, and give "
                "--metric map. Or name two texts with --first-column and --second-column"
            )

    def _readings(self, texts: Sequence[str], named: Sides, keys: set[str]) -> list[Reading]:
        """The likely pairs, the likeliest first."""
        marked: dict[str, dict[bool, str]] = defaultdict(dict)
        for name in texts:
            for mark in SIDE_MARK.finditer(lower := name.casefold()):
                marked[f"{lower[: mark.start()]}*{lower[mark.end() :]}"][bool(mark[1] or mark[2])] = name
        twins = [([sides[True]], [sides[False]]) for sides in marked.values() if len(sides) == 2]
        single = [name for name in texts if not any(name in first + second for first, second in twins)]
        if any(named) and (not twins or self.options.first_column or self.options.second_column):
            others = [name for name in texts if name not in (*named[0], *named[1])]
            return [Reading(named[0] or [name], named[1] or [name]) for name in others]
        readings = []
        if len(single) > 1:
            query = min(single, key=lambda name: (not _QUERY.search(name.casefold()), name in keys))
            rest = sorted((name for name in single if name != query), key=lambda name: name in keys)
            rest = [name for name in rest if self.train.distinct(name) > 10] or rest
            main = max(rest, key=lambda name: (name not in keys, self.train.distinct(name)))
            readings = [Reading([query], rest), Reading([query], [main])][: len(rest)]
        if len(twins) == 1:
            return [Reading(*twins[0], [name for name in single if name not in keys]), *readings]
        # Several numbered pairs beside two other texts are examples, or the like.
        if readings:
            return readings
        joined = Reading([first[0] for first, _ in twins], [second[0] for _, second in twins])
        return [joined, Reading(*max(twins, key=lambda twin: self.train.distinct(twin[0][0])))]

    def _ask_for_label(self, options: ReadOptions, texts: Sequence[str]) -> None:
        if options.label_column:
            return
        titles = self.hints.sample_titles
        if len(titles) > 1 and all(title in self.train.cells for title in titles):
            return
        usual = self._titled(label_columns(options, titles)[0].names)
        if usual and (usual[0] not in self.test.cells or self.test.distinct(usual[0]) == 1):
            return
        free = [name for name in self.train.cells if name not in (*texts, *self.taken) or name in titles]
        hidden = [name for name in free if name not in self.test.cells or self.test.distinct(name) == 1]
        labels = self._labels(hidden)
        if usual and not labels:
            return
        if not (labels := [*labels, usual] if usual else labels or self._labels(free)):
            raise InputError(f"{self.files.train} has no column for label; name it with --label-column\n{self._shown}")
        text = f"{usual[0]!r} is in the test file too" if usual else "no column has a usual name for a label"
        answers = (Answer(f"the label is {' or '.join(names)}", {"label_column": names}) for names in labels)
        raise Question(f"{self.files.train}: {text} (--label-column)", *answers)

    @property
    def _shown(self) -> str:
        return self.train.shown(self.test)

    def _labels(self, names: Sequence[str]) -> list[list[str]]:
        """The likely label columns. Several together are one column for each class."""
        names = [name for name in names if not is_id_title(name) and _may_be_labels(self.train.cells[name])]
        keys = {name: set(map(label_key, set(self.train.cells[name]))) for name in names}
        flags = [name for name in names if keys[name] == {"0", "1"}]
        rows = zip(*(self.train.cells[name][:200] for name in flags), strict=True)
        if len(flags) > 2 and all(sum(map(columns.parse_label, row)) == 1 for row in rows):
            return [flags]
        for is_likelier in (
            lambda name: not _SPREAD_TITLE.search(name.casefold()),
            lambda name: bool(_LABEL_TITLE.search(name.casefold())),
            lambda name: bool(self.hints.shown) and self.hints.shown <= keys[name],
            lambda name: not self.train.has_header and all(map(is_number, keys[name] - {""})),
        ):
            names = list(filter(is_likelier, names)) or names
        return [[name] for name in names[:_MOST_READINGS]]

    def _by_position(self) -> ReadOptions:
        given = {role: list(self.options.names_for(role)) for role in (*SIDES, "label")}
        if not all(name.isdecimal() for names in given.values() for name in names) or all(given.values()):
            return self.options
        size = {name: sum(map(len, cells)) for name, cells in self.train.cells.items() if self.train.is_text(name)}
        texts = sorted(sorted(size, key=size.__getitem__)[-2:], key=int)
        labels = (
            [given["label"]] if given["label"] else self._labels([at for at in self.train.cells if at not in texts])
        )
        if len(texts) < 2 or not labels:
            return self.options
        first, second = given["first"] or texts[:1], given["second"] or texts[1:]
        meaning, flags = self._answer(Reading(first, second), ())
        answers = (Answer(f"{meaning}, and the label is {at[0]}", {**flags, "label_column": at}) for at in labels)
        raise Question(f"{self.files.train} has no header, so its columns go by their positions", *answers)


def _keys_said(found: Sequence[Lookup]) -> str:
    by_key = groupby(found, lambda lookup: lookup.key)
    return " and ".join(f"{key!r} holds keys of {', '.join(str(one.source) for one in own)}" for key, own in by_key)


def _may_be_labels(cells: Sequence[str]) -> bool:
    """Numbers that do not count the rows, or a few words."""
    values = {cell for cell in set(cells) if not is_blank(cell)}
    if len(values) < 2 or not all(map(is_number, values)):
        return 2 <= len(values) <= len(cells) / 3 and max(map(len, values)) <= 40
    numbers = [columns.parse_number(cell) for cell in cells if cell in values]
    steps = [after - before for before, after in pairwise(numbers)]
    is_counting = len(values) > 10 and sum(step in (0, 1) for step in steps) > 0.9 * len(steps)
    return not is_counting and sorted(map(abs, numbers))[len(numbers) // 2] <= 100
