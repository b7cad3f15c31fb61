from collections import Counter

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.api import InputError, ReadOptions
from kit.core.questions import Question
from kit.core.task import Binary, Classes, Graded
from kit.data.reading.labels import LabelHints, match_classes
from kit.data.reading.pair_files import read_training_file
from kit.data.tables import as_table

DIGITS, SIGNS = Classes(("0", "1", "2")), Classes(("-1", "0", "1"))
ZEROS = {"sample_values": ["0"]}


def read(counts, title="label", skip=False, unlabelled=None, **hints):
    labels = [label for label, count in counts.items() for _ in range(count)]
    frame = pandas.DataFrame({"q1": "one text", "q2": "another", title: labels})
    options = ReadOptions(skip_bad_rows=skip, unlabelled=unlabelled)
    return read_training_file(as_table(frame, "train"), options, LabelHints(**hints))


@pytest.mark.parametrize(
    ("counts", "hints", "target", "unlabelled"),
    [
        ({"0": 9, "1": 9, "yes": 9, "FALSE": 9}, {}, Binary(), 0),
        ({"-1": 30, "+1": 9}, {}, Binary(), 0),
        ({"0": 99, "1": 99, "-1": 4}, ZEROS, Binary(), 4),
        ({"0": 30, "1": 30, "-1": 30}, {"kind": "classes"}, SIGNS, 0),
        ({"0": 99, "1": 99, "-1": 9}, {"sample_values": ["-1"]}, SIGNS, 0),
        ({"0": 30, "1": 30, "2": 30, "-1": 1}, ZEROS, DIGITS, 1),
        ({"0": 30, "1": 30, "2": 30, "-1": 12}, {"kind": "classes", "unlabelled": -1}, DIGITS, 12),
        ({"0": 30, "1": 30, "2": 30, "-1": 30}, {"kind": "graded"}, Graded(-1, 2), 0),
        ({"+": 9, "-": 9, "?": 9}, {"sample_values": ["-", "?"]}, Classes(("+", "-", "?")), 0),
        ({"0": 9, "1": 9, "2.0": 9}, {"metric_kinds": ["binary", "classes"]}, DIGITS, 0),
        ({"0": 9, "1": 9, "2": 9}, {"metric_kinds": ["graded"], **ZEROS}, Graded(0, 2), 0),
        ({"0": 9, "1": 9, "2": 9}, {"sample_values": ["0.5"]}, Graded(0, 2), 0),
        ({"0": 9, "1": 9}, {"kind": "graded"}, Graded(0, 1), 0),
        ({"0,5": 9, "1": 9, "4,25": 9, "-1": 2, "": 1}, {"unlabelled": -1}, Graded(0.5, 4.25), 3),
        ({"0": 99, "1": 99, "2": 99, "-1": 2}, {"kind": "graded"}, Graded(-1, 2), 0),
        ({"0": 99, "1": 99, "2": 99, "1.5": 1}, {"kind": "graded"}, Graded(0, 2), 0),
        ({"0": 990, "1": 9, "2": 2, "3": 1}, {"kind": "graded"}, Graded(0, 3), 0),
        ({"0": 9, "0.01": 9, "0.1": 9, "1": 9}, {}, Graded(0, 1), 0),
        ({"0": 99, "1": 99, "2": 99, "99": 9}, {"kind": "graded", "unlabelled": 99}, Graded(0, 2), 9),
        ({"0": 30, "1": 30, "2": 30, "-1": 12}, {"kind": "classes", "known": ["0", "1", "2"]}, DIGITS, 12),
        ({"0": 9, "0.5": 9, "1": 9, "-1": 2}, {"kind": "graded", "known": ["0.0", "1.0"]}, Graded(0, 1), 2),
        ({"-1": 9, "-0.5": 9, "1": 9}, {}, Graded(-1, 1), 0),
        ({"e": 9, "n": 9, "C": 5, "c": 4, "-": 3}, {}, Classes(("C", "e", "n")), 3),
        ({"same": 9, "similar": 9, "different": 9}, {}, Classes(("different", "same", "similar")), 0),
        ({"yes": 9, "no": 9, "unknown": 9}, {}, Classes(("no", "unknown", "yes")), 0),
    ],
)
def test_the_kind_of_target_is_inferred_and_no_class_is_skipped(counts, hints, target, unlabelled):
    for skip in (False, True):
        file = read(counts, skip=skip, **hints)
        assert (file.encoding.target, file.unlabelled) == (target, unlabelled)
        assert len(file.pairs) == sum(counts.values()) - unlabelled
        assert file.pairs.labels.dtype == target.label_type


