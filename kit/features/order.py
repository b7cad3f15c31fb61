"""Features from the order of each pair's two questions, which point each edge of the pair graph from first to second.

NSURL's pairs are mostly all combinations within a small group, in the group's own order, with the odd question last.
"""

from collections import Counter
from itertools import combinations, combinations_with_replacement

import numpy as np

from kit.features.graph import UNKNOWN, PairGraph

# Where a common neighbour, the third corner of a triangle, can stand.
_PLACES = _BEFORE, _BETWEEN, _AFTER, _CYCLE = range(4)
_IN_LINE = (_BEFORE, _BETWEEN, _AFTER)
_TWO_PLACES = tuple(combinations_with_replacement(_IN_LINE, 2))
_MOST_JOINED = 8


class PairOrder:
    """`places` counts each pair's corners in each place."""

    def __init__(self, graph: PairGraph) -> None:
        self.graph, self._ends = graph, graph.ends.tolist()
        self._arrows = Counter(map(tuple, self._ends))
        found = [(row, *corner) for row, pair in enumerate(self._ends) for corner in self._corners(*pair)]
        # One entry for each corner of each pair.
        self._rows, corners, self._places = np.array(found, dtype=np.int64).reshape(-1, 3).T
        self.places = np.zeros((len(self._ends), len(_PLACES)))
        np.add.at(self.places, (self._rows, self._places), 1)
        # A link is all the pairs of two questions. `_sides` holds the links from a corner to the pair's two ends.
        links, self._link_of = np.unique(self._key(*graph.ends.T), return_inverse=True)
        self._sides = [np.searchsorted(links, self._key(end, corners)) for end in graph.ends[self._rows].T]
        self._structure: dict[int, np.ndarray] = {}

    def _key(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.minimum(one, other) * len(self.graph.texts) + np.maximum(one, other)

    def _corners(self, first: int, second: int) -> list[tuple[int, int]]:
        found = []
        for corner in self.graph.common(first, second):
            before = (corner, first) in self._arrows, (corner, second) in self._arrows
            after = (first, corner) in self._arrows, (second, corner) in self._arrows
            holds = (all(before), after[0] and before[1], all(after), before[0] and after[1])
            found += [(corner, place) for place in _PLACES if holds[place]]
        return found

    @property
    def rule(self) -> np.ndarray:
        """1 for a pair if some question comes after both of its own, or none is paired with both."""
        return ((self.places[:, _AFTER] > 0) | ~self.places.any(1)).astype(np.int64)

    def _groups(self, row: int) -> list[float]:
        """Where the pair stands in each group of four or of three, which parts groups that share a question."""
        graph, (first, second) = self.graph, self._ends[row]
        corners, joined, in_four = self._corners(first, second)[:_MOST_JOINED], [], set()
        for (one, place), (other, other_place) in combinations(corners, 2):
            if other in graph.edges[one]:
                joined.append((min(place, other_place), max(place, other_place)))
                in_four |= {one, other}
        same, turned = self._arrows[first, second], self._arrows[second, first]
        values = [turned, graph.as_first[first] - same, graph.as_second[first] - turned]
        values += [graph.as_first[second] - turned, graph.as_second[second] - same, *map(joined.count, _TWO_PLACES)]
        own = graph.likeness(first, second)
        for place in _IN_LINE:
            here = [corner for corner, at in corners if at == place]
            values.append(sum(corner not in in_four for corner in here))
            for end in (first, second):
                values.append(max([graph.likeness(end, corner) for corner in here], default=np.nan) - own)
        return values

    def _rule_around(self, rows: np.ndarray) -> list[np.ndarray]:
        """How often the rule says 0, and 1, of the pairs that start or end at each of the two questions."""
        ends, rule, in_triangle = self.graph.ends, self.rule, self.places.any(1)
        chosen = (ends[in_triangle & (rule == label), side] for label in (0, 1) for side in (0, 1))
        return [np.bincount(nodes, minlength=len(self.graph.texts))[ends[rows]] for nodes in chosen]

    def structure(self, rows: np.ndarray) -> np.ndarray:
        """What needs no label."""
        for row in set(rows.tolist()) - self._structure.keys():
            self._structure[row] = np.array(self._groups(row), np.float32)
        groups = np.array([self._structure[row] for row in rows.tolist()])
        return np.hstack([self.places[rows], groups, *self._rule_around(rows)], dtype=np.float32)

    def labels_around(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each end of a pair: the mean label towards the corners in each place, and how those defy the rule."""
        is_known, count, columns = labels != UNKNOWN, len(labels), []
        link_labels = _means(self._link_of[is_known], labels[is_known], count)
        link_rules = _means(self._link_of, self.rule, count)
        for links in self._sides:
            seen = np.isfinite(link_labels[links])
            of_rows, places, values = self._rows[seen], self._places[seen], link_labels[links[seen]]
            columns += [_means(of_rows[places == place], values[places == place], count) for place in _PLACES]
            columns.append(_means(of_rows, values - link_rules[links[seen]], count))
        return np.column_stack([column[rows] for column in columns]).astype(np.float32)


def _means(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """NaN for a group with no value."""
    sizes = np.bincount(groups, minlength=count)
    return np.where(sizes > 0, np.bincount(groups, values, count) / np.maximum(sizes, 1), np.nan)
