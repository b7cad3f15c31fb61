import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.data.pairs import Pairs
from kit.features.matching import CLOSENESS, match_features, rarities
from kit.features.rivals import rivals_labels, standings

ENDS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=25).map(np.array)


@given(ENDS)
def test_standings_equal_a_plain_count(ends):
    def closeness(one, other):
        return (one * other + one + other) % 4 / 4

    found = standings(ends, closeness(*ends.T)[:, None]).reshape(-1, 2, 2)
    for row, pair in enumerate(ends.tolist()):
        for side, (node, partner) in enumerate([pair, pair[::-1]]):
            others = {int(sum(link)) - node for link in ends if node in link} - {partner}
            own, rivals = closeness(node, partner), [closeness(node, other) for other in others]
            expected = np.log1p(sum(rival > own for rival in rivals)), own - max(rivals, default=0)
            assert found[row, side] == pytest.approx(expected)


@given(ENDS)
def test_a_row_sees_no_label_of_its_own_fold(ends):
    random, rows = np.random.default_rng(0), np.arange(len(ends))
    folds, labels = random.integers(3, size=len(ends)), random.random(len(ends))
    changed = np.where(folds == 0, 1 - labels, labels)
    before, after = (rivals_labels(ends, folds, known, rows[folds == 0]) for known in (labels, changed))
    np.testing.assert_array_equal(before, after)


def test_a_text_that_has_its_match_is_seen_to_be_taken():
    ends, labels = np.array([[0, 1], [0, 2], [0, 3]]), np.array([1, 0, np.nan])
    seen = rivals_labels(ends, np.array([0, 1, -1]), labels, np.array([2]))
    np.testing.assert_array_equal(seen, [[1, 0, 0.5, np.nan]])


def test_a_model_number_counts_however_it_is_spaced():
    offers = ["sony ps lx350 h deck", "sony turntable pslx250h", "bose speaker am53bk"]
    counted = rarities([f"sony turntable {number}" for number in range(50)])
    closeness = match_features(Pairs(["sony turntable pslx350h"] * 3, offers), counted)[0, :, CLOSENESS - 1]
    assert closeness.argsort().tolist() == [2, 1, 0]


@given(st.lists(st.tuples(*[st.text("ab12 .-ج\n", max_size=30)] * 2), min_size=1, max_size=5))
def test_matching_is_symmetric_and_depends_on_the_pair_alone(rows):
    first, second = map(list, zip(*rows, strict=True))
    counted = rarities(first * 3)
    together = match_features(Pairs(first, second), rarities([]), counted)[1]
    assert np.isfinite(together).all()
    assert together[-1] == pytest.approx(match_features(Pairs(second[-1:], first[-1:]), counted)[0, 0], abs=1e-5)
