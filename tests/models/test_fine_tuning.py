"""Pooling, rates by layer, classes, contexts and decoders, on toy checkpoints."""

import copy

import numpy as np
import pytest
import torch
import toys
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from kit.core.task import Binary, Classes, Graded, Task
from kit.data.pairs import labelled_pairs
from kit.models import Context, Pairs
from kit.models.blocks.fine_tuning import name_classes, rates_by_layer
from kit.models.transformer import CrossEncoder, Transformer, TransformerSettings
from kit.training import devices
from kit.training.runtime import Runtime

PAIRS = labelled_pairs(toys.easy_rows(24))


def classifier_of(model_type, **more):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=50, pad_token_id=1, **sizes, **more)
    config.initializer_range = 0.3
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


def fitted(checkpoint, pairs=PAIRS, task=None, **values):
    settings = TransformerSettings(**{"checkpoint": str(checkpoint), "epochs": 1, "learning_rate": 1e-2} | values)
    model = Transformer(settings, Runtime(quiet=True))
    model.fit(pairs, Context(task=task or Task()))
    return model


def stock_probabilities(folder, pairs):
    encoded = transformers.AutoTokenizer.from_pretrained(folder)(pairs.first, pairs.second, padding=True)
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    return stock(**encoded.convert_to_tensors("pt")).logits.softmax(-1).detach().numpy()


@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta", "electra"])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_mean_pooling_gives_the_head_the_mean_of_the_real_tokens(model_type, as_on_a_gpu, monkeypatch):
    monkeypatch.setattr(devices, "is_asynchronous", lambda device: as_on_a_gpu)
    stock, lengths = classifier_of(model_type), [6, 2, 4]
    mask = torch.arange(6) < torch.tensor(lengths)[:, None]
    ids = torch.randint(2, 50, (3, 6)).masked_fill(~mask, 1)
    means = torch.stack([stock.base_model(ids[[row], :length])[0].mean(1) for row, length in enumerate(lengths)])
    expected = stock.classifier(stock.base_model.pooler(means) if model_type == "bert" else means)
    for fast_path in (True, False):
        network = CrossEncoder(stock, TransformerSettings(pooling="mean", fast_path=fast_path), Binary()).eval()
        logits = network.logits({"ids": ids, "segments": torch.zeros_like(ids), "mask": mask})
        torch.testing.assert_close(logits, expected[:, 1] - expected[:, 0], atol=1e-4, rtol=0)


def test_each_layer_down_takes_a_smaller_share_of_the_rate():
    stock = classifier_of("bert")
    rates, named = rates_by_layer(stock, 0.5), dict(stock.named_parameters())
    parts = ["embeddings.LayerNorm", "encoder.layer.0.output.dense", "encoder.layer.1.output.dense", "pooler.dense"]
    assert [rates[named[f"bert.{part}.bias"]] for part in parts] == [0.125, 0.25, 0.5, 1]


def test_layer_decay_reaches_the_optimiser(checkpoint):
    """Adam's first step moves a weight by its learning rate."""
    before = transformers.AutoModel.from_pretrained(checkpoint).encoder.layer
    after = fitted(checkpoint, batch_size=24, schedule="constant", layer_decay=0.5, epsilon=1e-12).network.classifier
    layers = zip(before, after.base_model.encoder.layer, strict=True)
    moves = [(new.output.dense.bias.cpu() - old.output.dense.bias).abs().max().item() for old, new in layers]
    assert moves == pytest.approx([0.0025, 0.005], rel=0.01)


def test_a_head_that_knows_the_classes_is_put_into_their_order():
    stock = classifier_of("bert", id2label={0: "ENTAILMENT", 1: "NEUTRAL", 2: "CONTRADICTION"})
    renamed, ids = copy.deepcopy(stock), torch.tensor([[2, 3, 4]])
    name_classes(renamed, ("contradiction", "entailment", "neutral"))
    torch.testing.assert_close(renamed(ids).logits, stock(ids).logits[:, [2, 0, 1]])
    assert renamed.config.label2id == {"contradiction": 0, "entailment": 1, "neutral": 2}


@pytest.mark.parametrize("target", [Binary(), Classes(("a", "b", "c")), Graded(0.0, 4.0)], ids=lambda kind: kind.kind)
def test_stock_transformers_predicts_the_same_with_the_saved_weights(target, checkpoint, tmp_path):
    model = fitted(checkpoint, task=Task(target), average=0.5, layer_decay=0.9)
    model.save(tmp_path)
    stock = stock_probabilities(tmp_path, PAIRS)
    assert model.predict(PAIRS) == pytest.approx(
        stock if target.outputs > 1 else target.unscaled(stock[:, 1]), abs=1e-5
    )


def test_a_long_context_is_read_but_leaves_room_for_both_texts(checkpoint):
    contexts = np.array([toys.UNSEEN[0], " ".join([toys.UNSEEN[1]] * 99)], dtype=object)
    pairs = Pairs([toys.FOOD[0]] * 2, [toys.FOOD[1]] * 2, np.array([0, 1]), {"topic": contexts})
    model = fitted(checkpoint, pairs, Task(context=("topic",)), max_length=12)
    examples = model._encode(pairs, swapped=True)
    read = [
        model.tokenizer.decode(row, skip_special_tokens=True).split() for row in examples.ids.padded(np.arange(4))[0]
    ]
    assert read[1] == [toys.UNSEEN[1]] * 4 + toys.FOOD[:2]
    assert read[2] == [toys.UNSEEN[0], toys.FOOD[1], toys.FOOD[0]]


@pytest.mark.parametrize("pad_token_id", [None, 1])
def test_a_decoder_reads_a_separator_and_scores_a_pair_alike_in_any_batch(pad_token_id, tmp_path):
    words = ["<end>", "<unknown>", *toys.FOOD, *toys.TRAVEL]
    backend = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, unk_token="<unknown>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>")
    tokenizer.save_pretrained(tmp_path / "decoder")
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(0)
    transformers.GPT2Model(transformers.GPT2Config(pad_token_id=pad_token_id, **sizes)).save_pretrained(
        tmp_path / "decoder"
    )
    model = fitted(tmp_path / "decoder")
    one, two, three = toys.FOOD[:3]
    cut_elsewhere = model.predict(Pairs([f"{one} {two}", one], [three, f"{two} {three}"]))
    assert cut_elsewhere[0] != cut_elsewhere[1]
    together = model.predict(PAIRS)
    assert together == pytest.approx([model.predict(PAIRS.take([row]))[0] for row in range(len(PAIRS))], abs=1e-5)
    model.save(tmp_path / "saved")
    assert together == pytest.approx(stock_probabilities(tmp_path / "saved", PAIRS)[:, 1], abs=1e-5)
