"""Features from the pair graph: a node per normalised question, and an edge per pair, train and test alike.

A pair's features are those it would have if its own label were unknown, so training rows look like test rows.
No edge is ever weighted by a model's probability: such a model has seen labels that must stay hidden.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations, combinations_with_replacement, islice

import numpy as np
from rapidfuzz import fuzz

from kit.core.console import in_progress
from kit.data.pairs import Pairs
from kit.data.text.steps import word_text

UNKNOWN = -1
# Searches stop here, so that a question with thousands of neighbours costs no more than any other.
_MOST_NODES = 24
_MOST_COMPARED = 4
_MOST_CHARACTERS = 300
_NO_PATH = 30
# The labels that a triangle's other two sides can have.
_TRIANGLES = tuple(combinations_with_replacement((UNKNOWN, 0, 1), 2))

# For each node: its neighbours, and how many edges lead to each.
Edges = list[dict[int, int]]
Link = tuple[int, int]
_NO_EDGES: dict[int, int] = {}
_NO_LINK = (-1, -1)


def _edges(nodes: int, ends: np.ndarray) -> Edges:
    """Neighbours are in order of their number, so a search does not depend on which edge came first."""
    edges = [_NO_EDGES] * nodes
    links, counts = np.unique(np.vstack([ends, ends[:, ::-1]]) @ [nodes, 1], return_counts=True)
    for node, other, count in zip((links // nodes).tolist(), (links % nodes).tolist(), counts.tolist(), strict=True):
        if node != other:
            if edges[node] is _NO_EDGES:
                edges[node] = {}
            edges[node][other] = count
    return edges


def _common(first: dict[int, int], second: dict[int, int]) -> list[int]:
    small, large = (first, second) if len(first) <= len(second) else (second, first)
    return [node for node in small if node in large]


class PairGraph:
    """Rows are those of `pairs`: the training pairs, then the test pairs."""

    def __init__(self, pairs: Pairs, normalise: Callable[[str], str] = word_text) -> None:
        questions, self.ends = pairs.map_text(lambda text: normalise(text) or text.strip()).numbered()
        self.texts = [" ".join(sorted(question[:_MOST_CHARACTERS].split())) for question in questions]
        self.edges = _edges(len(questions), self.ends)
        self.as_first, self.as_second = (np.bincount(side, minlength=len(questions)) for side in self.ends.T)
        self._structure: dict[int, np.ndarray] = {}
        self._unlabelled: dict[int, np.ndarray] = {}
        self._view: _LabelledGraph | None = None
        self._overlaps = lru_cache(maxsize=1 << 16)(self._overlaps_around)

    def likeness(self, first: int, second: int) -> float:
        return fuzz.ratio(self.texts[first], self.texts[second])

    def common(self, first: int, second: int) -> list[int]:
        return _common(self.edges[first], self.edges[second])[:_MOST_NODES]

    def _overlap(self, node: int, neighbour: int) -> float:
        """How alike their neighbourhoods are. Paraphrases tend to be paired with the same other questions."""
        shared = len(_common(self.edges[node], self.edges[neighbour]))
        return (shared + 2) / max(2, len(self.edges[node]) + len(self.edges[neighbour]) - shared)

    def _overlaps_around(self, node: int) -> dict[int, float]:
        return {other: self._overlap(node, other) for other in islice(self.edges[node], _MOST_NODES)}

    def structure(self, row: int) -> np.ndarray:
        """What needs no label: degrees, common neighbours, and how this pair ranks among each side's pairs."""
        if row not in self._structure:
            first, second = self.ends[row].tolist()
            own, common = self.likeness(first, second), self.common(first, second)
            overlap, degrees = self._overlap(first, second), [len(self.edges[node]) for node in common]
            values = [first == second, self.edges[first].get(second, 0), len(common), overlap]
            values += [min(degrees, default=0), max(degrees, default=0)]
            values.append(sum(one in self.edges[other] for one, other in combinations(common[:8], 2)))
            values += sorted(len(self.edges[node]) - len(common) for node in (first, second))
            best_overlaps, corners = [], []
            for node, partner in ((first, second), (second, first)):
                overlaps = self._overlaps(node)
                others = {other: self.likeness(node, other) for other in overlaps if other != partner}
                best_overlaps.append(max((overlaps[other] for other in others), default=0))
                corners += [others[other] for other in common if other in others]
                rival = max(others.values(), default=np.nan)
                values += [self.as_first[node], self.as_second[node], len(self.edges[node]), own - rival]
            values += [*sorted(best_overlaps), overlap - max(best_overlaps), own - max(corners, default=np.nan)]
            self._structure[row] = np.array(values, np.float32)
        return self._structure[row]

    def features(self, labels: np.ndarray, rows: Sequence[int]) -> np.ndarray:
        """`labels` has a 0, 1 or UNKNOWN for every row of the graph."""
        if self._view is None or self._view.labels != labels.tolist():
            self._view = _LabelledGraph(self, labels)
        describe, walked = self._view.describe, in_progress("reading the pair graph", rows)
        return np.array([np.concatenate([self.structure(row), describe(row)], dtype=np.float32) for row in walked])

    def features_without_labels(self, rows: Sequence[int]) -> np.ndarray:
        """They are the same in every fold, so each row's are worked out once."""
        if new := [row for row in rows if row not in self._unlabelled]:
            self._unlabelled.update(zip(new, self.features(np.full(len(self.ends), UNKNOWN), new), strict=True))
        return np.array([self._unlabelled[row] for row in rows])


