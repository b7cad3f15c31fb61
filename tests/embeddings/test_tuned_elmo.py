from pathlib import Path

import numpy as np
import pytest
import toys

from kit.data.pairs import Pairs
from kit.embeddings import elmo, store
from kit.members.fitter import predict_part
from kit.models.base.contract import Context
from kit.models.registry import find_model
from kit.training.runtime import Runtime

PAIRS = Pairs(
    [" ".join(toys.FOOD[start : start + 1 + start % 4]) for start in range(8)],
    [" ".join(toys.TRAVEL[start : start + 2]) for start in range(8)],
    np.arange(8) % 2,
)
CONTEXT = Context(seed=0, questions=PAIRS.questions())


@pytest.fixture
def tiny_elmo(here):
    settings = {"filters": "2x8", "cell_size": 4, "projection_size": 4}
    store.pretrain("elmo", Path("embeddings/elmo"), (), PAIRS.questions(), "default", settings, 0, Runtime())


def new_model(name, **values):
    entry = find_model(name)
    return entry.new_model(entry.kind.settings_type(hidden_size=16, **values), Runtime())


def fitted(name, **values):
    model = new_model(name, **values)
    model.fit(PAIRS, CONTEXT)
    return model


@pytest.mark.parametrize("name", ["elmo_dpad", "elmo_onlstm"])
def test_fine_tuning_starts_from_the_frozen_states_and_is_saved_with_the_run(tiny_elmo, name):
    frozen, barely, tuned = (fitted(name, elmo_rate=rate, epochs=3, dropout=0.0) for rate in (0.0, 1e-9, 1.0))
    untuned_gap, tuned_gap = (np.abs(model.predict(PAIRS) - frozen.predict(PAIRS)).max() for model in (barely, tuned))
    assert untuned_gap < 1e-4 and tuned_gap > 1e-3
    assert all(change.any() for change in tuned.network.changes)

    Path("run").mkdir()
    tuned.save(Path("run"))
    loaded = new_model(name, elmo_rate=1.0)
    loaded.load(Path("run"), CONTEXT)
    alone = [
        loaded.predict(Pairs([first], [second]))[0] for first, second in zip(PAIRS.first, PAIRS.second, strict=True)
    ]
    np.testing.assert_allclose(alone, tuned.predict(PAIRS), atol=1e-5)

    shared, stored = tuned.embeddings.model.network, elmo.load(Path("embeddings/elmo")).network
    assert all(ours.equal(theirs) for ours, theirs in zip(shared.parameters(), stored.parameters(), strict=True))


@pytest.mark.parametrize("name", ["elmo_dpad", "elmo_rand_dpad"])
def test_runs_that_predict_together_encode_once_and_keep_nothing(tiny_elmo, monkeypatch, name):
    model, seen, original = fitted(name), [], elmo.sentence_batch
    monkeypatch.setattr(elmo, "sentence_batch", lambda texts, length: seen.extend(texts) or original(texts, length))
    for _ in range(2):
        predict_part([model, model], Pairs(["جديد"], ["غريب"]), model.task.target)
    assert sorted(seen) == [("جديد",)] * 2 + [("غريب",)] * 2
