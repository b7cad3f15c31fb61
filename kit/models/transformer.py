"""A pretrained transformer, fine-tuned to read both questions as one sequence."""

import errno
import math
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
from kit.models.base.managed import context_texts
from kit.models.base.network import NetworkModel, NetworkSettings, PairNetwork, label_batch
from kit.models.blocks.fast_encoder import TrainedRows, fast_logits, has_fast_path
from kit.models.blocks.fine_tuning import (
    checkpoint_layers,
    order_by_agreement,
    order_by_name,
    pooling_by_mean,
    rates_by_layer,
    reorder_head,
)
from kit.models.blocks.near_positions import skip_far_positions
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import MBERT, MINILM
from kit.models.pretrained.pair_pieces import USUAL_LENGTH, PairTokenizer, count_longer, fitting_length
from kit.models.pretrained.pair_templates import with_separator
from kit.training import devices
from kit.training.batching import Batch, Ragged, few_widths
from kit.training.capture import obstacle_to_capture

# XLM-R takes about 170 updates to leave chance.
_FEWEST_UPDATES, _MOST_EPOCHS = 300, 20
_PAIRS_TO_ORDER_A_HEAD = 300


@dataclass(frozen=True, kw_only=True)
class TransformerSettings(NetworkSettings):
    checkpoint: str = setting("", "a name on the Hugging Face hub, or a folder")
    max_length: Count = setting(USUAL_LENGTH, "word pieces of both texts together; by default more for long texts")
    layers: Whole = setting(0, "keep only so many of the lowest layers; 0 keeps all")
    swap: bool = setting(True, "train on either order of the texts, at random, unless the task is ordered")
    fast_path: bool = setting(True, "skip the work whose result is thrown away; false runs the stock forward pass")
    pooling: Literal["first", "mean"] = setting("first", "what the head reads: the checkpoint's own token, or the mean")
    layer_decay: Positive = setting(1.0, "each layer's learning rate is this share of the one above it")
    label_smoothing: Fraction = setting(0.0, "the share of a label that is spread over all classes")
    gradient_checkpointing: bool = setting(False, "compute each layer twice, in place of keeping its activations")
    epochs: Count = setting(3, "passes over the training pairs; by default more for few pairs")
    batch_size: Count = 16
    learning_rate: Positive = 4e-5
    epsilon: Positive = 1e-6
    clip_norm: NonNegative = 1.0

    def takes_fast_path(self, config: Any) -> bool:
        return self.fast_path and has_fast_path(config) and not self.gradient_checkpointing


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
        self.classifier, self.has_segments = classifier, loading.has_segments(classifier.config)
        self.fast = settings.takes_fast_path(classifier.config)
        self.has_repeatable_kernels = self.fast
        self.mean_pooling, self.layer_decay = settings.pooling == "mean", settings.layer_decay
        self.tokens_at_once = 1536 if getattr(classifier.config.get_text_config(), "hidden_size", 768) <= 384 else 768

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
    is_large = gains_from_16_bits = True
    fitted_settings = frozenset({"epochs", "max_length"})
    settings_type = TransformerSettings
    search_space = {
        "learning_rate": Range(1e-5, 2e-4, log=True),
        "epochs": Range(2, 5),
        "batch_size": (16, 32),
    }
    network: CrossEncoder
    tokenizer: Any = None

    @classmethod
    def defaults_for(cls, settings: Any, sample: Pairs, training_pairs: int, task: Task) -> dict[str, object]:
        updates = math.ceil(training_pairs / settings.batch_size / settings.gradient_accumulation)
        return {
            "epochs": max(settings.epochs, min(_MOST_EPOCHS, math.ceil(_FEWEST_UPDATES / updates))),
            "max_length": fitting_length(locate_checkpoint(settings.checkpoint), sample, context_texts(sample, task)),
        }

    def obstacle_to_capture(self) -> str | None:
        config = loading.load_config(locate_checkpoint(self.settings.checkpoint))
        if self.settings.takes_fast_path(config):
            return obstacle_to_capture(self.settings)
        return f"{config.model_type} takes its own forward pass here, not the fast path"

    def _open(self, folder: Path) -> None:
        self.tokenizer, target = loading.load_tokenizer(folder), self.task.target
        kind = transformers.AutoModelForSequenceClassification
        classes = max(2, target.outputs)
        classifier = loading.load_pretrained(kind, folder, layers=self.settings.layers, num_labels=classes)
        # A decoder's head reads the last token before the padding, which it knows by the config's id.
        for config in (classifier.config, classifier.config.get_text_config()):
            if self.tokenizer.cls_token is None or getattr(config, "pad_token_id", None) is None:
                config.pad_token_id = self.tokenizer.pad_token_id
        if self.settings.fast_path:
            skip_far_positions(classifier)
        self.network = CrossEncoder(classifier, self.settings, target)

    def _adopt_head(self, stored: Any, pairs: Pairs) -> None:
        """A head that was trained on as many classes is kept, with its outputs in the task's order."""
        classifier, target = self.network.classifier, self.task.target
        names = getattr(target, "names", ())
        if loading.has_trained_head(stored) and stored.num_labels == classifier.config.num_labels:
            reorder_head(classifier, order_by_name(stored, names) or self._order_by_labels(pairs))
        if names:
            classifier.config.id2label = dict(enumerate(names))
            classifier.config.label2id = {name: place for place, name in enumerate(names)}

    def _order_by_labels(self, pairs: Pairs) -> list[int]:
        sample, target = pairs.take(range(0, len(pairs), 1 + len(pairs) // _PAIRS_TO_ORDER_A_HEAD)), self.task.target
        shares = [target.scaled(each) for each in (self.predict(sample), target.as_predictions(sample.labels))]
        return order_by_agreement(*(each if each.ndim > 1 else np.column_stack([1 - each, each]) for each in shares))

    def _begin(self, pairs: Pairs, context: Context) -> PieceExamples:
        self._open(folder := locate_checkpoint(self.settings.checkpoint))
        # Only here, so that a saved run goes on reading pairs as it was trained to.
        self.tokenizer = with_separator(self.tokenizer)
        self._adopt_head(loading.load_config(folder), pairs)
        examples = self._encode(pairs, swapped=self.settings.swap and not self.task.ordered)
        classifier = self.network.classifier
        if self.settings.gradient_checkpointing:
            checkpoint_layers(classifier)
        embedding = classifier.get_input_embeddings()
        shared = sum(weights is embedding.weight for _, weights in classifier.named_parameters(remove_duplicate=False))
        if self.settings.fast_path and type(embedding) is nn.Embedding and shared == 1:
            used = torch.tensor(np.unique(examples.ids.values)).long()
            classifier.set_input_embeddings(TrainedRows(embedding.cpu(), used))
        if devices.is_asynchronous(devices.process_state().device):
            return replace(examples, widths=few_widths(examples.ids.lengths()))
        return examples

    def fit(self, pairs: Pairs, context: Context) -> None:
        super().fit(pairs, context)
        if isinstance(rows := self.network.classifier.get_input_embeddings(), TrainedRows):
            self.network.classifier.set_input_embeddings(rows.merged())

    def _encode(self, pairs: Pairs, *, swapped: bool = False) -> PieceExamples:
        pieces = PairTokenizer(self.tokenizer, self.settings.max_length, self.network.has_segments)
        ids, segments = pieces(pairs, self._contexts(pairs), swapped=swapped)
        return PieceExamples(ids, segments, pairs.labels, self.tokenizer.pad_token_id, swapped)

    def _encodes_like(self, other: Self) -> bool:
        return self.tokenizer("a", "b")["input_ids"] == other.tokenizer("a", "b")["input_ids"]

    def count_cut(self, pairs: Pairs) -> int:
        tokenizer = self.tokenizer  # A saved run has its own, and the original may be gone.
        if tokenizer is None:
            tokenizer = loading.load_tokenizer(locate_checkpoint(self.settings.checkpoint))
        return count_longer(tokenizer, pairs, self.settings.max_length)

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
