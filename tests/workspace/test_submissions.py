import hashlib
from dataclasses import replace

import numpy as np
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from kit.api import InputError, KitError
from kit.core.task import Classes, Graded
from kit.workspace.manifest import Manifest
from kit.workspace.submissions import SubmissionLayout, hash_submission

LAYOUTS = st.builds(
    SubmissionLayout,
    header=st.sampled_from([("pair", "answer"), ("id", "is_duplicate")]),
    separator=st.sampled_from(",\t;"),
    labels=st.sampled_from([("0", "1"), ("1", "0"), ("1", "2"), ("-1", "1"), ("Yes", "No"), ("other", "نفسه")]),
    needs_scores=st.booleans(),
)


@given(LAYOUTS, st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_what_is_written_is_read_back_in_the_kits_terms(tmp_path, layout, values):
    probabilities, ids = np.array(values), [f"0{row}" for row in range(len(values))]
    predictions = (probabilities >= 0.5).astype(int)
    (tmp_path / "s.csv").write_bytes(layout.content(ids, probabilities, predictions))
    assert layout.could_have_written((tmp_path / "s.csv").read_bytes())
    expected = probabilities if layout.holds_probabilities else predictions
    assert layout.read(tmp_path / "s.csv", ids[::-1]) == pytest.approx(expected[::-1], abs=2e-6)


@given(
    st.permutations(range(4)), st.booleans(), st.lists(st.lists(st.floats(-9, 9), min_size=3, max_size=3), min_size=1)
)
def test_class_columns_are_written_and_read_by_name(tmp_path, order, holds_probabilities, logits):
    target = Classes(("x", "y", "z"))
    header = tuple(("id", *target.names)[at] for at in order)
    positions = tuple(map(header.index, target.names))
    layout = SubmissionLayout(header, header.index("id"), ",", target.names, holds_probabilities, (), target, positions)
    shares, ids = target.link(np.array(logits)), [f"r{row}" for row in range(len(logits))]
    (tmp_path / "s.csv").write_bytes(layout.content(ids, shares, target.decide(shares)))
    expected = shares if holds_probabilities else target.as_predictions(target.decide(shares))
    assert float(toys.read_csv(tmp_path / "s.csv")[0]["z"]) == pytest.approx(expected[0, 2], abs=2e-6)
    values, is_plain = layout.check(tmp_path / "s.csv", ids)
    assert is_plain
    assert layout.could_have_written((tmp_path / "s.csv").read_bytes())
    assert values == pytest.approx(expected, abs=1e-5)


def test_grades_keep_their_unit(tmp_path):
    layout, grades = SubmissionLayout(labels=(), needs_scores=True, target=Graded(1, 5)), np.array([1.25, 4.0])
    (tmp_path / "s.csv").write_bytes(layout.content(["a", "b"], grades, grades))
    assert layout.check(tmp_path / "s.csv", ["b", "a"])[0].tolist() == [4.0, 1.25]
    (tmp_path / "s.csv").write_text("id,score\na,25\nb,80\n")
    with pytest.raises(InputError, match="line 2: the grade 25 is far outside"):
        layout.read(tmp_path / "s.csv", ["a", "b"])


def test_a_workspace_whose_positive_label_is_0_answers_in_the_competitions_terms():
    manifest = Manifest(header=["y", "id"], id_position=1, read_options={"positive_label": "0"})
    answers = (["a", "b"], np.array([0.9, 0.0]), np.array([1, 0]))
    assert SubmissionLayout.of(manifest).content(*answers) == b"y,id\n0,a\n1,b\n"
    assert SubmissionLayout.of(replace(manifest, metric="auc")).content(*answers) == b"y,id\n0.100000,a\n0.999999,b\n"


def test_unsound_answers_are_neither_written_nor_read(tmp_path):
    with pytest.raises(KitError, match="nothing was written"):
        SubmissionLayout(needs_scores=True).content(["a"], np.array([np.nan]), np.array([0]))
    (tmp_path / "s.csv").write_text("id,label\na,2\nb,0\n")
    with pytest.raises(InputError, match='line 3: label is "0"; expected 1 or 2'):
        SubmissionLayout(labels=("1", "2")).read(tmp_path / "s.csv", ["a", "b"])


def test_the_hash_is_blind_to_line_ends_only():
    written = b"id,label\n0,1\n"
    saved = [written, written.replace(b"\n", b"\r\n"), written[:-1], b"\xef\xbb\xbf" + written]
    assert set(map(hash_submission, saved)) == {hashlib.sha256(written).hexdigest()}
    assert hash_submission(b"id,label\n0,0\n") != hash_submission(written)
