"""A run's training pairs with extra and pseudo-labelled ones, none of which may give away a held-out pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from kit.core.task import Task
from kit.data.augmentation.augment import augment
from kit.data.pairs import Pairs
from kit.data.text.steps import question_key

PairKey = tuple[str, ...]


def pair_keys(pairs: Pairs, *, ordered: bool, context: Sequence[str] = ()) -> list[PairKey]:
    """What each pair shares with its repeats. A swapped pair is a repeat unless the task is ordered."""
    texts = ([" ".join(text.split()) for text in pair] for pair in zip(pairs.first, pairs.second, strict=True))
    contexts = [pairs.columns[title] for title in context]
    return [
        (*(pair if ordered else sorted(pair)), *(column[row] for column in contexts)) for row, pair in enumerate(texts)
    ]


@dataclass
class TrainingSide:
    """Starts as the training folds. All pairs come with their text prepared, and `held_out` without labels."""

    own: Pairs
    held_out: Pairs
    task: Task = field(default_factory=Task)
    # Grouped folds share no question, so no added pair may share one with the held-out fold either.
    is_grouped: bool = False
    # How many pairs were added, corrected and withheld.
    counts: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._pairs = self.own
        self._corrections: dict[PairKey, float] = {}
        self._context: list[str] = []  # those of the task's context columns that the extra pairs have
        self._question_key: Callable[[str], str] = cache(question_key)

    def _keys(self, pairs: Pairs) -> list[PairKey]:
        return pair_keys(pairs, ordered=self.task.ordered, context=self._context)

    def _loose_keys(self, pairs: Pairs) -> list[PairKey]:
        """Any spelling of a held-out pair would give it away, and so might its reverse or another context."""
        return pair_keys(pairs.map_text(self._question_key), ordered=False)

    def add_extra(self, extra: Pairs) -> None:
        """Of several rows for one pair, the last counts."""
        self._context = [title for title in self.task.context if title in extra.columns]
        held_out, loose, labels = set(self._loose_keys(self.held_out)), self._loose_keys(extra), extra.labels.tolist()
        distinct = {key: row for row, key in enumerate(self._keys(extra))}
        allowed = {key: row for key, row in distinct.items() if loose[row] not in held_out}
        own = self._keys(self._pairs)
        for key, label in zip(own, self._pairs.labels.tolist(), strict=True):
            if key in allowed and labels[allowed[key]] != label:
                self._corrections[key] = labels[allowed[key]]
        known = set(own)
        unknown = [row for key, row in allowed.items() if key not in known]
        questions = {question for key in held_out for question in key} if self.is_grouped else set()
        new = [row for row in unknown if questions.isdisjoint(loose[row])]
        self._pairs = self._corrected(self._pairs) + self._like_own(extra.take(new))
        withheld = len(distinct) - len(allowed) + len(unknown) - len(new)
        self.counts |= {"extra": len(new), "corrected": len(self._corrections), "withheld": withheld}

    def add_pseudo(self, guessed: Pairs) -> None:
        """A guess never replaces a label."""
        known = {*self._loose_keys(self.held_out), *self._loose_keys(self._pairs)}
        new = [row for row, key in enumerate(self._loose_keys(guessed)) if key not in known]
        self._pairs = self._pairs + self._like_own(guessed.take(new))
        self.counts["pseudo"] = len(new)

    def _like_own(self, pairs: Pairs) -> Pairs:
        """With the types of the training folds' labels and columns, which a stored file does not keep."""
        shared = (title for title in self.own.columns if title in pairs.columns)
        columns = {title: pairs.columns[title].astype(self.own.columns[title].dtype) for title in shared}
        return replace(pairs, labels=pairs.labels.astype(self.own.labels.dtype), columns=columns)

    def _corrected(self, pairs: Pairs) -> Pairs:
        labels = pairs.labels.copy()
        for row, key in enumerate(self._keys(pairs) if self._corrections else ()):
            labels[row] = self._corrections.get(key, labels[row])
        return replace(pairs, labels=labels)

    @property
    def labels(self) -> set[float]:
        return set(self._pairs.labels.tolist())

    def augmented(self, names: str, seed: int) -> Pairs:
        """Added pairs can imply a held-out one, and may have been made from it. So only the folds' own may imply it.

        A correction stands even where the other labels imply the old one.
        """
        plain = augment(self.own, names, seed)
        if not self.counts:
            return plain
        held_out = set(self._loose_keys(self.held_out))
        implied = set(zip(self._loose_keys(plain), plain.labels.tolist(), strict=True))
        pairs = self._corrected(augment(self._pairs, names, seed))
        labelled = enumerate(zip(self._loose_keys(pairs), pairs.labels.tolist(), strict=True))
        return pairs.take(row for row, (key, label) in labelled if key not in held_out or (key, label) in implied)
