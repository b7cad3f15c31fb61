import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.core.console import printable
from kit.reporting.differences import marked


@pytest.mark.parametrize(
    ("first", "second", "differing"),
    [
        ("Is it red?", "is it  dark blue?", [["red"], ["dark blue"]]),
        ("مَا عاصمة الأردن؟", "مَتى عاصمة الأردن؟", [["مَا"], ["مَتى"]]),
        ("我喜欢猫", "我喜欢狗", [["猫"], ["狗"]]),
        ("Ada flew from Rome", "from Rome Ada flew", [["from Rome"], ["from Rome"]]),
    ],
)
def test_differing_and_moved_words_are_marked(first, second, differing):
    assert [re.findall("<mark>(.*?)</mark>", text) for text in marked(first, second)] == differing


@given(st.text("ab <>&/mark\x1b"), st.text())
def test_the_texts_stay_whole_and_stay_text(first, second):
    for text, shown in zip((first, second), marked(first, second), strict=True):
        assert re.sub("</?mark>", "", shown) == html.escape(printable(text))
