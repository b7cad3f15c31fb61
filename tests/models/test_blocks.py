"""The published blocks against their specifications: worked examples, plain loops and reference weights."""

import json

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.focus import cube_by_loop, mask_by_loop
from kit.embeddings import elmo, sent2vec
from kit.embeddings.bilm import character_ids, sentence_batch
from kit.models.blocks.focus import FocusHead, focus_mask, similarity_cube
from kit.models.blocks.frozen_states import RandLstm
from kit.models.blocks.layers import bidirectional, dropout
from kit.models.tha3aroon import OnLstm


def test_cube_worked_example():
    cube = similarity_cube(
        torch.tensor([[[1.0, 0, 0, 2]]]), torch.tensor([[[3.0, 4, 0, 1]]]), torch.ones(1, 1, 1, dtype=bool)
    )
    assert cube.flatten().tolist() == pytest.approx(
        [0.6, -4.4721, 3, 1, -1, 2, 0.9971, -3.6056, 13, 0.4385, -4.5826, 5, 1], abs=1e-4
    )


def test_mask_worked_example_and_ties():
    cube, real = torch.zeros(2, 13, 3, 4), torch.ones(2, 3, 4, dtype=bool)
    cube[0, 9] = torch.tensor([[0.9, 0.8, 0.1, 0], [0.85, 0.2, 0.3, 0.1], [0.4, 0.7, 0.6, 0.5]])
    cube[0, 10] = -torch.tensor([[1, 2, 3, 4], [1.5, 3.5, 2.5, 5], [3.2, 2.2, 2.8, 0.5]])
    example, tied = focus_mask(cube, real)
    torch.testing.assert_close(example, torch.tensor([[1, 0.1, 0.1, 0.1], [0.1, 0.1, 1, 0.1], [0.1, 1, 0.1, 1]]))
    assert (tied == 1).nonzero().tolist() == [[0, 0], [1, 1], [2, 2]]


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=3))
def test_batched_focus_equals_a_plain_loop_and_has_no_fixed_pad(shapes):
    torch.manual_seed(0)
    lengths = torch.tensor(shapes).T.flatten()
    states = torch.randn(len(lengths), 5, 6)
    cube, focus, _ = FocusHead.look(states, torch.arange(5) < lengths[:, None])
    assert cube.shape[2:] == tuple(map(max, zip(*shapes, strict=True)))
    for pair, (rows, columns) in enumerate(shapes):
        plain = cube_by_loop(states[pair, :rows], states[len(shapes) + pair, :columns])
        padding = (0, cube.shape[3] - columns, 0, cube.shape[2] - rows)
        torch.testing.assert_close(cube[pair], torch.nn.functional.pad(plain, padding))
        torch.testing.assert_close(focus[pair], torch.nn.functional.pad(mask_by_loop(plain), padding))


def test_published_resnet_size_and_finite_gradients_on_identical_states():
    head, states = FocusHead(19, 32), torch.ones(2, 3, 8, requires_grad=True)
    head(states, torch.ones(2, 3, dtype=bool)).sum().backward()
    assert sum(weights.numel() for weights in head.parameters()) == 179_554
    assert states.grad.isfinite().all()


def test_sent2vec_hash_and_contexts():
    assert sent2vec.bigram_rows(np.array([3, 5]), 10, 2_000_000).tolist() == [148128]
    model = sent2vec.Sent2vec({word: row for row, word in enumerate("abcde", 1)}, torch.arange(106.0)[:, None])
    ids, chance = np.array([[1, 2, 3, 4, 5], [2, 3, -1, -1, -1]]), np.random.default_rng(0)
    rows, used = sent2vec.contexts(model, ids, np.array([2, 0]), 2, chance)
    assert rows[0][used[0]][:5].tolist() == [1, 2, 0, 4, 5]
    assert used[0, 5:].sum() <= 2
    assert rows[1][used[1]].tolist() == [0, 3, 6 + 3]
    bigram = 6 + (116049371 * 1 + 2) % 100
    assert model.sentence_vectors([["a", "?", "b"], ["?"]])[:, 0].tolist() == pytest.approx([(1 + 2 + bigram) / 3, 0])


