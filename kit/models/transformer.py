"""A pretrained transformer, fine-tuned to read both questions as one sequence."""

import errno
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch import nn

from kit.core.settings import Count, Fraction, NonNegative, Positive, Whole, setting
from kit.core.task import Target, Task
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Range
from kit.models.base.network import NetworkModel, NetworkSettings, PairNetwork, label_batch
from kit.models.blocks.fast_encoder import TrainedRows, fast_logits, has_fast_path
from kit.models.blocks.fine_tuning import name_classes, pooling_by_mean, rates_by_layer
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import MBERT, MINILM
from kit.models.pretrained.pair_templates import with_separator
from kit.training import devices
from kit.training.batching import Batch, Ragged, few_widths, tokenise
from kit.training.capture import obstacle_to_capture


@dataclass(frozen=True, kw_only=True)
class TransformerSettings(NetworkSettings):
    checkpoint: str = setting("", "a name on the Hugging Face hub, or a folder")
    max_length: Count = setting(128, "word pieces of both texts together; a longer pair is cut")
    layers: Whole = setting(0, "keep only so many of the lowest layers; 0 keeps all")
    swap: bool = setting(True, "train on either order of the texts, at random, unless the task is ordered")
    fast_path: bool = setting(True, "skip the work whose result is thrown away; false runs the stock forward pass")
    pooling: Literal["first", "mean"] = setting("first", "what the head reads: the checkpoint's own token, or the mean")
    layer_decay: Positive = setting(1.0, "each layer's learning rate is this share of the one above it")
    label_smoothing: Fraction = setting(0.0, "the share of a label that is spread over all classes")
    epochs: Count = 3
    batch_size: Count = 16
    learning_rate: Positive = 4e-5
    epsilon: Positive = 1e-6
    clip_norm: NonNegative = 1.0


@dataclass(frozen=True)
class PieceExamples:
    """With `swapped`, row `n + i` of `ids` and `segments` holds pair i in the other order."""

    ids: Ragged
    segments: Ragged
    labels: np.ndarray
    pad_id: int
    swapped: bool
    # Batches are padded to one of these. Without any, each is as wide as its longest row.
    widths: tuple[int, ...] = ()

    @property
    def lengths(self) -> np.ndarray:
        return self.ids.lengths(slice(len(self.labels) if self.swapped else None))

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        chosen = rows + len(self.labels) * random.integers(2, size=len(rows)) if random and self.swapped else rows
        ids, mask = self.ids.padded(chosen, self.pad_id, self.widths)
        arrays = {"ids": ids, "segments": self.segments.padded(chosen, 0, self.widths)[0], "mask": mask}
        return {name: torch.from_numpy(array) for name, array in arrays.items()} | label_batch(self.labels, rows)


class CrossEncoder(PairNetwork):
    def __init__(self, classifier: Any, settings: TransformerSettings, target: Target) -> None:
        super().__init__(settings.label_smoothing, target=target)
        self.classifier, self.has_segments = classifier, getattr(classifier.config, "type_vocab_size", 0) > 1
        self.fast = settings.fast_path and has_fast_path(classifier.config)
        self.has_repeatable_kernels = self.never_waits = self.fast
        self.mean_pooling, self.layer_decay = settings.pooling == "mean", settings.layer_decay
        self.tokens_at_once = 1536 if getattr(classifier.config, "hidden_size", 768) <= 384 else 768

    def logits(self, batch: Batch) -> torch.Tensor:
        ids, mask = batch["ids"], batch["mask"]
        if self.fast:
            scores = fast_logits(self.classifier, ids, batch["segments"], mask, mean_pooling=self.mean_pooling)
        else:
            segments = {"token_type_ids": batch["segments"]} if self.has_segments else {}
            with pooling_by_mean(self.classifier, mask) if self.mean_pooling else nullcontext():
                scores = self.classifier(input_ids=ids, attention_mask=mask.long(), **segments).logits
        # Two-class cross-entropy is the binary one on the difference of the logits.
        return scores if self.loss.target.outputs > 1 else scores[:, 1].float() - scores[:, 0].float()

    def rate_shares(self) -> dict[nn.Parameter, float]:
        return {} if self.layer_decay == 1 else rates_by_layer(self.classifier, self.layer_decay)


