"""Checkpoints as users bring them: where they are found, and which are mended or refused."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import toys
import transformers
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file
from tokenizers import processors

from kit import api
from kit.core.failures import InputError
from kit.models import Context, Pairs
from kit.models.frozen import Frozen, FrozenSettings
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import copy_checkpoint, hash_weights, locate_checkpoint
from kit.models.pretrained.encoder_link import EncoderLink
from kit.models.pretrained.pair_templates import lacks_separator, mend_pair_template
from kit.training.runtime import Runtime

NAME = "owner/tiny"
CLASSIFIER = transformers.AutoModelForSequenceClassification


def failure(status, kind=OSError):
    error = kind.__new__(kind, f"status {status}")
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.fixture
def hub(tmp_path, monkeypatch, checkpoint):
    """A hub that serves the files in `served` one by one, into an empty cache."""
    repository = tmp_path / "cache" / "models--owner--tiny"
    hub = SimpleNamespace(served=shutil.copytree(checkpoint, tmp_path / "served"), failures={}, asked=[])
    hub.snapshot = repository / "snapshots" / "abc"

    def download(name, file):
        hub.asked.append(file)
        if file in hub.failures or name != NAME or not (hub.served / file).exists():
            raise hub.failures.get(file, failure(404))
        for folder in (hub.snapshot, repository / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text("abc")
        return shutil.copy(hub.served / file, hub.snapshot)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setenv("KIT_KAGGLE_INPUT", str(tmp_path / "input"))
    return hub


def test_a_checkpoint_is_fetched_without_a_listing_and_only_once(hub, checkpoint):
    assert hash_weights(locate_checkpoint(NAME)) == hash_weights(checkpoint)
    hub.asked.clear()
    assert locate_checkpoint(NAME) == hub.snapshot
    assert not hub.asked


@pytest.mark.parametrize("lost", ["tokenizer.json", "model-00002-*"])
def test_a_cache_without_the_tokenizer_or_a_shard_is_completed(hub, checkpoint, lost):
    (hub.served / "model.safetensors").unlink()
    transformers.AutoModel.from_pretrained(checkpoint).save_pretrained(hub.served, max_shard_size="40KB")
    (file,) = locate_checkpoint(NAME).glob(lost)
    file.unlink()
    with pytest.raises(InputError, match="not been downloaded"):
        locate_checkpoint(NAME, download=False)
    assert (locate_checkpoint(NAME) / file.name).exists()


@pytest.mark.parametrize(
    ("file", "error", "expected"),
    [
        ("config.json", failure(403, GatedRepoError), "is gated.*hf auth login"),
        ("model.safetensors", failure(401, GatedRepoError), "is gated.*hf auth login"),
        ("config.json", failure(401), "If it is private, log in"),
        ("tokenizer_config.json", TimeoutError("timed out"), "timed out"),
    ],
)
def test_a_failed_download_says_why_and_is_not_taken_for_finished(hub, file, error, expected):
    hub.failures[file] = error
    for download, message in ((True, expected), (False, "not been downloaded")):
        with pytest.raises(InputError, match=message):
            locate_checkpoint(NAME, download=download)


def test_a_bundled_checkpoint_answers_to_its_hub_name_alone(hub, tmp_path):
    attached = tmp_path / "input" / "datasets" / "me" / "kit" / "renamed"
    copy_checkpoint(NAME, attached)
    shutil.rmtree(tmp_path / "cache")
    assert locate_checkpoint(NAME, download=False) == attached
    with pytest.raises(InputError, match="not been downloaded"):
        locate_checkpoint("another/tiny", download=False)


def test_an_attached_clone_answers_to_its_name_unless_a_copy_records_that_name(hub, tmp_path):
    clone = shutil.copytree(hub.served, tmp_path / "input" / "a" / "Tiny")
    assert locate_checkpoint(NAME, download=False) == clone
    copy_checkpoint(NAME, tmp_path / "input" / "b" / "tiny")
    assert locate_checkpoint(NAME, download=False) == tmp_path / "input" / "b" / "tiny"
    shutil.rmtree(clone)
    with pytest.raises(InputError, match="not been downloaded"):
        locate_checkpoint("another/tiny", download=False)


@pytest.mark.parametrize(
    ("place", "is_found"),
    [
        ("models/me/tiny-bert-v1-5/transformers/default", True),
        ("models/me/my-encoders/pytorch/tiny-bert-v1.5", True),
        ("tiny-bert/transformers/v1-5", True),
        ("models/me/tiny-bert-v1-5/transformers/distilled", False),
        ("models/tiny-bert-v1-5/other/transformers/default", False),
    ],
)
def test_a_kaggle_models_latest_version_answers_to_its_hub_name(hub, tmp_path, place, is_found):
    versions = [shutil.copytree(hub.served, tmp_path / "input" / place / version) for version in ("2", "10")]
    if is_found:
        assert locate_checkpoint("someone/Tiny_BERT-v1.5", download=False) == versions[1]
    else:
        with pytest.raises(InputError, match="not been downloaded"):
            locate_checkpoint("someone/Tiny_BERT-v1.5", download=False)


@pytest.mark.parametrize("place", ["input/models/me/tiny/pytorch/base/1", "cache/models--a--b/snapshots/1", "given/x"])
@pytest.mark.parametrize("released_record", [False, True])
def test_a_saved_run_finds_its_encoder_by_content(hub, tmp_path, place, released_record):
    pairs = Pairs(toys.FOOD[:4], toys.FOOD[:2] + toys.TRAVEL[:2], torch.tensor([1, 1, 0, 0]).numpy())
    settings, weights = FrozenSettings(checkpoint=str(hub.served)), tmp_path / "weights"
    trained = Frozen(settings)
    trained.fit(pairs, Context())
    trained.save(weights)
    if released_record:
        (weights / "encoder.json").write_text(json.dumps({"checkpoint": hash_weights(hub.served)}))
    away = shutil.move(hub.served, tmp_path / "away")
    toys.tiny_checkpoint(hub.served, words=["another"])
    (tmp_path / "given").mkdir()
    loaded = Frozen(settings, Runtime(checkpoint_folders=(tmp_path / "given",)))
    with pytest.raises(InputError, match="--checkpoint DIR"):
        loaded.load(weights, Context())
    shutil.copytree(away, tmp_path / place)
    loaded.load(weights, Context())
    assert loaded.predict(pairs) == pytest.approx(trained.predict(pairs), abs=1e-6)
    assert loaded.count_cut(pairs) == 0


def test_the_right_weights_with_another_tokenizer_are_not_the_encoder(hub, checkpoint):
    link = EncoderLink.to(checkpoint, toys.FOOD)
    vocabulary = dict(zip(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *toys.FOOD[::-1]], range(99), strict=False))
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(hub.served)
    with pytest.raises(InputError, match="has its weights, but not its tokenizer"):
        link.find(str(hub.served))


def rewritten(checkpoint, folder, change):
    shutil.copytree(checkpoint, folder)
    save_file(change(load_file(checkpoint / "model.safetensors")), folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda weights: {f"module.backbone.{name}": value for name, value in weights.items()}, "'module.backbone"),
        (lambda weights: {name: value for name, value in weights.items() if "layer.1" not in name}, "lacks weights"),
        (lambda weights: weights | {"embeddings.word_embeddings.weight": torch.zeros(99, 32)}, "other shapes"),
    ],
)
def test_weights_that_would_start_at_random_are_refused(checkpoint, tmp_path, change, expected):
    folder = rewritten(checkpoint, tmp_path / "odd", change)
    for load in (loading.load_encoder, lambda folder: loading.load_pretrained(CLASSIFIER, folder, num_labels=2)):
        with pytest.raises(InputError, match=expected):
            load(folder)


@pytest.mark.parametrize("saved_as", [transformers.AutoModelForMaskedLM, CLASSIFIER])
def test_another_tasks_head_is_no_fault(checkpoint, tmp_path, saved_as):
    original = saved_as.from_pretrained(checkpoint, num_labels=3)
    original.save_pretrained(tmp_path)
    loaded = loading.load_pretrained(CLASSIFIER, tmp_path, num_labels=2)
    assert loaded.classifier.out_features == 2
    assert torch.equal(loaded.get_input_embeddings().weight, original.get_input_embeddings().weight)


def architecture(folder, checkpoint, model_type):
    seq2seq = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    usual = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 8}
    sizes = {
        "t5": {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 3, "num_heads": 2},
        "bart": seq2seq,
        "gpt2": {"n_embd": 16, "n_layer": 3, "n_head": 2},
        "qwen2": usual | {"num_key_value_heads": 2},
        "longformer": usual | {"attention_window": [4, 4, 4]},
    }.get(model_type, usual)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=40, pad_token_id=0, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    for file in checkpoint.glob("tokenizer*"):
        shutil.copy(file, folder)
    return Path(folder)


@pytest.mark.parametrize("model_type", ["modernbert", "t5", "bart", "gpt2", "qwen2", "longformer"])
def test_any_architecture_is_an_encoder_and_can_be_cut(checkpoint, tmp_path, model_type):
    folder, ids = architecture(tmp_path, checkpoint, model_type), torch.tensor([[2, 7, 9, 3]])
    whole, cut = (
        loading.load_encoder(folder, layers)(input_ids=ids, output_hidden_states=True).hidden_states
        for layers in (0, 2)
    )
    assert (len(whole), len(cut)) == (4, 3)
    torch.testing.assert_close(cut[1], whole[1])
    with pytest.raises(InputError, match=r"layers is 4; .* has 3"):
        loading.load_config(folder, 4)


@pytest.mark.parametrize(("model", "model_type"), [("frozen", "t5"), ("transformer", "modernbert")])
def test_other_architectures_train_and_predict(toy, toy_data, checkpoint, tmp_path, model, model_type):
    settings = {"checkpoint": architecture(tmp_path / "other", checkpoint, model_type)}
    settings |= {"layers": 2, "epochs": 1} if model == "transformer" else {}
    api.train(model, name="other", fold=0, settings=settings, precision="fp32")
    api.predict("other", toy_data / "test.csv", out=tmp_path / "out.csv")
    assert toys.column(tmp_path / "out.csv") == pytest.approx(toys.column("folds/other/seed0/fold0/test.csv"), abs=1e-5)


@pytest.mark.parametrize(
    ("model_type", "has_file", "expected"),
    [("bert", True, [2, 5, 3, 6, 3]), ("deberta-v2", False, [2, 5, 3, 6, 3]), ("camembert", False, [2, 5, 3, 3, 6, 3])],
)
def test_a_wrong_pair_template_is_mended(checkpoint, tmp_path, model_type, has_file, expected):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(single="$A", pair="$A $B")
    assert tokenizer(*toys.FOOD[:2])["input_ids"] == [5, 6]
    mend_pair_template(tokenizer, checkpoint if has_file else tmp_path, model_type)
    assert tokenizer(*toys.FOOD[:2])["input_ids"] == expected


def test_a_tokenizer_with_more_tokens_than_the_model_is_refused(checkpoint, tmp_path):
    larger = toys.tiny_checkpoint(tmp_path, words=["new"])
    shutil.copy(checkpoint / "config.json", larger)
    with pytest.raises(InputError, match="but its model knows"):
        loading.check_checkpoint(str(larger), ["new"], 16)


def test_an_encoder_whose_template_only_ends_a_pair_is_refused(checkpoint):
    tokenizer, specials = transformers.AutoTokenizer.from_pretrained(checkpoint), [("[CLS]", 2), ("[SEP]", 3)]
    assert not lacks_separator(tokenizer)
    template = processors.TemplateProcessing("[CLS] $A [SEP]", "[CLS] $A $B [SEP]", specials)
    tokenizer.backend_tokenizer.post_processor = template
    assert lacks_separator(tokenizer)
