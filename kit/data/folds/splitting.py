"""Making folds whose held-out pairs are as new to a model as the test pairs are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.core.task import Task
from kit.data.folds.assignment import bounded_groups, column_groups, joined_groups, pair_groups
from kit.data.folds.links import FEWEST_TEST_PAIRS, LEAST_GAP, Links, numbered_questions, seen_in_other_folds
from kit.data.folds.near_copies import near_copies
from kit.data.pairs import Pairs

# How many times larger or smaller than an even share a fold may be.
_MOST_IMBALANCE = 2
_TEST_PAIRS_COMPARED = 3000
_NATURAL_COPIES = 0.15  # A tenth of the pairs of NSURL are near copies by chance, as short questions are.


class Split(NamedTuple):
    """`group` is the title of a text or context column that the folds were found to need as their group column."""

    folds: np.ndarray
    name: str
    reason: str = ""
    group: str | None = None
    whole: np.ndarray | None = None  # the groups that each lie in one fold
    doubt: str = ""  # why scores on these folds may not hold


class UnevenFolds(InputError):
    """These groups cannot be parted into sound folds."""


@dataclass(frozen=True)
class Splitter:
    """`label_names` spell the labels in messages, and `text_titles` name the two text columns."""

    train: Pairs
    test: Pairs
    task: Task
    label_names: Sequence[str]
    text_titles: Sequence[str]
    count: int
    seed: int

    def make(self, name: str, *, is_asked: bool = True) -> Split:
        """`name` is `auto` or one of `SPLITS`. Only stratified folds that the user asks for may part near copies."""
        self._check_count()
        split = self._named(name)
        return split if is_asked and name == "stratified" else self._with_copies_together(split)

    def _named(self, name: str) -> Split:
        if self.task.group:
            return self._by_group_column(name)
        if name == "stratified":
            return Split(self._stratified, name)
        if name == "auto":
            return self._like_the_test_set()
        try:
            return Split(self._grouped(self._question_groups), name, whole=self._question_groups)
        except UnevenFolds as fault:
            raise InputError(
                f"--split grouped keeps the pairs that share questions together, but {fault}. "
                "Give --split auto, which finds the folds that are most like the test set"
            ) from None

    @cached_property
    def strata(self) -> np.ndarray:
        return self.task.target.strata(self.train.labels, self.count)

    def _check_count(self) -> None:
        counts = np.bincount(self.strata)
        if self.count < 2:
            raise InputError(f"--folds is {self.count}; it must be at least 2")
        if (rarest := int(counts.min())) < self.count:
            label = f" with the label {self.label_names[int(counts.argmin())]!r}" if self.label_names else ""
            fault = f"the training file has {rarest} pair(s){label}, too few for {self.count} folds"
            if rarest < 2:
                raise InputError(f"{fault}. Add such pairs")
            raise Question(fault, Answer("fewer folds will do", {"folds": rarest}))

    def _folds(self, parts: Iterator[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        folds = np.empty(len(self.train), dtype=np.int64)
        for fold, (_, rows) in enumerate(parts):
            folds[rows] = fold
        return folds

    @cached_property
    def _stratified(self) -> np.ndarray:
        from sklearn.model_selection import StratifiedKFold

        folding = StratifiedKFold(self.count, shuffle=True, random_state=self.seed)
        return self._folds(folding.split(self.strata, self.strata))

    @cached_property
    def ends(self) -> np.ndarray:
        """The `numbered_questions` of the training pairs, and then of the test pairs."""
        return numbered_questions(self.train + self.test)

    @cached_property
    def _question_groups(self) -> np.ndarray:
        return pair_groups(self.train)

    def _grouped(self, groups: np.ndarray) -> np.ndarray:
        from sklearn.model_selection import StratifiedGroupKFold

        sizes, even, labels = np.bincount(groups), len(groups) / self.count, self.train.labels
        if np.count_nonzero(sizes) < self.count:
            raise UnevenFolds(f"they form {np.count_nonzero(sizes)} group(s), too few for {self.count} folds")
        if sizes.max() > _MOST_IMBALANCE * even:
            raise UnevenFolds(f"one group holds {sizes.max():,} of the {len(groups):,} pairs, too many for one fold")
        folding = StratifiedGroupKFold(self.count, shuffle=True, random_state=self.seed)
        folds = self._folds(folding.split(self.strata, self.strata, groups))
        for fold in range(self.count):
            if len(np.unique(labels[folds == fold])) == 1:
                raise UnevenFolds(f"that leaves fold {fold} with one label only")
            if lost := self.labels_only_in(fold, folds):
                raise UnevenFolds(f"that puts every pair with the label {lost[0]!r} into fold {fold}")
        sizes = np.bincount(folds, minlength=self.count)
        if sizes.min() < even / _MOST_IMBALANCE or sizes.max() > _MOST_IMBALANCE * even:
            raise UnevenFolds(f"that gives uneven folds, of {shown_sizes(folds)} pairs")
        return folds

    def labels_only_in(self, fold: int, folds: np.ndarray) -> list[str]:
        """The classes that the runs of this fold could not learn."""
        learnt = set(self.train.labels[folds != fold].tolist())
        return [name for label, name in enumerate(self.label_names) if label not in learnt]

    def _grouped_if_even(self, groups: np.ndarray) -> np.ndarray | None:
        try:
            return self._grouped(groups)
        except UnevenFolds:
            return None

    def _by_group_column(self, name: str) -> Split:
        title = self.task.group
        if name == "stratified":
            raise InputError(f"--split stratified would part the groups of {title!r}; give --split auto")
        groups = column_groups(self.train.columns[str(title)])
        try:
            folds = self._grouped(groups)
        except UnevenFolds as fault:
            way = "Give fewer --folds, or another --group-column"
            raise InputError(f"the pairs of one {title!r} must share a fold, but {fault}. {way}") from None
        reason, links = f"the pairs of one {title!r} share a fold", Links.between(self.ends, folds)
        if self._needs_whole_questions(links):
            both = self._grouped_if_even(joined := joined_groups(groups, self._question_groups))
            if both is not None:
                return Split(both, "grouped", f"{reason}, and so do those that share a question", whole=joined)
        return Split(folds, "grouped", reason, whole=groups)

    def _with_copies_together(self, split: Split) -> Split:
        """A reworded copy in another fold gives a pair's label away, which is fair only if test pairs have one too."""
        tested = self.test.take(range(0, len(self.test), 1 + len(self.test) // _TEST_PAIRS_COMPARED))
        groups, test_groups = np.split(near_copies(self.train + tested), [len(self.train)])
        links = Links.between(self.ends, split.folds)
        held_out, test = seen_in_other_folds(groups, split.folds), float(np.isin(test_groups, groups).mean())
        are_many = held_out - test > _NATURAL_COPIES and links.is_clearly_under_half(test, held_out)
        if not (are_many or links.repeats_flatter):
            return split
        cause = (
            f"{held_out:.0%} of held-out pairs have a near copy in another fold, but {test:.0%} of test pairs have one"
        )
        folds = self._grouped_if_even(groups if split.whole is None else joined_groups(groups, split.whole))
        if folds is not None:
            reason = ". ".join(filter(None, [split.reason, f"{cause}, so such copies are kept in one fold"]))
            return split._replace(folds=folds, reason=reason)
        return split._replace(doubt=f"{cause}, so scores on these folds are optimistic.")

    @staticmethod
    def _needs_whole_questions(links: Links) -> bool:
        """Where the test file cannot tell, the hidden one may hold new questions only."""
        return links.is_nearer_to_grouped if links.can_judge else links.held_out > LEAST_GAP

    def _like_the_test_set(self) -> Split:
        links = Links.between(self.ends, self._stratified)
        wants_whole_questions = self._needs_whole_questions(links)
        reason = (
            f"{links.test:.0%} of test questions occur in training, and in stratified folds "
            f"{links.held_out:.0%} of held-out questions do"
        )
        if not links.can_judge:
            fault = (
                f"has under {FEWEST_TEST_PAIRS} pairs"
                if len(self.test) < FEWEST_TEST_PAIRS
                else "repeats training pairs"
            )
            reason = f"the test file {fault}, so it cannot tell whether the hidden test questions are new"
            reason += "" if wants_whole_questions else ", but training questions hardly repeat"
        if wants_whole_questions and (folds := self._grouped_if_even(self._question_groups)) is not None:
            return Split(folds, "grouped", reason, whole=self._question_groups)
        for title, groups, why in self._new_columns(links):
            if (folds := self._grouped_if_even(groups)) is not None:
                return Split(
                    folds, "grouped", f"{why or reason}. The pairs of one {title!r} share a fold", title, groups
                )
        if wants_whole_questions:
            folds = self._grouped_if_even(cut := bounded_groups(self.train, len(self.train) // (2 * self.count)))
            if folds is not None and Links.between(self.ends, folds).held_out < links.held_out / 2:
                return Split(
                    folds, "grouped", f"{reason}. Groups too large for one fold were cut in a few places", whole=cut
                )
            reason += f", but the pairs that share questions cannot be parted into {self.count} even folds"
        return Split(self._stratified, "stratified", reason)

    def _new_columns(self, links: Links) -> Iterator[tuple[str, np.ndarray, str]]:
        """The texts or contexts that repeat across stratified folds but are new in the test file, worst first."""
        size, found = len(self.train), []
        candidates = [(title, self.ends[:, side], self.ends[:size]) for side, title in enumerate(self.text_titles)]
        for title in self.task.context if links.can_judge else ():
            groups = column_groups([*self.train.columns[title], *self.test.columns[title]])
            candidates.append((title, groups, groups[:size]))
        for title, values, in_training in candidates:
            held_out = seen_in_other_folds(values[:size], self._stratified)
            tested = float(np.isin(values[size:], in_training).mean()) if links.can_judge else 0.0
            if held_out > 0.5 and (not links.can_judge or links.is_clearly_under_half(tested, held_out)):
                why = (
                    f"{tested:.0%} of the test file's values of {title!r} occur in training, and in stratified folds "
                    f"{held_out:.0%} of held-out ones do"
                )
                groups = column_groups(text_and_context_columns(self.train, self.task, self.text_titles)[title])
                found.append((held_out - tested, title, groups, why if links.can_judge else ""))
        for _, title, groups, why in sorted(found, key=lambda entry: -entry[0]):
            yield title, groups, why


def text_and_context_columns(pairs: Pairs, task: Task, text_titles: Sequence[str]) -> dict[str, np.ndarray]:
    texts = (np.array(side, dtype=object) for side in (pairs.first, pairs.second))
    return dict(zip(text_titles, texts, strict=True)) | {title: pairs.columns[title] for title in task.context}


def shown_sizes(folds: np.ndarray) -> str:
    sizes = np.bincount(folds)
    return " / ".join(f"{size:,}" for size in sizes) if len(sizes) <= 10 else f"{sizes.min():,} to {sizes.max():,}"
