"""What reaches a terminal, a pipe or a notebook."""

import itertools
import logging
import os
import subprocess
import sys

import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

import kit
from kit import api
from kit.__main__ import main
from kit.core.console import countdown, in_progress, log, printable, progress


@pytest.fixture
def kit_command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kit", *words])
        try:
            main()
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_python_m_kit_runs_lists_and_suggests_commands(toy, kit_command):
    assert "trained" in kit_command("train", "--model", "lexical", "--fold", "0")[1]
    assert "python -m kit blend" in kit_command()[1]
    assert kit_command("--version")[1] == kit_command("train", "--version")[1] == f"kit {kit.__version__}\n"
    status, _, err = kit_command("trian")
    assert status == 2
    assert "Did you mean 'train'" in err


def test_quiet_hides_progress_and_verbose_adds_epochs(toy, cli, refused):
    flags = ("--model", "cnn", *toys.flags(toys.SMALL_CNN))
    quiet, plain, verbose = (
        cli("train", *flags, "--fold", fold, *switch) for fold, switch in enumerate([["--quiet"], [], ["--verbose"]])
    )
    assert (quiet.err, "trained" in quiet.out) == ("", True)
    assert "cnn/seed0/fold1" in plain.err
    assert ["epoch 2/3" in outcome.err for outcome in (plain, verbose)] == [False, True]
    assert log.level == logging.INFO
    assert "not both" in refused("runs", "--quiet", "--verbose")


@given(st.text())
def test_no_control_character_is_printed(text):
    assert not [sign for sign in printable(text) if (sign < " " or "\x7f" <= sign <= "\x9f") and sign not in "\n\t"]


def test_escape_codes_in_users_text_reach_no_terminal(trained, cli, refused):
    name = api.blend(method="mean").name
    out = cli("leaderboard", "record", name, "--note", "\x1b[2Jgone\x07").out
    assert "\\x1b[2Jgone\\x07" in out
    toys.write_csv("bad.csv", ["q1", "q2", "label"], [("a", "b", "\x1b]0;title\x07")])
    assert "\x1b" not in out + refused("prepare", "--train", "bad.csv", "--test", "bad.csv", "--workspace", "new")


def test_a_closed_pipe_and_an_ascii_locale_end_without_a_traceback(trained):
    api.leaderboard("record", api.blend(method="mean").name, note="ملاحظة")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "\\u0645" in toys.finish(toys.start("-m", "kit", "leaderboard", **ascii_only))
    for words in (["leaderboard"], [], ["train", "--help"]):
        reader, writer = os.pipe()
        os.close(reader)
        environment = os.environ | {"PYTHONPATH": str(toys.ROOT)}
        done = subprocess.run(
            [sys.executable, "-m", "kit", *words], stdout=writer, stderr=subprocess.PIPE, env=environment
        )
        os.close(writer)
        assert (done.returncode, done.stderr) == (0, b"")


def test_a_result_shows_in_a_notebook_as_a_table_whose_text_stays_text():
    page = api.Result([{"question": "<b>$x$</b>", "score": 0.5}] * 60, ["a <note>"])._repr_html_()
    assert page.count(">&lt;b&gt;$x$&lt;/b&gt;</td>") == page.count(">0.5000</td>") == 50
    assert "first 50 of 60 rows" in page
    assert "a &lt;note&gt;" in page


@pytest.mark.parametrize("with_message", [False, True])
def test_a_quick_bar_leaves_nothing_on_the_line_of_the_result(capsys, monkeypatch, with_message):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("predicting", 2) as bar:
        if with_message:
            log.warning("a pair was cut")
        bar.update(2)
    written = capsys.readouterr().err
    assert ("a pair was cut" in written) if with_message else not written
    assert not written.rpartition("\r")[2]


def test_a_log_gets_the_messages_and_no_frame_of_a_bar(capsys):
    with countdown("auto", 0) as tick, progress("encoding", 2) as bar:
        tick("training")
        bar.update(1)
        bar.refresh()
        log.info("half done")
    assert capsys.readouterr() == ("", "half done\n")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_slow_loop_shows_how_far_it_is_on_a_terminal_alone(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)
    assert list(in_progress("encoding", "abc")) == ["a", "b", "c"]
    written = capsys.readouterr().err
    assert ("2/3" in written) if is_terminal else not written
