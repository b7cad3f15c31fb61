import re

from benchmarks.growth import copies, quora_costs


def test_each_copy_has_questions_of_its_own():
    rows = copies([("who?", "where?", 0), ("who?", "which one?", 1)], 5)
    assert [label for *_, label in rows] == [0, 1, 0, 1, 0]
    assert len({first for first, *_ in rows}) == 3


def test_a_share_of_quora_is_measured_without_a_download(toy_data):
    prepared, trained = quora_costs(toy_data, 0.0005, ["align"])
    assert "200 training and 1,150 test pairs" in prepared
    assert re.fullmatch(r"align: [\d.]+ s, [\d,]+ MiB; the workspace now has [\d.]+ MB", trained)
