"""What is particular to `frozen_cross`: the checkpoint's head, both orders, and the cache of what it read."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toys

from kit import api
from kit.data.pairs import labelled_pairs
from kit.models import Context
from kit.models.frozen_cross import FrozenCross, FrozenCrossSettings
from kit.models.states.pair_cache import PairReader
from kit.models.transformer import Transformer, TransformerSettings
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace

PAIRS = labelled_pairs(toys.easy_rows(40))


@pytest.fixture
def read(monkeypatch):
    """Every sequence that the network is given."""
    sequences, real = [], PairReader._read

    def noting(reader, pieces):
        sequences.extend(row.tobytes() for row in pieces)
        return real(reader, pieces)

    monkeypatch.setattr(PairReader, "_read", noting)
    return sequences


def fitted(checkpoint, folder, **values):
    model = FrozenCross(FrozenCrossSettings(checkpoint=str(checkpoint), **values), Runtime(workspace=Workspace(folder)))
    model.fit(PAIRS, Context())
    return model


def test_each_pair_is_read_once_for_all_folds_and_again_only_if_the_cache_is_damaged(toy, checkpoint, read):
    api.train("frozen_cross", settings={"checkpoint": checkpoint})
    assert len(read) == len(set(read)) > 180
    read.clear()
    api.train("frozen_cross", name="other", fold=0, settings={"checkpoint": checkpoint, "inverse_penalty": 1})
    assert not read
    damaged = max(Path("cache/pairs").glob("*/*"), key=lambda file: file.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-40] + bytes(40))
    api.train("frozen_cross", name="again", fold=0, settings={"checkpoint": checkpoint})
    assert 0 < len(read) < 100
    again, first = (toys.column(f"folds/{name}/seed0/fold0/test.csv") for name in ("again", "frozen_cross"))
    assert again == pytest.approx(first, abs=1e-5)


def test_predict_reads_a_new_pair_once_for_all_folds(toy, toy_data, checkpoint, read):
    api.train("frozen_cross", settings={"checkpoint": checkpoint})
    read.clear()
    api.predict("frozen_cross", toy_data / "test.csv", out="out.csv")
    assert 0 < len(read) <= 31


def test_the_first_features_are_the_logits_of_a_trained_head(checkpoint, tmp_path):
    teacher = Transformer(TransformerSettings(checkpoint=str(checkpoint), epochs=1, learning_rate=1e-2))
    teacher.fit(PAIRS, Context())
    teacher.save(tmp_path / "teacher")
    model = fitted(tmp_path / "teacher", tmp_path)
    logits = model._features(PAIRS, model.reader)
    assert 1 / (1 + np.exp(logits[:, 0] - logits[:, 1])) == pytest.approx(teacher.predict(PAIRS), abs=1e-5)
    assert len(model.learned["weights"]) == 2 + len(fitted(checkpoint, tmp_path).learned["weights"])


def test_both_orders_give_a_symmetric_task_one_answer(checkpoint, tmp_path):
    swapped = replace(PAIRS, first=PAIRS.second, second=PAIRS.first)
    for both_orders in (False, True):
        model = fitted(checkpoint, tmp_path, both_orders=both_orders)
        assert np.allclose(model.predict(PAIRS), model.predict(swapped), atol=1e-6) == both_orders
