"""A pretrained sentence encoder, run once per question, under logistic regression.

It brings in what words mean at a small part of the cost of fine-tuning, which pays where word overlap says little.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save

from kit.core.console import in_progress
from kit.core.files import write_bytes
from kit.core.memo import Memo
from kit.core.settings import Count, Positive, setting
from kit.data.pairs import Pairs
from kit.data.text.steps import fold_text, keeps_meaning, word_text
from kit.models.base.contract import Context, Range, Settings
from kit.models.base.managed import ManagedModel
from kit.models.blocks.layers import masked_mean
from kit.models.blocks.linear import apply_regression, dpad_features, fit_regression
from kit.models.lexical import string_features
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoder_link import EncoderLink
from kit.models.pretrained.encoders import MINILM
from kit.training.batching import sorted_batches, tokenise
from kit.training.devices import inferring, process_state


@dataclass(frozen=True, kw_only=True)
class FrozenSettings(Settings):
    checkpoint: str = setting(MINILM, "the encoder: a hub name or a folder")
    max_length: Count = setting(64, "the word pieces read of each text")
    inverse_penalty: Positive = setting(1.0, "scikit-learn's C: a larger value fits the training pairs more closely")
    vector_weight: Positive = setting(0.03, "the weight of the many vector features against the few similarities")


class SentenceEncoder:
    def __init__(self, folder: Path, max_length: int) -> None:
        self.folder, self.tokenizer, self.max_length = folder, loading.load_tokenizer(folder), max_length
        self.network = loading.load_encoder(folder).to(process_state().device)
        self.memo = Memo[str, np.ndarray]()

    def _pieces(self, texts: list[str]) -> dict[str, list[list[int]]]:
        rows = self.tokenizer(texts, truncation=True, max_length=self.max_length)["input_ids"]
        return {"ids": [row or [0] for row in rows]}

    def vectors(self, questions: list[str]) -> np.ndarray:
        """Unit-length means of the last layer."""
        return np.stack(self.memo.get_many(questions, self._read))

    def _read(self, new: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        pieces, device = tokenise({"text": new}, self._pieces)["ids"], process_state().device
        for rows in in_progress("encoding questions", sorted_batches(pieces.lengths(), 2048)):
            ids, mask = (torch.from_numpy(array).to(device) for array in pieces.padded(rows))
            with inferring(device):
                means = masked_mean(self.network(input_ids=ids, attention_mask=mask.long())[0], mask)
            units = torch.nn.functional.normalize(means, dim=-1).cpu().numpy()
            yield from zip((new[row] for row in rows), units, strict=True)


@lru_cache(maxsize=2)  # All folds and seeds share the encoder and what it has computed.
def _encoder(folder: Path, max_length: int, _weights_hash: str) -> SentenceEncoder:
    return SentenceEncoder(folder, max_length)


class Frozen(ManagedModel):
    settings_type = FrozenSettings
    search_space = {"inverse_penalty": Range(0.01, 10.0, log=True), "vector_weight": Range(0.003, 0.3, log=True)}

    def _open(self, folder: Path, link: EncoderLink) -> None:
        self.link, self.encoder = link, _encoder(folder, self.settings.max_length, link.checkpoint)

    def _features(self, pairs: Pairs) -> tuple[np.ndarray, int]:
        """The features, and how many of the first ones are made of whole vectors."""
        questions, ends = pairs.numbered()
        first, second = self.encoder.vectors(questions)[ends.T]
        cosine = (first * second).sum(1, keepdims=True)
        vectors, cosines = [dpad_features(first, second)], [cosine, cosine**2]
        if self.task.ordered:
            vectors += [first, second]
        if contexts := self._contexts(pairs):
            context = self.encoder.vectors(contexts)
            near = np.column_stack([(side * context).sum(1) for side in (first, second)])
            vectors.append(context)
            cosines.append(near if self.task.ordered else np.sort(near))
        words = pairs.map_text(word_text if keeps_meaning(self.settings.preprocess) else fold_text)
        features = np.hstack([*vectors, *cosines, string_features(words, self.task.ordered)])
        return features, sum(block.shape[1] for block in vectors)

    def fit(self, pairs: Pairs, context: Context) -> None:
        self.task, folder = context.task, locate_checkpoint(self.settings.checkpoint)
        self._open(folder, EncoderLink.to(folder, pairs.first))
        features, of_vectors = self._features(pairs)
        emphasis = np.ones(features.shape[1], np.float32)
        emphasis[:of_vectors] = self.settings.vector_weight
        self.learned = fit_regression(features, pairs.labels, self.task.target, self.settings.inverse_penalty, emphasis)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return apply_regression(self.learned, self._features(pairs)[0], self.task.target)

    def forget(self) -> None:
        self.encoder.memo.clear()

    def count_cut(self, pairs: Pairs) -> int:
        (questions, ends), is_open = pairs.numbered(), hasattr(self, "encoder")
        folder = self.encoder.folder if is_open else locate_checkpoint(self.settings.checkpoint)
        return int(loading.are_too_long(folder, questions, self.settings.max_length)[ends].any(1).sum())

    def save(self, folder: Path) -> None:
        self.link.save(folder)
        write_bytes(folder / "regression.safetensors", save(self.learned))

    def load(self, folder: Path, context: Context) -> None:
        self.task, link = context.task, EncoderLink.load(folder)
        self._open(link.find(self.settings.checkpoint, self.runtime.checkpoint_folders), link)
        self.learned = load_file(folder / "regression.safetensors")
