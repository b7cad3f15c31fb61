"""What is particular to `bert_esim`: word states, their cache, made-up negatives, and predicting from afar."""

import errno
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import toys
import transformers

from kit import api
from kit.core.failures import KitError, TimeLimitReached
from kit.data.pairs import Pairs, labelled_pairs
from kit.members import fitter
from kit.models import Context
from kit.models.bert_esim.examples import neighbour_negatives
from kit.models.bert_esim.matching import with_swapped_words
from kit.models.bert_esim.model import BertEsim, BertEsimSettings, _ranking_losses
from kit.models.pretrained import loading
from kit.models.states import cache as state_cache
from kit.models.states import reader as word_states
from kit.models.states import store as state_store
from kit.models.states.cache import StateCache
from kit.models.states.reader import WordReader
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace

PAIRS = labelled_pairs(toys.easy_rows(60))
QUESTIONS = PAIRS.questions()
SMALL = {"epochs": 1, "hidden_size": 8, "embedding_size": 8}


@pytest.fixture
def reads(monkeypatch):
    """Every question that the encoder reads. Parts are small, so that there are several."""
    seen, read = [], WordReader.read
    monkeypatch.setattr(WordReader, "read", lambda self, questions: seen.extend(questions) or read(self, questions))
    for module in (state_cache, state_store):
        monkeypatch.setattr(module, "WORDS_IN_A_PART", 150)
    return seen


@pytest.fixture
def cache(tmp_path, checkpoint, reads):
    def make(questions=QUESTIONS, size=8, deadline=None, **changes):
        reader = replace(WordReader(checkpoint, 0, 64, 128, "fp32"), **changes)
        return StateCache(reader, size, questions, Runtime(workspace=Workspace(tmp_path), deadline=deadline))

    return make


def all_states(store, questions=QUESTIONS):
    spans = zip(store.starts(questions), store.reader.count_words(questions), strict=True)
    return store.take(np.concatenate([start + np.arange(count) for start, count in spans]))


def test_a_words_state_is_the_mean_of_its_own_pieces(tmp_path):
    folder = toys.tiny_checkpoint(tmp_path, words=["un", "##seen", "word"])
    ids = loading.load_tokenizer(folder)("unseen word", return_tensors="pt")["input_ids"]
    layers = transformers.AutoModel.from_pretrained(folder)(ids, output_hidden_states=True).hidden_states
    pieces = torch.stack([layers[layer][0] for layer in (0, 1, 1, 2)], 1).detach().numpy()
    states = WordReader(folder, 0, 64, 128, "fp32").read(["unseen word", ""])
    assert states.shape == (3, 4, 32)
    assert states[:2] == pytest.approx(np.stack([pieces[1:3].mean(0), pieces[3]]), abs=1e-5)


def test_each_question_is_encoded_once_and_stored_as_the_encoder_gave_it(cache, reads):
    store = cache().open()
    assert sorted(reads) == sorted(QUESTIONS)
    again = cache(QUESTIONS[::-1]).open()
    mixed = [QUESTIONS[3], "نجم قمر", QUESTIONS[0], "قمر", "نجم قمر"]
    stored = all_states(again, mixed)
    assert sorted(reads[len(QUESTIONS) :]) == ["قمر", "نجم قمر"]
    assert stored == pytest.approx(store.projection(store.reader.read(mixed)), abs=1e-4)


def test_a_long_file_does_not_fill_the_temporary_folder(cache, reads, monkeypatch):
    store, asked = cache().open(), ["نجم قمر", QUESTIONS[0]]
    expected = all_states(store, asked)
    for most_bytes, times_read in ((10_000, 1), (100, 2)):
        monkeypatch.setattr(state_store, "_MOST_TEMPORARY_BYTES", most_bytes)
        store.limit_temporary_file()
        assert np.array_equal(all_states(store, asked), expected)
        assert [reads.count(question) for question in asked] == [times_read, 1]


def test_whatever_changes_the_states_changes_the_key(cache, checkpoint, tmp_path):
    moved, retokenised = (shutil.copytree(checkpoint, tmp_path / name) for name in ("moved", "retokenised"))
    transformers.BertTokenizer(vocab={"[UNK]": 0}).save_pretrained(retokenised)
    other = toys.tiny_checkpoint(tmp_path / "other", "electra")
    changes = [{}, {"layers": 1}, {"max_words": 3}, {"max_length": 8}, {"precision": "bf16"}, {"size": 4}]
    changes += [{"questions": QUESTIONS[1:]}, {"folder": retokenised}, {"folder": other}]
    assert len({cache(**change).key for change in changes}) == len(changes)
    assert cache(folder=moved).key == cache().key


