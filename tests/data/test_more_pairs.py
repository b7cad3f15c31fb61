import numpy as np

from kit.core.task import Graded, Task
from kit.data.augmentation.more_pairs import TrainingSide
from kit.data.pairs import Pairs


def pairs(rows, **columns):
    first, second, labels = map(list, zip(*rows, strict=True))
    return Pairs(first, second, np.array(labels), {name: np.array(cells, object) for name, cells in columns.items()})


def trained_on(task, own, extra):
    side = TrainingSide(own, Pairs(["x"], ["y"]), task)
    side.add_extra(extra)
    found = side.augmented("none", 0)
    return list(zip(found.first, found.second, found.labels.tolist(), *found.columns.values(), strict=True))


def test_a_swapped_extra_pair_corrects_a_symmetric_task_and_adds_to_an_ordered_one():
    own, extra = pairs([("a", "b", 1)]), pairs([("b", "a", 0), ("y", "x", 1)])
    assert trained_on(Task(), own, extra) == [("a", "b", 0)]
    assert trained_on(Task(ordered=True), own, extra) == [("a", "b", 1), ("b", "a", 0)]


def test_a_corrected_grade_keeps_its_fraction_and_holds_in_its_own_context_only():
    own = pairs([("a", "b", 0.25), ("a", "b", 0.5)], code=["A1", "B2"])
    extra = pairs([("a", "b", 0.75)], code=["B2"])
    task = Task(Graded(0, 1), context=("code",))
    assert trained_on(task, own, extra) == [("a", "b", 0.25, "A1"), ("a", "b", 0.75, "B2")]
