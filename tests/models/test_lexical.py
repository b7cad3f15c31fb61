import itertools

import pandas as pd
import pytest
import toys

from kit import api
from kit.members import fitter
from kit.models import lexical


def accuracy(rows, workspace):
    frame = pd.DataFrame(rows, columns=["question1", "question2", "label"])
    api.prepare(train=frame, test=frame.iloc[:2, :2], folds=2, split="stratified", workspace=workspace)
    return api.train("lexical", workspace=workspace).to_frame()["accuracy"].mean()


def test_a_language_without_spaces_is_learnt(tmp_path):
    things = ["水壶", "灯笼", "镜子", "篮球", "雨伞", "钱包", "地毯", "花瓶"]
    rows = []
    for (thing, other), verb in itertools.product(itertools.pairwise(things), ["清洗", "修理", "保存"]):
        asked = f"旧的{thing}应该怎么{verb}"
        rows += [(asked, f"怎么{verb}旧的{thing}", 1), (asked, f"旧的{other}应该怎么{verb}", 0)]
    assert accuracy(rows, tmp_path) > 0.9


def test_symbols_tell_words_apart(tmp_path):
    rows = []
    for thing in ["lamp", "kettle", "fence", "tent", "sofa", "drum"]:
        asked = f"How do I draw a {thing} in C++?"
        rows += [(asked, asked.lower(), 1), (asked, asked.replace("++", "#"), 0)]
    assert accuracy(rows, tmp_path) == 1


@pytest.mark.parametrize("signs", [".:", ".,", "; ", "-/"])
def test_the_sign_between_two_numbers_is_learnt(tmp_path, signs):
    rows = [
        (f"Is it at {hour}{one}{hour + 17} today?", f"Today, will it be {hour}{other}{hour + 17}?", int(one == other))
        for hour, (one, other) in enumerate(list(itertools.product(signs, signs)) * 20)
    ]
    assert accuracy(rows, tmp_path) > 0.9


def test_a_large_test_set_is_read_in_parts_and_once_for_all_folds(toy, monkeypatch):
    api.train("lexical", name="whole")
    sizes, blocks = [], lexical._blocks
    monkeypatch.setattr(lexical, "_blocks", lambda pairs, ordered: sizes.append(len(pairs)) or blocks(pairs, ordered))
    monkeypatch.setattr(fitter, "LARGE_TEST_SET", 30)
    monkeypatch.setattr(fitter, "_TEST_PAIRS_AT_ONCE", 16)
    api.train("lexical")
    assert [size for size in sizes if size <= 31] == [16, 15]
    for fold in range(3):
        in_parts, whole = (toys.column(f"folds/{name}/seed0/fold{fold}/test.csv") for name in ("lexical", "whole"))
        assert in_parts == pytest.approx(whole)
