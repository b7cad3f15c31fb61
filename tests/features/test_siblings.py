"""A pair's siblings share its first text. The graph stacker reads what the members say of them."""

import numpy as np
import pytest
import toys

from kit import api
from kit.data.pairs import Pairs
from kit.features.siblings import Siblings, siblings_share_folds

PAIRS = Pairs([*"qqqrq"], ["red car", "red car", "blue sky", "red car", "red car"])


def test_a_pair_reads_only_its_siblings_on_its_own_side_of_the_split():
    mean, of_like, likeness, _ = Siblings(PAIRS, 4).features(np.array([0.9, 0.8, 0.1, 0.2, 1.0])).T
    assert mean == pytest.approx([-0.05, 0, 0.35, 0, 0], abs=1e-6)
    assert of_like == pytest.approx([0.2, 0.4 / 1.5, 0, 0, 0], abs=1e-6)
    assert likeness == pytest.approx([0.5, 0.5, 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize(("folds", "expected"), [([0, 0, 0, 1, 0], True), ([0, 0, 1, 1, 0], False)])
def test_a_sibling_in_another_fold_rules_them_out(folds, expected):
    assert siblings_share_folds(PAIRS, np.array(folds)) == expected


def test_one_right_candidate_in_two_is_learnt_and_predict_repeats_the_submission(tmp_path, monkeypatch):
    """The right candidate shares one more word with its query than the wrong one, whatever that shares."""
    monkeypatch.chdir(tmp_path)
    random, words, rows = np.random.default_rng(0), [f"w{number}x" for number in range(3000)], []
    for _ in range(300):
        own, shared = random.choice(words, 24, replace=False).tolist(), random.integers(6)
        for label in random.permutation(2).tolist():
            filler = own[8 + 8 * label :][: 8 - shared - label]
            rows.append((" ".join(own[:8]), " ".join(own[: shared + label] + filler), label))
    (tmp_path / "data").mkdir()
    toys.write_csv(tmp_path / "data/train.csv", ["query", "answer", "label"], rows[:400])
    tested = [(place, *row[:2]) for place, row in enumerate(rows[400:])]
    toys.write_csv(tmp_path / "data/test.csv", ["id", "query", "answer"], tested)
    toys.write_csv(tmp_path / "part.csv", ["id", "query", "answer"], tested[::3])
    api.prepare(folds=2, order="ordered", metric="logloss")
    api.train("lexical")
    api.blend(name="both")
    for file in ("data/test.csv", "part.csv"):
        api.predict(file, blend="both", out=f"{file}.out.csv")
    whole = np.array(toys.column("data/test.csv.out.csv"))
    assert np.mean((whole > 0.5) == [row[2] for row in rows[400:]]) > 0.8  # a pair alone allows 0.58
    assert toys.column("part.csv.out.csv") == pytest.approx(whole[::3], abs=1e-5)
