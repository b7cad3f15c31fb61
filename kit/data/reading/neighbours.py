"""Finding the tables, beside the training file, whose keys a column of the pairs holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

from kit.core.failures import InputError
from kit.data.reading.locate import CompetitionFiles
from kit.data.reading.lookups import Lookup, key_titles, plain_key
from kit.data.reading.survey import Survey
from kit.data.tables import ReadOptions
from kit.data.tables.columns import header_key
from kit.data.tables.shards import TABLE_SUFFIXES, files_in_folder, shards_of

_MOST_TABLES = 12
_LEAST_FOUND = 0.9  # A few missing keys are a fault to be named later, with their lines.


def neighbouring_tables(files: CompetitionFiles, options: ReadOptions, texts: set[str]) -> dict[Path, Survey]:
    """The other tables with text in the folder. One with all the pairs' `texts` and keys is more pairs."""
    if not isinstance(files.train, Path):
        return {}
    own = {shard for file in vars(files).values() if isinstance(file, Path) for shard in shards_of(file)}
    paths = sorted(set(files_in_folder(files.train.parent)) - own)
    found = {}
    for path in [path for path in paths if re.fullmatch(rf"[^.]+(?=\.){TABLE_SUFFIXES}", path.name)][:_MOST_TABLES]:
        with suppress(InputError):
            table = Survey.of(path, ReadOptions(encoding=options.encoding))
            if not texts <= table.cells.keys() and any(map(table.is_text, table.cells)):
                found[path] = table
    return found


def _holders(name: str, values: set[str], tables: Mapping[Path, Survey]) -> Iterator[dict[Path, int]]:
    """Each table that has these keys, or else each set of like tables that agree on those they share. With sizes."""
    alike: dict[frozenset[str], dict[Path, dict[str, int]]] = {}
    for path, table in tables.items():
        by_key = {header_key(title): cells for title, cells in table.cells.items()}
        titles = map(header_key, key_titles(name) if table.has_header else ["1"])
        cells = next((by_key[title] for title in titles if title in by_key), [])
        contents = map(hash, zip(*(by_key[title] for title in sorted(by_key)), strict=True))
        if len(rows := dict(zip(map(plain_key, cells), contents, strict=False))) == len(cells) and rows.keys() & values:
            alike.setdefault(frozenset(by_key), {})[path] = rows
    for family in alike.values():
        every = {key: row for rows in family.values() for key, row in rows.items()}
        are_parts = all(rows.items() <= every.items() for rows in family.values())
        for chosen in [list(family)] if are_parts else [[path] for path in family]:
            if len(values & (every if are_parts else family[chosen[0]]).keys()) >= _LEAST_FOUND * len(values):
                yield {path: len(family[path]) for path in chosen}


def find_lookups(values: Mapping[str, Sequence[str]], tables: Mapping[Path, Survey]) -> list[Lookup]:
    """The likeliest tables for each column of `values` that holds keys."""
    keys = {name: set(map(plain_key, set(cells))) for name, cells in values.items()}
    holders = {name: found for name in keys if (found := list(_holders(name, keys[name], tables)))}

    def doubt(choice: Sequence[dict[Path, int]]) -> tuple[int, ...]:
        """Keys that count from 0 fit any large table. Each side has its own, which may bear its name."""
        stems = [header_key(Lookup("", min(chosen)).stem) for chosen in choice]
        named = sum(stem.removesuffix("s") in header_key(name) for stem, name in zip(stems, holders, strict=True))
        lacking = sum(len(keys[name]) > sum(chosen.values()) for name, chosen in zip(holders, choice, strict=True))
        return lacking, -named, -len(set(stems)), sum(sum(chosen.values()) for chosen in choice)

    best = min(islice(product(*holders.values()), 1000), key=doubt)
    return [Lookup(name, path) for name, chosen in zip(holders, best, strict=True) for path in chosen]
