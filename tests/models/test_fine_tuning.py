"""Pooling, rates by layer, classes, contexts and decoders, on toy checkpoints."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import toys
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from kit import api
from kit.core.failures import InputError
from kit.core.task import Binary, Classes, Graded, Task
from kit.data.pairs import labelled_pairs
from kit.members.recipes import make_recipe, make_request
from kit.models import Context, Pairs
from kit.models.blocks.fine_tuning import rates_by_layer
from kit.models.blocks.near_positions import skip_far_positions
from kit.models.pretrained.loading import check_checkpoint
from kit.models.transformer import CrossEncoder, Transformer, TransformerSettings
from kit.training import devices
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace
from kit.workspace.recipes import TrainingRecord

PAIRS = labelled_pairs(toys.easy_rows(24))
# DeBERTa-v3's own choices, with few positions.
RELATIVE = {"relative_attention": True, "position_biased_input": False, "position_buckets": 8, "share_att_key": True}
RELATIVE |= {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm"}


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


@pytest.mark.parametrize("model_type", ["deberta-v2", "mpnet"])
def test_positions_that_lie_outside_the_layers_learn_as_slowly_as_the_embeddings(model_type):
    stock = classifier_of(model_type, **(RELATIVE if model_type == "deberta-v2" else {}))
    rates, named = rates_by_layer(stock, 0.5), dict(stock.named_parameters())
    outside = {rates[named[name]] for name in named if "encoder." in name and ".layer." not in name}
    assert outside == {0.125}
    assert {rates[weights] for weights in stock.classifier.parameters()} == {1}


@pytest.mark.parametrize("length", [1, 5, 40])
def test_skipping_far_positions_changes_no_logit_or_gradient(length):
    stock, ids = classifier_of("deberta-v2", **RELATIVE), torch.randint(2, 50, (3, length))
    skip_far_positions(quick := copy.deepcopy(stock))
    outcomes = [
        [(logits := each(ids).logits), *torch.autograd.grad(logits.sum(), each.parameters())] for each in (stock, quick)
    ]
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)
    assert quick.deberta.encoder.layer[0].attention.self.pos_ebd_size == min(length, 8)


def with_tokenizer(network, folder, checkpoint):
    network.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(checkpoint).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("model_type", "most"), [("deberta-v2", None), ("bert", 16), ("mpnet", 14), ("camembert", 14)])
def test_the_longest_pair_is_the_one_that_the_positions_allow(model_type, most, checkpoint, tmp_path):
    network = classifier_of(model_type, max_position_embeddings=16, **({} if most else RELATIVE))
    folder, pairs = (
        with_tokenizer(network, tmp_path, checkpoint),
        Pairs([" ".join(toys.FOOD * 4)] * 2, toys.FOOD[:2], np.arange(2)),
    )
    check_checkpoint(str(folder), toys.FOOD, most or 600)
    assert fitted(folder, pairs, max_length=most or 600).count_cut(pairs) == (2 if most else 0)
    if most:
        with pytest.raises(InputError, match="max_length"):
            check_checkpoint(str(folder), toys.FOOD, most + 1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("named", [False, True])
def test_a_trained_head_is_put_into_the_order_of_the_tasks_classes(classes, named, checkpoint, tmp_path):
    labels, names = np.arange(48) % classes, ("a", "b", "c")[:classes]
    pairs = Pairs([toys.FOOD[label] for label in labels], [toys.TRAVEL[0]] * 48, labels)
    fitted(checkpoint, pairs, Task(Classes(names)), epochs=12).save(tmp_path)
    target = Classes(tuple(np.roll(names, 1).tolist()) if named else ("0", "1", "2")[:classes])
    task = Task(Binary() if classes == 2 and not named else target)
    rolled = replace(pairs, labels=(labels + 1) % classes)
    untrained = fitted(tmp_path, rolled, task, learning_rate=1e-9)
    assert (task.target.decide(untrained.predict(rolled)) == rolled.labels).all()


@pytest.mark.parametrize("model_type", ["bert", "deberta-v2"])
def test_gradient_checkpointing_keeps_less_and_learns_the_same(model_type, checkpoint, tmp_path):
    folder = with_tokenizer(classifier_of(model_type, **(RELATIVE if "de" in model_type else {})), tmp_path, checkpoint)
    kept, predictions = [], []
    for is_on in (False, True):
        kept.append([])
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: kept[-1].append(each.numel()) or each, lambda each: each
        ):
            model = fitted(folder, gradient_checkpointing=is_on, fast_path=model_type != "bert")
        predictions.append(model.predict(PAIRS))
    assert sum(kept[1]) < sum(kept[0]) / 2
    assert predictions[0] == pytest.approx(predictions[1], abs=1e-4)


def recipe_of(folder, model, values, preset="default", earlier=None):
    request = make_request(model, preset, None, values)
    return make_recipe(Workspace.at(folder), toys.prepared(folder), request, earlier).settings


def test_defaults_follow_the_data_but_never_replace_a_choice(here, checkpoint, tmp_path):
    rows = [(" ".join([first] * 30), second, label) for first, second, label in toys.easy_rows(600)]
    api.prepare(toys.write_competition(tmp_path / "long", rows, rows[:30]), folds=3, order="symmetric")
    values = {"checkpoint": with_tokenizer(classifier_of("bert"), tmp_path / "wide", checkpoint)}
    by_default = recipe_of(here, "transformer", values)
    assert (by_default.epochs, by_default.max_length) == (12, 192)  # 400 pairs make 25 updates.
    assert recipe_of(here, "frozen_cross", values).max_length == 192
    assert recipe_of(here, "transformer", {"checkpoint": checkpoint}).max_length == 140  # All its positions.
    chosen = recipe_of(here, "transformer", values | {"epochs": 1, "max_length": 20})
    assert (chosen.epochs, chosen.max_length) == (1, 20)
    paper = recipe_of(here, "mbert", values, "paper")
    assert (paper.epochs, paper.max_length) == (50, 50)
    stored = {"model": "transformer", "settings": {"epochs": 3, "max_length": 128}}
    earlier = TrainingRecord(recipe=stored, hashes={}, asked={"preset": "default", "keys": ["checkpoint"]})
    kept = recipe_of(here, "transformer", values, earlier=earlier)
    assert (kept.epochs, kept.max_length) == (3, 128)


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


def decoder_of(model_type, size, pad_token_id):
    if model_type == "gpt2":
        sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": size, "bos_token_id": 0, "eos_token_id": 0}
        return transformers.GPT2Model(transformers.GPT2Config(pad_token_id=pad_token_id, **sizes))
    if not hasattr(transformers, "Qwen3_5ForSequenceClassification"):
        pytest.skip("this transformers has no classifier for Qwen3.5")
    text = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1, "layer_types": ["full_attention"]}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": size, "pad_token_id": pad_token_id}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    return transformers.AutoModel.from_config(transformers.Qwen3_5Config(text_config=text, vision_config=vision))


@pytest.mark.parametrize(
    ("model_type", "pad_token_id", "ends_a_pair"), [("gpt2", None, False), ("gpt2", 1, True), ("qwen3_5", 1, False)]
)
def test_a_decoder_reads_a_separator_and_scores_a_pair_alike_in_any_batch(
    model_type, pad_token_id, ends_a_pair, tmp_path
):
    words = ["<end>", "<unknown>", *toys.FOOD, *toys.TRAVEL]
    backend = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, unk_token="<unknown>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if model_type == "qwen3_5":  # Its own class of tokenizer reads bytes.
        words = ["<end>", "<unknown>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        backend = Tokenizer(models.BPE({word: place for place, word in enumerate(words)}, []))
    if ends_a_pair:
        backend.post_processor = processors.TemplateProcessing("$A <end>", "$A $B <end>", [("<end>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>")
    tokenizer.save_pretrained(tmp_path / "decoder")
    torch.manual_seed(0)
    decoder_of(model_type, len(words) + 1, pad_token_id).save_pretrained(tmp_path / "decoder")
    check_checkpoint(str(tmp_path / "decoder"), toys.FOOD, 128)
    model = fitted(tmp_path / "decoder", layer_decay=0.9)
    first, second = model.tokenizer(toys.FOOD[:2], add_special_tokens=False)["input_ids"]
    read = model._encode(Pairs(toys.FOOD[:1], toys.FOOD[1:2])).ids.values.tolist()
    assert read == [*first, 0, *second] + [0] * ends_a_pair
    together = model.predict(PAIRS)
    assert together == pytest.approx([model.predict(PAIRS.take([row]))[0] for row in range(len(PAIRS))], abs=1e-5)
    model.save(tmp_path / "saved")
    assert together == pytest.approx(stock_probabilities(tmp_path / "saved", PAIRS)[:, 1], abs=1e-5)
