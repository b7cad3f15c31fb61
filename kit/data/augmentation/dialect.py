"""A balanced set of (MSA question, dialect question) pairs from a parallel corpus (Al-Bataineh et al., section 3.2)."""

import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kit.core.console import log
from kit.core.failures import InputError
from kit.data.pairs import Pairs
from kit.data.tables import Column, ReadOptions, TableSource, columns, read_table
from kit.data.tables.unpack import archive_members
from kit.data.text.steps import question_key

DIALECT = Column("dialect", ("dialect", "variety", "city", "lang"), columns.parse_id, "a dialect's name")
_PARALLEL = (
    DIALECT,
    Column("first", ("msa", "standard", "source")),
    Column("second", ("text", "dialect_text", "translation", "target", "sent")),
    Column("group", ("group", "intent", "topic"), required=False),
)
_MADAR = (Column("sentence_id", ("sentID.BTEC",), columns.parse_id, "an id"), Column("text", ("sent",)))
_DRAWS = 200


@dataclass(frozen=True)
class Translation:
    """Translations of one `group` may mean the same, so they are never each other's negatives."""

    msa: str
    text: str
    group: str


def read_parallel(source: TableSource, options: ReadOptions) -> dict[str, list[Translation]]:
    """A folder or zip of MADAR's files, or one table with the columns dialect, msa, text and, if known, group."""
    if isinstance(source, Path):
        files = sorted(source.rglob("*")) if source.is_dir() else archive_members(source)
        madar = {file.name.split(".")[2]: file for file in files if file.match("MADAR.corpus.*.tsv")}
        if madar or source.is_dir():
            return _read_madar(source, madar, options)
    table, found = read_table(source, _PARALLEL, options), defaultdict(list)
    groups = table["group"] if "group" in table else table["first"]
    for dialect, msa, text, group in zip(table.parse("dialect"), table["first"], table["second"], groups, strict=True):
        found[dialect].append(Translation(msa, text, question_key(group.strip() or msa)))
    return found


def _read_madar(source: Path, files: dict[str, Path], options: ReadOptions) -> dict[str, list[Translation]]:
    if "MSA" not in files:
        raise InputError(f"{source} has no MADAR.corpus.MSA.tsv; give the folder of MADAR's release 1.1, or a table")
    # MADAR has no quoting, and sentences that open with a quote.
    options = ReadOptions(
        encoding=options.encoding, separator=options.separator or "tab", quoting=options.quoting or "none"
    )

    def sentences(path: Path) -> dict[str, str]:
        table = read_table(path, _MADAR, options)
        return dict(zip(table.parse("sentence_id"), table["text"], strict=True))

    standard = sentences(files["MSA"])
    return {
        city: [
            Translation(standard[key], text, question_key(standard[key]))
            for key, text in sentences(path).items()
            if key in standard
        ]
        for city, path in files.items()
        if city not in ("MSA", "English", "French")
    }


def _is_question(text: str) -> bool:
    return "؟" in text or "?" in text


def _both_labels(translations: list[Translation], chance: random.Random) -> list[tuple[str, str, str]]:
    """Each distinct question with its translation and a random other question of the same dialect."""
    distinct = {(question_key(item.msa), question_key(item.text)): item for item in translations}
    questions = [item for item in distinct.values() if _is_question(item.msa) and _is_question(item.text)]
    triples = []
    for item in chance.sample(questions, len(questions)):
        for other in (chance.choice(questions) for _ in range(_DRAWS)):
            if other.group != item.group and (question_key(item.msa), question_key(other.text)) not in distinct:
                triples.append((item.msa, item.text, other.text))
                break
    return triples


def build_pairs(parallel: dict[str, list[Translation]], seed: int) -> list[tuple[str, str, str, int]]:
    """Rows of (dialect, MSA question, dialect question, label): half of them label 1, and as many for each dialect."""
    triples = {name: _both_labels(items, random.Random(f"{seed} {name}")) for name, items in sorted(parallel.items())}
    usable = {name: items for name, items in triples.items() if items}
    if not usable:
        raise InputError("no dialect has two different questions with a question mark in both versions")
    if len(usable) < len(triples):
        log.warning(f"left out for lack of questions: {', '.join(name for name in triples if name not in usable)}")
    size = min(map(len, usable.values()))
    return [
        (dialect, msa, text, label)
        for dialect, items in usable.items()
        for msa, translation, other in items[:size]
        for text, label in ((translation, 1), (other, 0))
    ]


def read_dialect_pairs(file: TableSource, options: ReadOptions | None = None) -> tuple[np.ndarray, Pairs]:
    if isinstance(file, Path) and not file.exists():
        raise InputError(f"{file}: no such file; make it from a parallel corpus with `python -m kit.dialect build`")
    table = read_table(file, (columns.FIRST, columns.SECOND, columns.LABEL, DIALECT), options)
    return np.array(table.parse("dialect")), Pairs(table["first"], table["second"], np.array(table.parse("label")))