@pytest.mark.parametrize("file", ["states.bin", "projection.safetensors", "part1.receipt"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "deleted"])
def test_a_damaged_cache_is_rebuilt(cache, file, damage):
    expected, path = all_states(cache().open()), cache().folder / file
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x40
    path.write_bytes(content if damage == "flipped" else content[: len(content) // 2])
    if damage == "deleted":
        path.unlink()
    assert np.array_equal(all_states(cache().open()), expected)


def test_a_foreign_cache_in_its_place_is_rebuilt(cache):
    expected, foreign = all_states(cache().open()), cache(layers=1)
    assert not np.allclose(all_states(foreign.open()), expected)
    shutil.copytree(foreign.folder, cache().folder, dirs_exist_ok=True)
    assert np.array_equal(all_states(cache().open()), expected)


def test_workers_that_start_together_share_the_encoding(cache, reads, monkeypatch):
    alone = all_states(cache().open())
    shutil.rmtree(cache().folder)
    reads.clear()
    both_busy, workers, one_at_a_time, read = threading.Barrier(2), set(), threading.Lock(), WordReader.read

    def meeting(self, questions):
        if threading.get_ident() not in workers:
            workers.add(threading.get_ident())
            both_busy.wait(60)  # Breaks if one worker waits for the other instead of taking a part.
        with one_at_a_time:
            return read(self, questions)

    monkeypatch.setattr(WordReader, "read", meeting)
    with ThreadPoolExecutor(2) as pool:
        stores = list(pool.map(StateCache.open, [cache(), cache()]))
    assert sorted(reads) == sorted(QUESTIONS)
    assert all(np.array_equal(all_states(store), alone) for store in stores)


def test_the_time_limit_stops_encoding_and_what_is_done_stays(cache, reads):
    cache().open()
    (cache().folder / "part2.receipt").unlink()
    reads.clear()
    with pytest.raises(TimeLimitReached, match="while encoding"):
        cache(deadline=0.0).open()
    cache().open()
    assert len(reads) == len(cache().parts[2]) < len(QUESTIONS)


def test_too_small_a_disk_is_noticed_before_encoding(cache, reads, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(KitError, match="Make room"):
        cache().open()
    assert not reads


def test_a_full_disk_leaves_finished_runs_whole(toy, checkpoint, cli, reads, monkeypatch):
    settings, write = SMALL | {"checkpoint": checkpoint}, state_store.StateFile.write
    api.train("bert_esim", fold=0, settings=settings)
    finished = toys.snapshot("folds")
    shutil.rmtree("cache")

    def filling(self, first_row, states):
        write(self, first_row, states[:-1] if first_row else states)
        if first_row:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(state_store.StateFile, "write", filling)
        status, _, err = cli("train", "--model", "bert_esim", "--fold", "1", *toys.flags(settings))
    assert status == 1
    assert "No space left" in err
    assert toys.snapshot("folds") == finished
    api.train("bert_esim", fold=0, name="again", settings=settings)
    first, again = (toys.column(f"folds/{name}/seed0/fold0/test.csv") for name in ("bert_esim", "again"))
    assert np.array_equal(first, again)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_moved_workspace_predicts_without_its_cache(
    toy, toy_data, checkpoint, tmp_path, reads, monkeypatch, precision
):
    api.train("bert_esim", fold=0, seed=[0, 1], settings=SMALL | {"checkpoint": checkpoint}, precision=precision)
    moved = shutil.copytree(toy, tmp_path / "moved", ignore=shutil.ignore_patterns("cache", ".locks"))
    before, loads, load = sorted(moved.rglob("*")), [], loading.load_encoder
    monkeypatch.setattr(loading, "load_encoder", lambda *arguments: loads.append(1) or load(*arguments))
    reads.clear()
    state_store.shared_store.cache_clear()
    word_states.release_encoders()
    api.predict("bert_esim", toy_data / "test.csv", out=tmp_path / "out.csv", workspace=moved)
    stored = np.mean([toys.column(f"folds/bert_esim/seed{seed}/fold0/test.csv") for seed in (0, 1)], axis=0)
    assert toys.column(tmp_path / "out.csv") == pytest.approx(stored, abs=1e-5)
    assert (sorted(reads), len(loads)) == (sorted(toys.prepared().test.questions()), 1)
    assert sorted(moved.rglob("*")) == before


@pytest.fixture
def fit(tmp_path, checkpoint):
    def fitted(pairs=PAIRS, **changes):
        settings = BertEsimSettings(checkpoint=str(checkpoint), **SMALL | changes)
        model = BertEsim(settings, Runtime(workspace=Workspace(tmp_path)))
        model.fit(pairs, Context())
        return model

    return fitted


def test_without_ordered_the_order_of_a_pairs_questions_does_not_matter_and_new_words_do(fit):
    model = fit(ordered=False)
    assert model.predict(Pairs(PAIRS.second, PAIRS.first)) == pytest.approx(model.predict(PAIRS), abs=1e-5)
    assert len(set(model.predict(Pairs(toys.UNSEEN, ["خبز"] * 2)))) == 2


@pytest.mark.parametrize("kind", ["lstm", "attention"])
def test_an_ordered_network_learns_a_label_that_only_the_order_gives(fit, kind):
    ahead = [(food, place, 1) for food in toys.FOOD[:4] for place in toys.TRAVEL[:4]]
    pairs = labelled_pairs(ahead + [(second, first, 0) for first, second, _ in ahead])
    model = fit(pairs, networks=kind, wary_networks="none", epochs=8, batch_size=8, learning_rate=0.01)
    assert np.array_equal(model.predict(pairs) > 0.5, pairs.labels)


def test_a_swap_changes_one_shared_rare_word_of_a_paraphrase_and_its_label():
    torch.manual_seed(0)
    first = torch.arange(200 * 4).view(200, 4) + 1
    first[:, 0] = 0
    second = torch.where(torch.arange(4) == 3, first + 1000, first)
    words, labels = torch.cat([first, second]), (torch.arange(200) % 2).float()
    batch = {"words": words, "mask": words >= 0, "labels": labels, "rarities": torch.where(words == 0, -1.0, 1.0)}
    batch |= {"states": torch.randn(2000, 4, 8)[words], "spellings": words[..., None]}
    swapped = with_swapped_words(batch, 0.5)
    changed = swapped["words"] != words
    assert not changed[:, [0, 3]].any()
    assert torch.equal(changed.view(2, 200, 4).sum((0, 2)), (labels - swapped["labels"]).long())
    assert 35 < changed.sum() < 65
    assert torch.equal(swapped["spellings"][..., 0], swapped["words"])
    assert torch.equal((swapped["states"] != batch["states"]).flatten(2).any(2), changed)


def test_neighbours_are_negatives_only_where_no_chain_of_pairs_links_them(cache):
    chains = [(f"{food} {place}", f"{food} {place} {place}", 1) for food in toys.FOOD for place in toys.TRAVEL[:2]]
    chains += [(f"{food} {toys.TRAVEL[0]}", f"{food} {toys.TRAVEL[1]}", 0) for food in toys.FOOD]
    pairs = labelled_pairs(chains)
    negatives = neighbour_negatives(pairs, cache(pairs.questions()).open(), 30, seed=0)
    assert negatives.labels.tolist() == [0] * 30
    assert all(a.split()[0] != b.split()[0] for a, b in zip(negatives.first, negatives.second, strict=True))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["networks=lsmt"], "Did you mean 'lstm'"),
        (["networks=none", "wary_networks=none"], "both none"),
        (["layers=3"], "has 2"),
    ],
)
def test_bad_settings_are_refused(toy, checkpoint, refused, values, expected):
    assert expected in refused("train", "--model", "bert_esim", "--set", f"checkpoint={checkpoint}", *values)


