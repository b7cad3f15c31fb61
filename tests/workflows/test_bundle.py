import pytest
import toys

from kit import api
from kit.core.failures import InputError
from kit.models.pretrained import checkpoint_folders
from kit.models.pretrained.encoders import ARABIC, ENGLISH, LABSE, LANGUAGES, encoders_for


@pytest.fixture
def packed(here, checkpoint, monkeypatch):
    """The hub names that a notebook finds in the bundle."""

    def pack(word, lacking=()):
        def hub(name, download):
            if name in lacking:
                raise InputError(name)
            return checkpoint

        with monkeypatch.context() as patch:
            patch.setattr(checkpoint_folders, "_by_hub_name", hub)
            bundle = api.bundle(checkpoint=word, python=())
        monkeypatch.setenv("KIT_KAGGLE_INPUT", str(bundle.path))
        return set(filter(checkpoint_folders._attached, names(*LANGUAGES, gpu=True)))

    return pack


def names(*languages, gpu=False):
    return {encoder.checkpoint for language in languages for encoder in encoders_for(language, gpu=gpu)}


@pytest.mark.parametrize(
    ("word", "expected"),
    [("auto", names(*LANGUAGES)), ("auto-english", names(ENGLISH)), ("auto-arabic-gpu", names(ARABIC, gpu=True))],
)
def test_a_bundle_holds_what_its_plan_may_choose_and_no_more(packed, word, expected):
    assert packed(word) == expected
    assert any("large" in name for name in expected) == word.endswith("gpu")


def test_a_prepared_workspace_says_which_language_is_needed(here, packed):
    rows = [(f"is item {n} ready", f"has order {n} come in", n % 2) for n in range(40)]
    api.prepare(toys.write_competition(here / "data", rows, rows[:5]))
    assert packed("auto-gpu") == names(ENGLISH, gpu=True)


def test_a_checkpoint_that_cannot_be_had_is_left_out_unless_it_was_named(packed):
    for word in (LABSE, "auto-arabic"):
        with pytest.raises(InputError):
            packed(word, lacking=names(ARABIC))
    assert packed("auto-arabic", lacking=[LABSE]) == names(ARABIC) - {LABSE}
