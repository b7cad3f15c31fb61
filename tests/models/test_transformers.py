import copy
import shutil

import numpy as np
import pytest
import torch
import toys
import transformers

from kit import api
from kit.core.task import Binary
from kit.members.loading import load_model
from kit.members.recipes import ModelRequest
from kit.models import Pairs
from kit.models.base.network import PairNetwork
from kit.models.blocks.fast_encoder import TrainedRows
from kit.models.pretrained.encoders import MBERT
from kit.models.registry import find_model
from kit.models.transformer import CrossEncoder, PieceExamples, TransformerSettings
from kit.training import devices
from kit.training.batching import Ragged
from kit.training.loop import train_network
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace
from kit.workspace.runs import load_runs

QUICK = {"epochs": 1, "learning_rate": 5e-3}


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "camembert"])
@pytest.mark.parametrize("attention_dropout", [0.0, 1e-9])
@pytest.mark.parametrize("path", ["packed", "packed, oneDNN", "padded"])
def test_the_fast_path_gives_the_stock_models_logits_and_gradients(model_type, attention_dropout, path, monkeypatch):
    as_on_a_gpu, takes_onednn = path == "padded", "oneDNN" in path
    if takes_onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(devices, "onednn_beats_mkl", lambda: takes_onednn)
    monkeypatch.setattr(devices, "is_asynchronous", lambda device: as_on_a_gpu)
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "vocab_size": 50,
    }
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": attention_dropout, "initializer_range": 0.3}
    config = transformers.AutoConfig.for_model(model_type, pad_token_id=1, **sizes, **rates)
    stock = transformers.AutoModelForSequenceClassification.from_config(config).train()
    mask = torch.arange(9) < torch.tensor([[7 if as_on_a_gpu else 9], [2], [5]])
    ids, labels = torch.randint(2, 30, (3, 9)).masked_fill(~mask, 1), torch.tensor([1, 0, 1])
    segments = (torch.arange(9) > 3) * mask.long()
    fast = CrossEncoder(copy.deepcopy(stock), TransformerSettings(), Binary()).train()
    rows = TrainedRows(fast.classifier.get_input_embeddings(), ids.unique())
    fast.classifier.set_input_embeddings(rows)
    batch = {"ids": ids, "segments": segments, "mask": mask, "labels": labels.float()}
    expected = stock(input_ids=ids, token_type_ids=segments, attention_mask=mask.long(), labels=labels)
    expected.loss.backward()
    fast(batch).backward()
    assert fast.fast
    torch.testing.assert_close(fast.logits(batch), expected.logits[:, 1] - expected.logits[:, 0])
    gradients = {name: weights.grad for name, weights in fast.classifier.named_parameters()}
    for name, weights in stock.named_parameters():
        if "word_embeddings" in name:
            torch.testing.assert_close(torch.zeros(50, 16).index_copy(0, rows.used, rows.rows.grad), weights.grad)
        else:
            torch.testing.assert_close(gradients[name], weights.grad)


@pytest.mark.skipif(toys.ON_GPU, reason="a GPU takes its batches whole")
def test_a_batch_taken_in_uneven_parts_gives_the_whole_batchs_update():
    class Probe(PairNetwork):
        def __init__(self, tokens):
            super().__init__()
            self.tokens_at_once, self.weights, self.sizes = tokens, torch.nn.Parameter(torch.zeros(5)), []

        def logits(self, batch):
            self.sizes.append(len(batch["ids"]))
            return batch["ids"].float() @ self.weights

    rows = Ragged(np.random.default_rng(0).integers(1, 9, 35), np.arange(0, 36, 5))
    examples = PieceExamples(rows, rows, np.array([1, 0, 0, 1, 0, 0, 0]), 0, False)
    whole, parted = Probe(0), Probe(12)
    for network in (whole, parted):
        # Unlike Adam's, Adagrad's first step shows the gradient's size.
        train_network(network, examples, LoopSettings(epochs=1, optimizer="adagrad"), 0, Runtime(quiet=True))
    assert (whole.sizes, parted.sizes) == ([7], [3, 2, 2])
    assert whole.weights.any()
    torch.testing.assert_close(parted.weights, whole.weights, rtol=1e-5, atol=0)


