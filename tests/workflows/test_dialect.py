from collections import Counter
from pathlib import Path

import pytest
import toys

from kit import api

WORDS = toys.FOOD + toys.TRAVEL


def test_dialect_pairs_from_madar_are_questions_balanced_and_of_equal_size(here):
    Path("madar").mkdir()
    for city, count in (("MSA", 12), ("Cairo", 12), ("Fes", 8)):
        lines = [f'{number}\tx\tX\t"{city} {number}{"." if number == 0 else "؟"}' for number in range(count)]
        Path(f"madar/MADAR.corpus.{city}.tsv").write_text("\n".join(["sentID.BTEC\tsplit\tlang\tsent", *lines]))
    rows = toys.read_csv(api.dialect("build", "madar").path)
    assert Counter((row["dialect"], row["label"]) for row in rows) == {
        (city, label): 7 for city in ("Cairo", "Fes") for label in "01"
    }
    for row in rows:
        assert row["question2"].startswith(f'"{row["dialect"]}')
        assert (row["question1"].split()[1] == row["question2"].split()[1]) == (row["label"] == "1")


def test_dialect_negatives_come_from_another_group_and_are_scored_per_dialect(toy):
    rows = [(dialect, f"{word} {word}؟", f"{word} {word} بس؟", word in toys.FOOD) for dialect in "ab" for word in WORDS]
    built = api.dialect("build", toys.write_csv("p.tsv", ["dialect", "msa", "text", "group"], rows, delimiter="\t"))
    for row in toys.read_csv(built.path):
        assert len({row[side].split()[0] in toys.FOOD for side in ("question1", "question2")}) == 2 - int(row["label"])
    api.train("lexical", fold=0)
    scores = api.dialect("score", run="lexical", out="scores").rows
    right = (toys.column("scores/lexical.csv") >= 0.5) == toys.column(built.path, "label")
    assert [(row["dialect"], row["accuracy"]) for row in scores] == [
        ("a", right[:44].mean()),
        ("b", right[44:].mean()),
        ("all", right.mean()),
    ]
    assert [row["f1 of always 1"] for row in scores] == pytest.approx([2 / 3] * 3)
