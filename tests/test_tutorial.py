"""The tutorial's commands, as they are written, with a tiny stand-in for the encoder that `align` downloads."""

import re
import shlex
import shutil
import subprocess

import toys

from kit.models.pretrained.encoders import MINILM


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines() if line]


def test_the_commands_run_and_print_what_the_page_shows(here, cli, monkeypatch, tmp_path):
    shutil.copytree(toys.ROOT / "kit/data/sample", "kit/data/sample")
    letters = sorted(set((here / "kit/data/sample/train.csv").read_text(encoding="utf-8")) - set(" \n"))
    pieces = [prefix + letter for letter in letters for prefix in ("", "##")]
    toys.tiny_checkpoint(tmp_path / "input" / MINILM, words=pieces)
    monkeypatch.setenv("KIT_KAGGLE_INPUT", str(tmp_path / "input"))

    page, printed = (toys.ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), []
    for commands in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        for words in map(shlex.split, commands.splitlines()):
            if words[0] == "python":
                status, out, err = cli(words[2].removeprefix("kit."), *words[3:])
                assert status == 0, err
                printed += squeezed(out)
            elif words[0] == "cd":
                monkeypatch.chdir(words[1])
            else:
                subprocess.run(words, check=True)

    # From `align` on, the stand-in gives other figures.
    for shown in re.findall(r"```text\n(.*?)```", page[: page.index("--model align")], re.DOTALL):
        assert not [line for line in squeezed(shown) if not any(real.startswith(line) for real in printed)]
    assert "Valid" in cli("leaderboard", "check", "submissions/second.csv").out
    assert [row["public"] for row in toys.read_csv("ledger.csv")] == ["", "0.97"]
    assert "Final picks" in (here / "tutorial/report.html").read_text(encoding="utf-8")
