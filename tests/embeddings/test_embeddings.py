import gzip
import random
import tracemalloc
from collections import Counter
from pathlib import Path

import gensim.models
import numpy as np
import pytest
import toys

from kit import api
from kit.data.text.steps import TextSteps
from kit.embeddings import elmo, store
from kit.embeddings.corpus import Corpus, spool
from kit.training.runtime import Runtime

WORDS = toys.FOOD + toys.TRAVEL
TINY_ELMO = {"filters": "2x8,4x8", "cell_size": 8, "projection_size": 8}


def topical_lines(count):
    chance = random.Random(0)
    return [" ".join(chance.sample(chance.choice([toys.FOOD, toys.TRAVEL]), 5)) for _ in range(count)]


@pytest.fixture
def corpus(here):
    (here / "corpus/more").mkdir(parents=True)
    lines = topical_lines(600)
    (here / "corpus/a.txt").write_text("\n".join(lines[:300]))
    (here / "corpus/more/b.txt.gz").write_bytes(gzip.compress(". ".join(lines[300:]).encode()))
    return here / "corpus"


@pytest.mark.parametrize("kind", ["word2vec", "sent2vec"])
def test_pretrained_vectors_learn_topics_and_never_change(corpus, refused, kind):
    result = api.pretrain(kind, corpus=corpus, settings={"size": 16, "subsample": 0.9, "epochs": 5})
    assert (result.rows[0]["sentences"], result.rows[0]["words"]) == (600, 3000)
    model = store.open_embeddings(kind, "", Path("embeddings")).model
    vectors = np.array(
        [model.find(word) if kind == "word2vec" else model.sentence_vectors([[word]])[0] for word in WORDS]
    )
    vectors -= vectors.mean(0)
    is_food = np.arange(len(WORDS)) < len(toys.FOOD)
    assert (((vectors @ vectors.T) > 0) == (is_food[:, None] == is_food)).mean() > 0.9
    assert "never change" in refused("pretrain", kind, "--corpus", corpus)


@pytest.mark.parametrize("negatives", [0, 8])
def test_elmo_pretraining_lowers_its_loss(corpus, capsys, negatives):
    api.pretrain(
        "elmo",
        corpus=corpus,
        verbose=True,
        settings=TINY_ELMO | {"epochs": 3, "batch_size": 16, "learning_rate": 0.02, "negatives": negatives},
    )
    losses = [
        float(line.split("loss ")[1].split(",")[0]) for line in capsys.readouterr().err.splitlines() if "loss " in line
    ]
    assert len(losses) == 3
    assert losses[2] < losses[0] - 0.15


def test_reading_a_corpus_keeps_no_sentences(here):
    def peak(count):
        Path("text").write_text("\n".join(topical_lines(count)))
        tracemalloc.start()
        assert spool(Corpus([Path("text")], [], TextSteps(())), Path("spool")).sentences == count
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(10_000) < 1.5 * peak(1000)


def test_a_bad_corpus_is_refused(here, refused):
    Path("latin.txt").write_bytes("ما هذا".encode("cp1256"))
    assert "UTF-8" in refused("pretrain", "word2vec", "--corpus", "latin.txt")
    assert "no such" in refused("pretrain", "word2vec", "--corpus", "none")
    assert not list(Path().glob("embeddings/*"))


def test_the_promised_command_pair_pretrains_once_and_encodes_each_question_once(here, toy_data, cli, monkeypatch):
    seen, original = Counter(), elmo.sentence_batch
    monkeypatch.setattr(
        elmo, "sentence_batch", lambda sentences, length: seen.update(sentences) or original(sentences, length)
    )
    first = cli("train", "--model", "elmo_focus", "--fold", 3, "--data", toy_data)
    second = cli("train", "--model", "elmo_focus", "--fold", 1)
    assert ["pretraining small ones" in outcome.err for outcome in (first, second)] == [True, False]
    assert set(seen.values()) == {1}
    assert cli("blend").status == 0
    assert len(toys.read_csv("submissions/mean-1.csv")) == 31


def _fasttext(vectors, path):
    model = gensim.models.FastText([WORDS], vector_size=4, min_count=1, bucket=50, epochs=1)
    gensim.models.fasttext.save_facebook_model(model, path)
    return model.wv


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("v.vec", lambda vectors, path: vectors.save_word2vec_format(path)),
        ("v.txt.gz", lambda vectors, path: vectors.save_word2vec_format(path)),
        ("glove.txt", lambda vectors, path: vectors.save_word2vec_format(path, write_header=False)),
        ("v.bin", lambda vectors, path: vectors.save_word2vec_format(path, binary=True)),
        ("fasttext.bin", _fasttext),
    ],
)
def test_users_vectors_load(here, name, write):
    vectors = gensim.models.Word2Vec([WORDS], vector_size=4, min_count=1, epochs=1).wv
    vectors = write(vectors, name) or vectors
    model = store.open_embeddings("word2vec", name, Path("embeddings")).model
    np.testing.assert_allclose(model.find("رحله"), vectors["رحله"], atol=1e-6)
    np.testing.assert_allclose(model.find("رحلةٌ"), vectors["رحله"], atol=1e-6)
    assert model.covers("غريب") == (name == "fasttext.bin")


def test_a_pickle_loads_only_when_asked_for_by_name_and_coverage_is_reported(toy, cli, refused):
    gensim.models.Word2Vec([WORDS[:11]], vector_size=4, min_count=1, epochs=1).save("twitter.mdl", sep_limit=1)
    assert "aravec:" in refused("train", "--model", "sif_dpad", "--set", "embeddings=twitter.mdl")
    outcome = cli("train", "--model", "sif_dpad", "--fold", 0, "--set", "embeddings=aravec:twitter.mdl")
    assert outcome.status == 0
    assert "cover 50.0% of the vocabulary" in outcome.err


def test_unfit_embeddings_are_caught_before_training(toy, refused):
    Path("english.vec").write_text("2 2\ncat 1 2\ndog 3 4\n")
    assert "almost none" in refused("train", "--model", "w2v_dpad", "--set", "embeddings=english.vec")
    assert "do not exist" in refused("train", "--model", "w2v_dpad", "--set", "embeddings=mine")
    api.pretrain("word2vec")
    assert "this model reads elmo" in refused("train", "--model", "elmo_dpad", "--set", "embeddings=word2vec")


def test_aravec_rules_are_applied_once(here):
    store.pretrain("word2vec", here / "e", (), ["أأنت هنا"], "default", {"preprocess": "aravec"}, 0, Runtime())
    embeddings = store.open_embeddings("word2vec", "e", here)
    assert embeddings.reader(())("أأنت") == embeddings.reader(("aravec",))("اانت") == "اانت"


def test_published_elmo_weights_train_a_model(toy, shared):
    settings = {"embeddings": shared / "elmo-fixture", "hidden_size": 32}
    assert api.train("elmo_rand_dpad", fold=0, settings=settings).rows[0]["accuracy"] > 0.7