def test_the_listwise_loss_is_low_only_where_paraphrases_pick_each_other():
    batch = {"mask": torch.ones(6, 1, dtype=torch.bool), "labels": torch.tensor([1.0, 1.0, 0.0])}
    first = torch.eye(3)[:, None]
    assert _ranking_losses(torch.cat([first, first]), batch).max() < 1e-3
    assert (_ranking_losses(torch.cat([first, first.roll(1, 0)]), batch) > 10).tolist() == [True, True, False]


@pytest.mark.parametrize("model", ["bert_esim", "align"])
def test_a_large_test_set_is_encoded_once_for_all_folds_and_not_kept(
    toy, toy_data, checkpoint, reads, monkeypatch, model
):
    monkeypatch.setattr(fitter, "LARGE_TEST_SET", 30)
    monkeypatch.setattr(fitter, "_TEST_PAIRS_AT_ONCE", 16)
    api.train(model, settings={"checkpoint": checkpoint} | (SMALL if model == "bert_esim" else {}), precision="fp32")
    data = toys.prepared()
    assert sorted(reads) == sorted((data.train + data.test).questions())
    (states,) = toy.glob("cache/states/*/states.bin")
    assert states.stat().st_size == len(" ".join(data.train.questions()).split()) * 4 * 32 * 4
    api.predict(model, toy_data / "test.csv", out="out.csv")
    stored = np.mean([toys.column(f"folds/{model}/seed0/fold{fold}/test.csv") for fold in range(3)], axis=0)
    assert toys.column("out.csv") == pytest.approx(stored, abs=1e-5)
