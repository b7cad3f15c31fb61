import pytest

from kit import api
from kit.models.pretrained import checkpoint_folders
from kit.models.pretrained.encoders import ENGLISH, MULTILINGUAL, encoders_for


@pytest.mark.parametrize("encoders", [encoders_for(ENGLISH), encoders_for(MULTILINGUAL)])
def test_the_documented_bundle_holds_every_encoder_that_auto_may_choose(here, checkpoint, monkeypatch, encoders):
    with monkeypatch.context() as hub:
        hub.setattr(checkpoint_folders, "_by_hub_name", lambda name, download: checkpoint)
        bundle = api.bundle(checkpoint="auto", python=())
    monkeypatch.setenv("KIT_KAGGLE_INPUT", str(bundle.path))
    wanted = {encoder.checkpoint for encoder in encoders}
    found = set(map(checkpoint_folders._attached, wanted))
    assert None not in found
    assert len(found) == len(wanted)
