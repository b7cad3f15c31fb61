import pytest

from kit.core.failures import InputError
from kit.core.files import write_json
from kit.workspace.layout import DamagedRecord
from kit.workspace.records import load_record, upgrade
from kit.workspace.runs import RunRecord

RUN = {"format": 1, "recipe": {"model": "lexical", "settings": {}}, "hashes": {"train": "abc"}}


def test_an_absent_key_takes_its_default_and_an_unknown_one_is_passed_over():
    record = upgrade(RUN | {"of_a_later_release": 1}, RunRecord)
    assert (record.hashes, record.added_pairs, record.precision) == ({"train": "abc"}, {}, None)
    assert upgrade(record.to_json(), RunRecord) == record


@pytest.mark.parametrize(
    "raw", [[], {"format": 1}, RUN | {"hashes": "abc"}, RUN | {"recipe": {}}, RUN | {"clock": [3]}]
)
def test_a_record_of_the_wrong_form_is_named_with_its_repair(tmp_path, raw):
    write_json(tmp_path / "run.json", raw)
    with pytest.raises(DamagedRecord, match=r"run\.json is damaged\. Train it again"):
        load_record(tmp_path / "run.json", RunRecord, "Train it again")


def test_a_newer_format_is_no_damage(tmp_path):
    write_json(tmp_path / "run.json", RUN | {"format": 99})
    with pytest.raises(InputError, match="upgrade the kit") as refusal:
        load_record(tmp_path / "run.json", RunRecord)
    assert not isinstance(refusal.value, DamagedRecord)