def test_a_saved_model_keeps_the_words_that_it_never_trained_on(toy, checkpoint):
    api.train("transformer", fold=0, settings=QUICK | {"checkpoint": checkpoint})
    (run,) = load_runs(Workspace.at("."))
    assert run.key.name == checkpoint.name
    assert len({file.stat().st_mode for file in run.folder.rglob("*.*")}) == 1  # Whoever reads run.json reads weights.
    model = load_model(run)
    before, after = (
        network.get_input_embeddings().weight
        for network in (transformers.AutoModel.from_pretrained(checkpoint), model.network.classifier)
    )
    unseen, seen = model.tokenizer.convert_tokens_to_ids([toys.UNSEEN[0], toys.FOOD[0]])
    assert torch.equal(before[unseen], after[unseen])
    assert not torch.equal(before[seen], after[seen])
    assert len(set(model.predict(Pairs([*toys.UNSEEN, "مجهول"], ["خبز"] * 3)))) == 3


def test_another_architecture_takes_the_plain_path_in_bf16_and_then_fp32(toy, tmp_path):
    settings = QUICK | {
        "checkpoint": toys.tiny_checkpoint(tmp_path / "electra", "electra"),
        "epochs": 6,
        "learning_rate": 2e-3,
    }
    for fold, precision in enumerate(["bf16", "fp32"]):
        assert api.train("transformer", fold=fold, settings=settings, precision=precision).rows[0]["accuracy"] > 0.75
    runs = load_runs(Workspace.at("."))
    assert [run.record.precision for run in runs] == ["bf16", "fp32"]
    assert not load_model(runs[0]).network.fast


def test_a_checkpoint_is_known_by_its_content_and_checked_before_training(toy, checkpoint, tmp_path, refused):
    api.train("mbert", fold=0, settings=QUICK | {"checkpoint": checkpoint}, precision="bf16")
    moved = shutil.copytree(checkpoint, tmp_path / "moved")
    assert api.train("mbert", fold=0, settings=QUICK | {"checkpoint": moved}).rows[0]["status"] == "already done"
    other = toys.tiny_checkpoint(tmp_path / "other", words=["x"])
    assert "checkpoint:" in refused("train", "--model", "mbert", *toys.flags(QUICK | {"checkpoint": other}))
    assert "max_length" in refused("train", "--model", "minilm", "--set", f"checkpoint={moved}", "max_length=500")
    for file in moved.glob("tokenizer*"):
        file.unlink()
    assert "tokenizer" in refused("train", "--model", "minilm", "--set", f"checkpoint={moved}")


@pytest.mark.parametrize(
    ("gpus", "capability", "cpu_bf16", "expected"),
    [
        (1, (8, 0), False, "bf16"),
        (2, (7, 5), True, "fp16"),
        (1, (6, 0), True, "fp32"),
        (0, None, True, "bf16"),
        (0, None, False, "fp32"),
    ],
)
def test_auto_precision_takes_16_bits_only_where_they_are_native(monkeypatch, gpus, capability, cpu_bf16, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(devices, "gpu_works", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or capability >= (8, 0)
    )
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: cpu_bf16)
    assert devices.choose_precision("auto", large_network=True) == expected
    assert devices.choose_precision("auto", large_network=False) == "fp32"


def test_choices_by_device(tmp_path):
    kinds = [torch.device(kind) for kind in ("cpu", "cuda", "mps")]
    assert [devices.pins_memory(kind) for kind in kinds] == [False, True, False]
    assert [devices.fuses_optimizer(kind) for kind in kinds] == [True, True, False]
    for flags, expected in (("avx2 f16c", False), ("avx2 avx512_bf16", True)):
        (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
        assert devices.cpu_has_bf16(tmp_path / "cpuinfo") is expected


def test_the_winners_recipe_takes_nothing_from_our_default():
    published = {"max_length": 50, "batch_size": 8, "learning_rate": 2e-5, "epochs": 50, "swap": False}
    expected = TransformerSettings(checkpoint=MBERT, preprocess="inception", **published)
    assert ModelRequest(find_model("mbert"), "paper").settings() == expected
