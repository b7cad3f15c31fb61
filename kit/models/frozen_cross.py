"""A cross-encoder that was trained for a like task reads each pair once, and logistic regression learns from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, Positive, setting
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Range, Settings
from kit.models.base.managed import ManagedModel, context_texts
from kit.models.blocks.linear import apply_regression, fit_regression
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoder_link import EncoderLink
from kit.models.pretrained.pair_pieces import USUAL_LENGTH, PairTokenizer, count_longer, fitting_length
from kit.models.states.pair_cache import PairReader
from kit.training.devices import nearest_precision


@dataclass(frozen=True, kw_only=True)
class FrozenCrossSettings(Settings):
    checkpoint: str = setting("cross-encoder/ms-marco-MiniLM-L6-v2", "the cross-encoder: a hub name or a folder")
    max_length: Count = setting(USUAL_LENGTH, "word pieces of both texts together; by default more for long texts")
    both_orders: bool = setting(False, "also read each pair with its texts swapped, in twice the time")
    inverse_penalty: Positive = setting(0.01, "scikit-learn's C: a larger value fits the training pairs more closely")


class FrozenCross(ManagedModel):
    shares_test_pass = gains_from_16_bits = True
    fitted_settings = frozenset({"max_length"})
    settings_type = FrozenCrossSettings
    search_space = {"inverse_penalty": Range(1e-4, 0.1, log=True)}

    @classmethod
    def defaults_for(cls, settings: Any, sample: Pairs, training_pairs: int, task: Task) -> dict[str, object]:
        folder = locate_checkpoint(settings.checkpoint)
        return {"max_length": fitting_length(folder, sample, context_texts(sample, task))}

    def _open(self, reader: PairReader, link: EncoderLink) -> None:
        self.reader, self.link = reader, link
        self.pieces = PairTokenizer.for_training(reader.folder, self.settings.max_length)

    def _features(self, pairs: Pairs, reader: PairReader) -> np.ndarray:
        read = reader.features(*self.pieces(pairs, self._contexts(pairs), swapped=self.settings.both_orders))
        if not self.settings.both_orders:
            return read
        given, swapped = np.split(read, 2)
        return np.hstack([given, swapped] if self.task.ordered else [given + swapped, np.abs(given - swapped)])

    def fit(self, pairs: Pairs, context: Context) -> None:
        self.task, settings, folder = context.task, self.settings, locate_checkpoint(self.settings.checkpoint)
        self._open(PairReader(folder, self.precision, self.runtime), EncoderLink.to(folder, pairs.first))
        features = self._features(pairs, self.reader)
        self.learned = fit_regression(features, pairs.labels, self.task.target, settings.inverse_penalty)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return apply_regression(self.learned, self._features(pairs, self.reader), self.task.target)

    @classmethod
    def predict_together(cls, models: Sequence[Self], pairs: Pairs) -> list[np.ndarray]:
        forgetful = {each: PairReader(*each) for each in {(m.reader.folder, m.reader.precision) for m in models}}
        features = {each: models[0]._features(pairs, reader) for each, reader in forgetful.items()}
        return [
            apply_regression(model.learned, features[model.reader.folder, model.reader.precision], model.task.target)
            for model in models
        ]

    def count_cut(self, pairs: Pairs) -> int:
        folder = self.reader.folder if hasattr(self, "reader") else locate_checkpoint(self.settings.checkpoint)
        return count_longer(loading.load_tokenizer(folder), pairs, self.settings.max_length)

    def save(self, folder: Path) -> None:
        self.link.save(folder)
        write_json(folder / "states.json", {"precision": self.reader.precision})
        write_bytes(folder / "regression.safetensors", save(self.learned))

    def load(self, folder: Path, context: Context) -> None:
        self.task, link = context.task, EncoderLink.load(folder)
        found = link.find(self.settings.checkpoint, self.runtime.checkpoint_folders)
        self._open(PairReader(found, nearest_precision(read_json(folder / "states.json")["precision"])), link)
        self.learned = load_file(folder / "regression.safetensors")