@pytest.mark.parametrize(
    ("sound", "stray"),
    [
        *((("0", "1"), stray) for stray in ("2", "-1", "", "0.5", "maybe")),
        (("-1", "1"), "0"),
        (("for", "against", "neutral"), "nuetral"),
        (("0.5", "1", "2"), "high"),
        *((("0.5", "1", "2", "4"), stray) for stray in ("45", "4087.1", "-20")),
    ],
)
def test_one_stray_label_is_refused_with_its_place_or_skipped(sound, stray):
    counts = dict.fromkeys(sound, 30) | {stray: 1}
    with pytest.raises(InputError, match=f"iloc {30 * len(sound)}: label is .*--skip-bad-rows"):
        read(counts)
    file = read(counts, skip=True)
    assert (len(file.pairs), file.skipped, len(set(file.pairs.labels))) == (30 * len(sound), 1, len(sound))


GRADED, CLASSES, SKIP = {"target": "graded"}, {"target": "classes"}, {"skip_bad_rows": True}
MARK, LABEL = {"unlabelled": ["-1"]}, {"unlabelled": "none"}


@pytest.mark.parametrize(
    ("counts", "options", "likeliest", "other"),
    [
        ({"0": 9, "1": 9, "2": 9}, {}, CLASSES, GRADED),
        (dict.fromkeys("0123", 9), ZEROS, CLASSES, GRADED),
        (dict.fromkeys(map(str, range(15)), 9), ZEROS, CLASSES, GRADED),
        ({"1": 9, "2": 9, "3": 9}, {"title": "rating", "sample_values": ["3"]}, {"metric": "kappa"}, CLASSES),
        ({"0": 500, "1": 500, "2": 6}, {"skip": True}, CLASSES, {"target": "binary", **SKIP}),
        ({"0": 99, "1": 99, "2": 99, "1.5": 1}, ZEROS, SKIP, SKIP),
        ({"0": 99, "1": 99, "-1": 14}, ZEROS, LABEL, MARK),
        ({"0": 30, "1": 30, "2": 30, "-1": 12}, {"kind": "classes"}, MARK, LABEL),
        ({"0.5": 99, "1": 99, "2": 99, "-1": 1}, {}, MARK, LABEL),
        ({"0.5": 99, "1": 99, "2": 99, "99": 9}, {}, {"unlabelled": ["99"]}, LABEL),
        ({"cause": 30, "effect": 30, "both": 30, "NA": 30}, {"skip": True}, {"unlabelled": ["na"]}, LABEL),
    ],
)
def test_what_the_labels_leave_open_is_asked(counts, options, likeliest, other):
    with pytest.raises(Question) as question:
        read(counts, **options)
    answers = [answer.flags for answer in question.value.answers]
    assert answers[0] == likeliest
    assert other in answers


def test_a_whole_class_is_never_skipped():
    with pytest.raises(InputError, match="--target binary"):
        read({"0": 30, "1": 30, "2": 30}, skip=True, kind="binary")


@pytest.mark.parametrize("labels", [("0", "1", "2", "-1"), ("cause", "effect", "both", "NA"), ("yes", "no", "?")])
def test_a_common_sign_for_no_label_is_what_the_user_or_the_sample_says(labels):
    counts = dict.fromkeys(labels, 30)
    assert read(counts, sample_values=labels[-1:], kind="classes").encoding.target.outputs == len(labels)
    assert read(counts, unlabelled="none", kind="classes").encoding.target.outputs == len(labels)
    assert read(counts, unlabelled=labels[-1], sample_values=labels[:1]).unlabelled == 30


@given(st.lists(st.integers(0, 50), min_size=40, max_size=90).filter(lambda tenths: len(set(tenths)) > 8))
def test_a_total_row_is_never_a_grade(tenths):
    counts = Counter(str(value / 10) for value in [0, 10, 20, 30, 40, 50, *tenths] * 2)
    assert read(counts | Counter({"4087.1": 1}), skip=True, kind="graded").encoding.target.high <= 5


def test_classes_are_matched_by_name_and_never_by_place():
    assert match_classes(["winner_tie", "winner_model_b", "winner_model_a"], ["model_a", "model_b", "tie"]) == [2, 1, 0]
    assert match_classes(["LABEL_2", "LABEL_0", "LABEL_1"], ["0", "1", "2"]) == [1, 2, 0]
    assert match_classes(["LABEL_0", "LABEL_1", "LABEL_2"], ["c", "e", "n"]) is None
    assert match_classes(["c", "e"], ["c", "e", "n"]) is None
