from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.data.contradictions import contradicted
from kit.data.pairs import labelled_pairs
from kit.data.reading.pair_files import read_training_file


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=5))
def test_labels_that_follow_groups_are_never_contradicted_until_one_is_reversed(ends):
    rows = [(f"q{first}", f"q{second}", int(first % 3 == second % 3)) for first, second in ends]
    assert not contradicted(labelled_pairs(rows)).any()
    first, second, label = rows[0]
    assert contradicted(labelled_pairs([*rows, (second, first, 1 - label)]))[-1 if label else 0]


def test_nsurl_has_54_contradicted_labels(shared):
    assert contradicted(read_training_file(shared / "nsurl/train.csv", api.ReadOptions()).pairs).sum() == 54
