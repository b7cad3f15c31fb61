import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.core.hints import as_python
from kit.workspace.layout import Workspace


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("Next: python -m kit.blend", "Next: api.blend()"),
        ("Next: python -m kit.leaderboard submit a", "Next: api.leaderboard('submit', 'a')"),
        ("`python -m kit.train --name 7 --fold 1 2 --force`", "`api.train(name='7', fold=[1, 2], force=True)`"),
        (
            "`train --set a=2 b=gru --no-weights`",
            "`api.train(settings={'a': 2, 'b': 'gru'}, weights=False)`",
        ),
        ("`python -m kit.train --list`", "`api.models()`"),
        ("`prepare --from a --sheet 2`", "`api.prepare(from_='a', read=api.ReadOptions(sheet='2'))`"),
        ("give --force, or `--split grouped`", "give `force=True`, or `split='grouped'`"),
        ("`prepare --skip-bad-rows`", "`api.prepare(read=api.ReadOptions(skip_bad_rows=True))`"),
        ("choose another --name.", "choose another `name=`."),
    ],
)
def test_commands_and_flags_become_calls_and_keywords(command, call):
    assert as_python(command) == call


@pytest.mark.parametrize("text", ["`blend` writes", "`pip install --upgrade`", "a --nonsense", "--force.csv", "`it's`"])
def test_other_text_stays(text):
    assert as_python(text) == text


@given(st.text(st.characters(exclude_categories=["C"]), min_size=1).filter(lambda text: not text.startswith("--")))
def test_a_file_name_stays_one_string(name):
    hint = as_python(f"Next: {Workspace(Path()).command('errors', '--out', name)}")
    (keyword,) = ast.parse(hint.removeprefix("Next: "), mode="eval").body.keywords
    assert keyword.value.value == name


def test_a_notebooks_hint_runs_as_it_stands(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = as_python(api.runs(workspace=toy).notes[-1]).removeprefix("Next: ")
    assert "Next: api.blend(workspace=" in eval(call, {"api": api})._repr_html_()