def test_elmo_character_ids():
    assert character_ids(["ما", "<S>"])[:, :7].tolist() == [
        [259, 218, 134, 217, 168, 260, 261],
        [259, 257, 260, 261, 261, 261, 261],
    ]
    assert character_ids(["م" * 40])[0, -1] == 260


def test_elmo_matches_the_reference_fixture(shared):
    folder = shared / "elmo-fixture"
    network = elmo.load_published(elmo.published_weights(folder)).network.requires_grad_(False)
    with h5py.File(folder / "elmo_token_embeddings.hdf5") as file:
        tokens = (folder / "vocab_test.txt").read_text().splitlines()
        np.testing.assert_allclose(network.characters(character_ids(tokens)), file["embedding"][:], atol=1e-5, rtol=0)
    lists, states = json.loads((folder / "sentences.json").read_text()), None
    for number in range(10):
        sentences = [sentences[number].split() for sentences in lists]
        layers, states = network(sentence_batch(sentences, 50)[1], states)
        for row, words in enumerate(sentences):
            with h5py.File(folder / f"lm_embeddings_{row}.hdf5") as file:
                expected = np.hstack(file[str(number)][:])
            np.testing.assert_allclose(layers[-1][row, 1 : len(words) + 1], expected, atol=1e-5, rtol=0)


def test_rand_lstm_is_fixed_by_its_seed():
    class Source:
        layers, size = 1, 3

    first, again, other = (RandLstm(Source(), 16, seed) for seed in (0, 0, 1))
    assert first.checksum == again.checksum != other.checksum
    assert max(weights.abs().max() for weights in first.network.parameters()) == pytest.approx(0.25, abs=0.01)


def test_a_pooled_rand_lstm_keeps_the_maximum_over_each_questions_own_words():
    class Source:
        layers, size = 1, 3

        def states(self, questions):
            return [np.float32([[[ord(word) - 100, 1, -2]] for word in words]) for words in questions]

    questions = ["a", "bzcyd", "xe"]
    whole, pooled = (RandLstm(Source(), 8, 0, pooled).states(questions) for pooled in (False, True))
    assert np.array_equal(np.concatenate(pooled), [states.max(0) for states in whole])


def test_on_lstm_follows_its_equations():
    torch.manual_seed(0)
    layer, inputs = OnLstm(3, 4, 2, 0.0).requires_grad_(False), torch.randn(1, 3, 3)
    state = cell = torch.zeros(4)
    for step in inputs[0]:
        *gates, candidate, forget_master, enter_master = (layer.from_input(step) + layer.from_state(state)).split(
            [4, 4, 4, 4, 2, 2]
        )
        enter, forget, leave = ((0.2 * gate + 0.5).clamp(0, 1) for gate in gates)
        big_f, big_i = (
            forget_master.softmax(0).cumsum(0)[[0, 0, 1, 1]],
            1 - enter_master.softmax(0).cumsum(0)[[0, 0, 1, 1]],
        )
        both = big_f * big_i
        cell = (forget * both + big_f - both) * cell + (enter * both + big_i - both) * candidate.tanh()
        state = leave * cell.tanh()
    torch.testing.assert_close(layer(inputs)[0][0, -1], state)


def test_fast_dropout_has_the_right_rate_and_scale():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(301, 333), 0.2, True)
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_layer_trains_under_bf16_on_any_cpu(kind):
    layer, inputs, mask = bidirectional(kind, 8, 8), torch.randn(2, 3, 8), torch.ones(2, 3, dtype=torch.bool)
    with torch.autocast("cpu", torch.bfloat16):
        states = layer(inputs.bfloat16(), mask)
    states.sum().backward()
    assert torch.allclose(states.float(), layer(inputs, mask), atol=0.05)