class CrossEncoderModel(NetworkModel):
    is_large = True
    settings_type = TransformerSettings
    search_space = {
        "learning_rate": Range(1e-5, 2e-4, log=True),
        "epochs": Range(2, 5),
        "batch_size": (16, 32),
    }
    network: CrossEncoder
    tokenizer: Any = None

    @classmethod
    def serves(cls, task: Task) -> bool:
        return True

    def obstacle_to_capture(self) -> str | None:
        config = loading.load_config(locate_checkpoint(self.settings.checkpoint))
        if self.settings.fast_path and has_fast_path(config):
            return obstacle_to_capture(self.settings)
        return f"{config.model_type} takes its own forward pass here, not the fast path"

    def _open(self, folder: Path) -> None:
        self.tokenizer, target = loading.load_tokenizer(folder), self.task.target
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        kind = transformers.AutoModelForSequenceClassification
        classes = max(2, target.outputs)
        classifier = loading.load_pretrained(kind, folder, layers=self.settings.layers, num_labels=classes)
        # A decoder's head reads the last token before the padding, which it knows by the config's id.
        if self.tokenizer.cls_token is None or getattr(classifier.config, "pad_token_id", None) is None:
            classifier.config.pad_token_id = self.tokenizer.pad_token_id
        name_classes(classifier, getattr(target, "names", ()))
        self.network = CrossEncoder(classifier, self.settings, target)

    def _begin(self, pairs: Pairs, context: Context) -> PieceExamples:
        self._open(locate_checkpoint(self.settings.checkpoint))
        # Only here, so that a saved run goes on reading pairs as it was trained to.
        self.tokenizer = with_separator(self.tokenizer)
        examples = self._encode(pairs, swapped=self.settings.swap and not self.task.ordered)
        classifier = self.network.classifier
        embedding = classifier.get_input_embeddings()
        shared = sum(weights is embedding.weight for _, weights in classifier.named_parameters(remove_duplicate=False))
        if self.settings.fast_path and type(embedding) is nn.Embedding and shared == 1:
            classifier.set_input_embeddings(TrainedRows(embedding, torch.tensor(np.unique(examples.ids.values)).long()))
        if devices.is_asynchronous(devices.process_state().device):
            return replace(examples, widths=few_widths(examples.ids.lengths()))
        return examples

    def fit(self, pairs: Pairs, context: Context) -> None:
        super().fit(pairs, context)
        if isinstance(rows := self.network.classifier.get_input_embeddings(), TrainedRows):
            self.network.classifier.set_input_embeddings(rows.merged())

    def _pieces(self, first: list[str], second: list[str], max_length: int) -> dict[str, Any]:
        encoded = self.tokenizer(first, second, truncation="longest_first", max_length=max_length)
        # A tokenizer without special tokens gives nothing for two empty questions.
        ids = [row or [self.tokenizer.pad_token_id] for row in encoded["input_ids"]]
        has_segments = self.network.has_segments and "token_type_ids" in encoded
        return {"ids": ids, "segments": encoded["token_type_ids"] if has_segments else [[0] * len(row) for row in ids]}

    def _after_context(self, pairs: Pairs, texts: list[str]) -> list[str]:
        """The context goes before the first text, and gets at most a third of the length."""
        if not (contexts := self._contexts(pairs)):
            return texts
        distinct, most = list(dict.fromkeys(contexts)), self.settings.max_length // 3
        pieces = self.tokenizer(distinct, add_special_tokens=False, truncation=True, max_length=most)["input_ids"]
        cut = {
            context: context if len(ids) < most else self.tokenizer.decode(ids)
            for context, ids in zip(distinct, pieces, strict=True)
        }
        separator = self.tokenizer.sep_token or self.tokenizer.eos_token or "\n"
        return [f"{cut[context]} {separator} {text}" for context, text in zip(contexts, texts, strict=True)]

    def _encode(self, pairs: Pairs, *, swapped: bool = False) -> PieceExamples:
        texts = {"first": self._after_context(pairs, pairs.first), "second": pairs.second}
        if swapped:
            texts = {
                "first": texts["first"] + self._after_context(pairs, pairs.second),
                "second": pairs.second + pairs.first,
            }
        pieces = tokenise(texts, lambda first, second: self._pieces(first, second, self.settings.max_length))
        return PieceExamples(pieces["ids"], pieces["segments"], pairs.labels, self.tokenizer.pad_token_id, swapped)

    def _encodes_like(self, other: Self) -> bool:
        return self.tokenizer("a", "b")["input_ids"] == other.tokenizer("a", "b")["input_ids"]

    def count_cut(self, pairs: Pairs) -> int:
        tokenizer = self.tokenizer  # A saved run has its own, and the original may be gone.
        if tokenizer is None:
            tokenizer = loading.load_tokenizer(locate_checkpoint(self.settings.checkpoint))
        most = self.settings.max_length

        def encode(first: list[str], second: list[str]) -> dict[str, Any]:
            return {"ids": tokenizer(first, second, truncation=True, max_length=most + 1)["input_ids"]}

        return int((tokenise({"first": pairs.first, "second": pairs.second}, encode)["ids"].lengths() > most).sum())

    def save(self, folder: Path) -> None:
        """A whole, standard checkpoint: it reads every word, and needs neither the kit nor the original."""
        try:
            with loading.quietly():
                self.network.classifier.save_pretrained(folder)
        except SafetensorError as error:
            raise OSError(errno.EIO, f"cannot write {folder}: {error}") from None
        self.tokenizer.save_pretrained(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.task = context.task
        self._open(locate_checkpoint(str(folder.absolute())))


class Transformer(CrossEncoderModel):
    @classmethod
    def run_name(cls, settings: TransformerSettings) -> str | None:
        return Path(settings.checkpoint).name or None


class MBert(CrossEncoderModel):
    """The winning model (Al-Theiabat and Al-Sadi 2019, section 4.4 and Table 3)."""

    presets = {
        "default": {
            "checkpoint": MBERT,
            "preprocess": "clean,countries",
            "augment": "transitive",
            "label_smoothing": 0.1,
            "batch_size": 32,
            "learning_rate": 6e-5,
            "epochs": 4,
        },
        "paper": {
            "preprocess": "inception",
            "augment": "none",
            "label_smoothing": 0.0,
            "max_length": 50,
            "batch_size": 8,
            "learning_rate": 2e-5,
            "epochs": 50,
            "swap": False,
        },
    }


class MiniLm(CrossEncoderModel):
    presets = {"default": {"checkpoint": MINILM, "batch_size": 32, "learning_rate": 1.2e-4}}
