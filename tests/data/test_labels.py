import pandas
import pytest

from kit.api import InputError, ReadOptions
from kit.core.task import Binary, Classes, Graded
from kit.data.reading.labels import LabelHints, match_classes
from kit.data.reading.pair_files import read_training_file
from kit.data.tables import as_table

DIGITS, SIGNS = Classes(("0", "1", "2")), Classes(("-1", "0", "1"))
ZEROS = {"sample_values": ["0"]}


def read(counts, title="label", skip=False, **hints):
    labels = [label for label, count in counts.items() for _ in range(count)]
    frame = pandas.DataFrame({"q1": "one text", "q2": "another", title: labels})
    return read_training_file(as_table(frame, "train"), ReadOptions(skip_bad_rows=skip), LabelHints(**hints))


@pytest.mark.parametrize(
    ("counts", "hints", "target", "unlabelled"),
    [
        ({"0": 9, "1": 9, "yes": 9, "FALSE": 9}, {}, Binary(), 0),
        ({"-1": 30, "+1": 9}, {}, Binary(), 0),
        ({"0": 99, "1": 99, "-1": 4}, ZEROS, Binary(), 4),
        ({"0": 30, "1": 30, "-1": 30}, ZEROS, SIGNS, 0),
        ({"0": 99, "1": 99, "-1": 9}, {"sample_values": ["-1"]}, SIGNS, 0),
        ({"0": 30, "1": 30, "2": 30, "-1": 1}, ZEROS, DIGITS, 1),
        ({"0": 30, "1": 30, "2": 30, "-1": 12}, {"kind": "classes"}, DIGITS, 12),
        ({"0": 30, "1": 30, "2": 30, "-1": 30}, {"kind": "graded"}, Graded(-1, 2), 0),
        ({"+": 9, "-": 9, "?": 9}, {"sample_values": ["-", "?"]}, Classes(("+", "-", "?")), 0),
        ({"0": 9, "1": 9, "2.0": 9}, {"metric_kinds": ["binary", "classes"]}, DIGITS, 0),
        ({"0": 9, "1": 9, "2": 9}, {"metric_kinds": ["graded"], **ZEROS}, Graded(0, 2), 0),
        ({"0": 9, "1": 9, "2": 9}, {"sample_values": ["0.5"]}, Graded(0, 2), 0),
        ({"0": 9, "1": 9}, {"kind": "graded"}, Graded(0, 1), 0),
        ({"0,5": 9, "1": 9, "4,25": 9, "-1": 2, "": 1}, {}, Graded(0.5, 4.25), 3),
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
    ],
)
def test_one_stray_label_is_refused_with_its_place_or_skipped(sound, stray):
    counts = dict.fromkeys(sound, 30) | {stray: 1}
    with pytest.raises(InputError, match=f"iloc {30 * len(sound)}: label is .*--skip-bad-rows"):
        read(counts)
    file = read(counts, skip=True)
    assert (len(file.pairs), file.skipped, len(set(file.pairs.labels))) == (30 * len(sound), 1, len(sound))


@pytest.mark.parametrize(
    ("counts", "options", "advice"),
    [
        ({"0": 9, "1": 9, "2": 9}, {}, "--target classes or --target graded"),
        ({"1": 9, "2": 9, "3": 9}, {"title": "rating", "sample_values": ["3"]}, "--target classes or --target graded"),
        ({"0": 500, "1": 500, "2": 6}, {"skip": True}, "if it is a rare class, give --target classes"),
        ({"0": 30, "1": 30, "2": 30}, {"skip": True, "kind": "binary"}, "needs two labels"),
    ],
)
def test_what_is_ambiguous_names_a_flag_that_settles_it(counts, options, advice):
    with pytest.raises(InputError, match=advice):
        read(counts, **options)
    assert read(counts, **options | {"kind": "classes"}).encoding.target.outputs == 3


@pytest.mark.parametrize("labels", [("0", "1", "2", "-1"), ("cause", "effect", "both", "NA"), ("yes", "no", "?")])
def test_a_common_sign_for_no_label_is_neither_dropped_nor_learnt_on_a_guess(labels):
    with pytest.raises(InputError, match=r"in 30 of .* remove them"):
        read(dict.fromkeys(labels, 30), skip=True, sample_values=labels[:1])
    assert read(dict.fromkeys(labels, 30), sample_values=labels[-1:]).encoding.target.outputs == len(labels)


def test_classes_are_matched_by_name_and_never_by_place():
    assert match_classes(["winner_tie", "winner_model_b", "winner_model_a"], ["model_a", "model_b", "tie"]) == [2, 1, 0]
    assert match_classes(["LABEL_2", "LABEL_0", "LABEL_1"], ["0", "1", "2"]) == [1, 2, 0]
    assert match_classes(["LABEL_0", "LABEL_1", "LABEL_2"], ["c", "e", "n"]) is None
    assert match_classes(["c", "e"], ["c", "e", "n"]) is None
