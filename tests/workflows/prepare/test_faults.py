"""The public inputs that stand for kinds of fault. Each is read rightly, at once or by the likeliest answer."""

import pytest
import toys

# The folder, whether it is asked about, the training pairs, and the kind of target.
CASES = [
    ("faults/total-row", True, 1500, "graded"),
    ("faults/typo-45", True, 1499, "graded"),
    ("faults/stray-fraction", True, 1499, "classes"),
    ("faults/fifteen-classes", True, 2000, "classes"),
    ("faults/minus-one-class", True, 1415, "classes"),
    ("faults/unlabelled-minus-one", False, 240, "classes"),
    ("faults/example-columns", True, 300, "binary"),
    ("faults/ids-restart", True, 80, "graded"),
    ("faults/nested-label", True, 80, "graded"),
    ("faults/trailing-fields", True, 80, "graded"),
    ("faults/plain-id-names", False, 80, "graded"),
    ("faults/context-is-object", False, 80, "classes"),
    ("faults/context-leak", False, 1000, "classes"),
    ("faults/ordinal-kappa", True, 400, "graded"),
    ("faults/empty-columns-guessed", True, 80, "classes"),
    ("faults/headerless-test-row-as-names", True, 80, "graded"),
    ("tasks/abt-buy", True, 7659, "binary"),
    ("tasks/wikiqa", True, 8672, "binary"),
    ("tasks/patent", False, 27113, "graded"),
    ("tasks/farstail", False, 7266, "classes"),
]


@pytest.mark.parametrize(("folder", "is_asked", "pairs", "kind"), CASES)
def test_each_is_read_as_what_it_is(shared, here, cli, refused, folder, is_asked, pairs, kind):
    command = ["--data", shared / folder, "--folds", 2]
    assert cli("prepare", *(toys.offered(refused("prepare", *command))[0] if is_asked else command)).status == 0
    prepared = toys.prepared()
    assert (len(prepared.train), prepared.task.target.kind) == (pairs, kind)
    assert bool(prepared.task.context) == ("patent" in folder)
