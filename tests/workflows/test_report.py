import json
import re

import numpy as np
import toys

from kit import api
from kit.ledger import published


def test_the_page_is_self_contained_and_questions_stay_text(here):
    rows = [*toys.easy_rows(90), ("خبز <script>alert(1)</script> عسل تمر", "خبز <script>alert(1)</script> عسل تمر", 0)]
    toys.write_competition(here / "data", rows, toys.easy_rows(9))
    api.prepare(folds=2)
    api.train("lexical")
    api.train("w2v_focus", fold=0, settings={"epochs": 1, "hidden_size": 8})
    api.leaderboard("record", api.blend(method="mean", name="sent").name, public=0.9)
    result = api.report()
    page = result.path.read_text()
    assert '<td class="question" dir="rtl">خبز &lt;script&gt;' in page
    assert "<script" not in page
    assert [source[:19] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/svg+xml;"] * 5
    assert 'class="taken"' in page
    assert f"{api.runs('lexical').rows[0]['accuracy']:.4f}" in page
    assert "errors of sent" in page
    assert result._repr_html_().startswith("<iframe sandbox srcdoc=")


def test_without_runs_it_says_what_to_do(toy, refused):
    assert "kit.train" in refused("report")


def test_panels_with_nothing_to_show_are_left_out(toy):
    api.train("lexical")
    page = api.report().path.read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == [
        *("Final picks", "Models and blends", "Scores", "Confusion matrix of lexical", "Calibration"),
        *("Difference in length", "Folds and seeds"),
    ]
    assert "text only" not in page


def test_log_loss_ranks_the_lowest_first_and_warnings_are_shown(here, toy_data):
    api.prepare(toy_data, folds=3, metric="logloss")
    labels = toys.prepared().train.labels
    toys.add_member("timid", 0.4 + 0.2 * labels, [0.4, 0.6] * 15 + [0.4])
    toys.add_member("bold", np.where(np.arange(180) < 4, 0.5, 0.05 + 0.9 * labels), [0.1, 0.9] * 15 + [0.1])
    api.leaderboard("record", api.blend("timid", method="mean", name="sent").name, public=5.5)
    record = here / "blends/sent/blend.json"
    record.write_text(json.dumps(toys.read_json(record) | {"optimistic": ["It saw <the> labels."]}))
    page = api.report().path.read_text()
    assert page.index("<td>bold</td>") < page.index(f"<td>timid</td><td>{-np.log(0.6):.4f}</td>")
    assert "lower is better" in page
    assert '<p class="warning">It saw &lt;the&gt; labels.</p>' in page
    assert "against the leaderboard" in page
    assert published.NOISE[:30] not in page


def test_an_added_member_that_blends_leave_out_is_not_called_the_best(trained):
    labels, test = toys.prepared().train.labels, api.probabilities("lexical", part="test").probability
    toys.add_member("inverted", 0.05 + 0.9 * labels, 1 - test.to_numpy())
    page = api.report().path.read_text()
    assert page.index("<td>plain</td>") < page.index("<td>inverted</td>")
    assert "few: lexical." in page
    assert api.errors().notes[0].startswith("lexical gets")
