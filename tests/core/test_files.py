"""What a killed command leaves half written is cleared, and what a running one writes is not."""

import hashlib
import json

import toys
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.core.files import hash_values

WRITER = """
import sys, time
from pathlib import Path
from kit.core.files import staged
with staged(Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    time.sleep(60)
"""


def test_a_later_command_clears_a_killed_ones_draft_and_spares_a_running_ones(trained):
    own = trained / "folds/.notes.partial"
    own.write_text("a user's file")
    with toys.start("-c", WRITER, trained / "folds/lexical/seed0/fold0/oof.csv") as writer:
        try:
            writer.stdout.readline()
            api.runs()
            assert [path.read_text() for path in trained.rglob(".oof.csv.*.partial")] == ["half"]
        finally:
            writer.kill()
    api.runs()
    assert list(trained.rglob(".*.partial*")) == [own]


def test_a_draft_outside_the_workspace_is_cleared_when_its_file_is_written(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / ".out[1].csv.0123abcd.partial").write_text("half")
    api.predict("prepared/test.csv", run="lexical", out=folder / "out[1].csv")
    assert [path.name for path in folder.iterdir()] == ["out[1].csv"]


@given(st.recursive(st.text(max_size=3) | st.integers() | st.none(), st.lists), st.integers(0, 250))
def test_a_hash_is_that_of_the_whole_json(value, count):
    for whole in (value, [[value] * count, {"b": 1, "a": [2]}]):
        spelt = json.dumps(whole, sort_keys=True, separators=(",", ":"))
        assert hash_values(whole) == hashlib.sha256(spelt.encode()).hexdigest()
