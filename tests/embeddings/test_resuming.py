import random
from pathlib import Path

import gensim.models
import numpy as np
import pytest
import toys

from kit import api
from kit.core.failures import InputError, KitError, TimeLimitReached
from kit.embeddings import sent2vec, store, word_vectors
from kit.training.runtime import Runtime

CHANCE = random.Random(0)
LINES = [" ".join(CHANCE.sample(toys.FOOD + toys.TRAVEL, 5)) for _ in range(60)]
SETTINGS = {
    "word2vec": {"size": 8, "epochs": 2, "subsample": 0.01},
    "sent2vec": {"size": 8, "epochs": 2, "buckets": 50},
    "elmo": {"filters": "2x8", "cell_size": 4, "projection_size": 4, "epochs": 2, "batch_size": 20, "dropout": 0.1},
}
FOLDER = Path("embeddings/mine")


def pretrain(kind, folder=FOLDER, *, lines=LINES, seed=0, stop=False, **values):
    """With `stop`, the time is up after one step."""
    runtime = Runtime(deadline=0 if stop else None)
    return store.pretrain(kind, folder, (), lines, "default", SETTINGS[kind] | values, seed, runtime).sha256


def left_behind():
    return sorted(path.name for path in FOLDER.parent.iterdir())


@pytest.fixture
def small_pieces(here, monkeypatch):
    monkeypatch.setattr(word_vectors, "_SENTENCES_PER_PIECE", 20)
    monkeypatch.setattr(sent2vec, "_SENTENCES_PER_POOL", 20)


@pytest.mark.parametrize("kind", store.KINDS)
def test_stopping_after_every_step_ends_with_the_same_weights(small_pieces, kind):
    for stops in range(10):
        try:
            resumed = pretrain(kind, stop=True)
            break
        except TimeLimitReached:
            assert left_behind() == ["mine.unfinished"], stops
    assert stops in (5, 6)  # Two epochs of three steps.
    assert left_behind() == ["mine"]
    assert resumed == pretrain(kind, Path("unbroken"))


@pytest.mark.parametrize("change", [{"seed": 1}, {"lines": LINES[::-1]}, {"learning_rate": 0.01}])
def test_other_work_starts_afresh_and_keeps_the_checkpoint_until_the_name_is_taken(small_pieces, change):
    for values in ({}, change):
        with pytest.raises(TimeLimitReached):
            pretrain("word2vec", stop=True, **values)
    assert len(list(Path("embeddings/mine.unfinished").iterdir())) == 2
    assert pretrain("word2vec", **change) == pretrain("word2vec", Path("unbroken"), **change)
    assert left_behind() == ["mine"]


def test_what_a_kill_left_is_removed(here):
    def leave_scraps():
        (FOLDER.parent / "mine.unfinished/result").mkdir(parents=True)

    leave_scraps()
    pretrain("sent2vec")
    assert left_behind() == ["mine"]
    leave_scraps()
    with pytest.raises(InputError, match="never change"):
        pretrain("sent2vec")
    assert left_behind() == ["mine"]


def test_a_pretraining_that_diverges_leaves_nothing(here):
    with pytest.raises(KitError, match="diverged"):
        pretrain("sent2vec", learning_rate=1e30)
    assert left_behind() == []


def test_a_damaged_checkpoint_is_named(small_pieces):
    with pytest.raises(TimeLimitReached):
        pretrain("sent2vec", stop=True)
    (checkpoint,) = Path("embeddings/mine.unfinished").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{checkpoint.name} is damaged"):
        pretrain("sent2vec")


def test_word2vec_in_pieces_learns_what_gensim_does_in_one_call(here, monkeypatch):
    class InOneCall(gensim.models.Word2Vec):
        def train(self, piece, **_):
            if not self.train_count:
                super().train(piece, total_examples=len(piece), epochs=2)

    pretrain("word2vec")
    monkeypatch.setattr(gensim.models, "Word2Vec", InOneCall)
    pretrain("word2vec", Path("whole"))
    np.testing.assert_array_equal(word_vectors.load(FOLDER).matrix, word_vectors.load(Path("whole")).matrix)


def test_the_next_command_trains_on_the_new_embeddings(toy, cli):
    advice = api.pretrain("sent2vec", name="mine", settings=SETTINGS["sent2vec"]).notes[-1]
    outcome = cli("train", *advice.removeprefix("Next: python -m kit.train ").split(), "--fold", 0)
    assert outcome.status == 0
    assert "the embeddings mine cover" in outcome.err