class _LabelledGraph:
    def __init__(self, graph: PairGraph, labels: np.ndarray) -> None:
        self.graph, self.labels, self.ends = graph, labels.tolist(), graph.ends.tolist()
        self.negative, self.positive, self.unknown = (
            _edges(len(graph.texts), graph.ends[labels == label]) for label in (0, 1, UNKNOWN)
        )
        self._whole_cluster = lru_cache(maxsize=1 << 16)(self._cluster)

    def _cluster(self, start: int, cut: Link = _NO_LINK) -> dict[int, int]:
        """The nearest nodes along positive edges other than `cut`, with their distances."""
        distances, queue = {start: 0}, [start]
        for node in queue:
            for other in self.positive[node]:
                if other not in distances and not (node in cut and other in cut):
                    if len(queue) == _MOST_NODES:
                        return distances
                    distances[other] = distances[node] + 1
                    queue.append(other)
        return distances

    def _nearest(self, edges: Edges, cluster: dict[int, int], own: Link) -> list[int]:
        """A few of the nodes that these edges lead to from the cluster, leaving out the pair's own link."""
        found: list[int] = []
        for node in cluster:
            for other in edges[node]:
                if not (node in own and other in own):
                    found.append(other)
                    if len(found) == 2 * _MOST_COMPARED:
                        return found
        return found

    def _best_likeness(self, these: Sequence[int], those: Sequence[int]) -> float:
        texts = self.graph.texts
        return max([fuzz.ratio(texts[one], texts[other]) for one in these for other in those], default=np.nan)

    def _triangles(self, first: int, second: int) -> list[float]:
        """The kinds of triangle that the pair lies in, and how its text compares with their unlabelled sides."""
        counts, rivals = dict.fromkeys(_TRIANGLES, 0), []
        for corner in self.graph.common(first, second):
            sides = []
            for node in (first, second):
                sides.append(1 if corner in self.positive[node] else 0 if corner in self.negative[node] else UNKNOWN)
                if sides[-1] == UNKNOWN:
                    rivals.append(self.graph.likeness(node, corner))
            counts[min(sides), max(sides)] += 1
        return [*counts.values(), self.graph.likeness(first, second) - max(rivals) if rivals else np.nan]

    def describe(self, row: int) -> list[float]:
        first, second = own = self.ends[row]
        label = self.labels[row] if first != second else None
        twins = [edges[first].get(second, 0) for edges in (self.negative, self.positive, self.unknown)]
        if label is not None:
            twins[label] -= 1
        # The link between the two questions is left out of the searches whole; its other edges count as twins.
        clusters = [
            self._cluster(node, own) if second in self.positive[first] else self._whole_cluster(node) for node in own
        ]
        near, far = clusters
        path = min((distance + far[node] for node, distance in near.items() if node in far), default=_NO_PATH)
        values = [*twins, path]
        for edges in (self.negative, self.unknown):
            between = [(node, other) for node in near for other in _common(edges[node], far)]
            steps = [near[node] + far[other] for node, other in between if not (node in own and other in own)]
            values += [len(steps), min(steps, default=_NO_PATH)]
        values += self._triangles(first, second)
        members = [list(cluster)[:_MOST_COMPARED] for cluster in clusters]
        values.append(self._best_likeness(*members))
        friends, possible_friends = [], []
        for node, partner, cluster, opposite in ((first, second, near, members[1]), (second, first, far, members[0])):
            counts = [
                len(edges[node]) - (partner in edges[node]) for edges in (self.negative, self.positive, self.unknown)
            ]
            values += counts
            friends.append(counts[1])
            possible_friends.append(counts[1] + counts[2])
            enemies, strangers = (self._nearest(edges, cluster, own) for edges in (self.negative, self.unknown))
            values += [
                len(cluster),
                len(enemies),
                len(strangers),
                self._best_likeness(list(cluster)[1 : 2 * _MOST_COMPARED], [partner]),
            ]
            values += [self._best_likeness(enemies, opposite[:2]), self._best_likeness(enemies, [node])]
        return values + sorted(friends) + sorted(possible_friends)
