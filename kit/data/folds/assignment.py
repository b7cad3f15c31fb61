"""Fold assignments, and the groups of pairs that share questions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.folds.links import numbered_questions
from kit.data.pairs import Pairs
from kit.data.reading.labels import is_blank
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns, read_table

SPLITS = ("stratified", "grouped")


def components(nodes: int, edges: np.ndarray) -> np.ndarray:
    """The connected component of each node."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    graph = coo_matrix((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1]


def pair_groups(pairs: Pairs) -> np.ndarray:
    """A group number per pair: pairs that are linked through shared questions get the same one."""
    ends = numbered_questions(pairs)
    return components(ends.max() + 1, ends)[ends[:, 0]]


def bounded_groups(pairs: Pairs, most: int) -> np.ndarray:
    """Like `pair_groups`, but a question joins its pairs only while their group stays within `most` pairs."""
    from scipy.cluster.hierarchy import DisjointSet

    rows_of: dict[int, list[int]] = defaultdict(list)
    for row, ends in enumerate(numbered_questions(pairs).tolist()):
        for question in ends:
            rows_of[question].append(row)
    groups = DisjointSet(range(len(pairs)))
    for rows in sorted(rows_of.values(), key=len, reverse=True):  # A common question would leak the most.
        if sum(map(groups.subset_size, {groups[row] for row in rows})) <= most:
            for row in rows:
                groups.merge(rows[0], row)
    return np.array([groups[row] for row in range(len(pairs))])


def column_groups(values: Iterable[object]) -> np.ndarray:
    """A group number per value. A pair with no value is a group of its own."""
    numbers: dict[object, int] = {}
    keys = (row if is_blank(str(value)) else str(value).strip() for row, value in enumerate(values))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)


def joined_groups(*groupings: np.ndarray) -> np.ndarray:
    """The smallest groups that keep those of every grouping whole."""
    rows = np.arange(len(groupings[0]))
    firsts = (np.unique(groups, return_index=True, return_inverse=True)[1:] for groups in groupings)
    return components(len(rows), np.vstack([np.column_stack([rows, first[group]]) for first, group in firsts]))


def split_groups(folds: np.ndarray, groups: np.ndarray) -> int:
    """How many groups lie in more than one fold."""
    placed = np.unique(np.stack([groups, folds], axis=1), axis=0)[:, 0]
    return int((np.bincount(placed) > 1).sum())


def training_joins(table: Table, pair_count: int, own_ids: Sequence[str] | None) -> dict[str, list[int]]:
    """The table's row for each training pair, by each join that fits: `position`, or the training file's own `id`."""
    ways = {"position": ([str(row) for row in range(pair_count)], "training pairs, counted from 0")}
    if own_ids:
        ways["id"] = (list(own_ids), "training pairs, by the training file's ids or counted from 0")
    joins, faults = {}, []
    for way, (ids, described) in ways.items():
        try:
            joins[way] = table.order_of(ids, described, may_be_ambiguous=True)
        except InputError as error:
            faults.append(error)
    if not joins:
        raise faults[-1]
    return joins


def _assigned_rows(path: TableSource, table: Table, pair_count: int, own_ids: Sequence[str] | None) -> list[int]:
    """Shuffled ids from 0 fit both as row numbers and as the training file's own, and only one way is meant."""
    joins = training_joins(table, pair_count, own_ids)
    if len(joins) == 1 or joins["id"] == joins["position"]:
        return next(iter(joins.values()))
    if joins["id"] == list(range(pair_count)):
        return joins["id"]
    if str(path).endswith("assignment.csv") and joins["position"] == list(range(pair_count)):
        return joins["position"]
    raise InputError(
        f"{path}: its ids fit both as the training file's own and as row numbers from 0. If they are the file's own, "
        "list them in its order; if they are row numbers, sort them and call the file assignment.csv"
    )


def read_assignment(
    path: TableSource, pair_count: int, options: ReadOptions | None = None, *, own_ids: Sequence[str] | None = None
) -> np.ndarray:
    table = read_table(path, (columns.ID, FOLD), options)
    rows = _assigned_rows(path, table, pair_count, own_ids)
    folds = np.array(table.parse("fold"))[rows]
    used = sorted(set(folds.tolist()))
    if len(used) < 2 or used != list(range(len(used))):
        raise InputError(f"{path}: folds must count from 0 without gaps, and be two or more; found {some(used, 12)}")
    return folds


FOLD = Column("fold", ("fold", "kfold", "foldid", "cvfold"), columns.parse_whole_number, "a whole number from 0")
