"""A pretrained encoder as a model uses it: cached states for training, and a link to it in the saved run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, Whole, setting
from kit.data.pairs import Pairs
from kit.models.base.contract import Settings
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoder_link import EncoderLink
from kit.models.states.cache import StateCache
from kit.models.states.reader import Projection, WordReader
from kit.models.states.store import StateStore, shared_store
from kit.training.devices import choose_precision, nearest_precision
from kit.training.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class StateSettings(Settings):
    """Models that agree on these and on the checkpoint share one pass of the encoder."""

    preprocess: str = "clean,signs,unspaced"
    layers: Whole = setting(0, "run only the encoder's lowest layers; 0 runs all")
    max_words: Count = setting(64, "the words read of each text")
    max_length: Count = setting(128, "the word pieces read of each text")
    state_size: Count = setting(128, "the values that PCA keeps of each of four layers")

    def reader(self, folder: Path, precision: str) -> WordReader:
        return WordReader(folder, self.layers, self.max_words, self.max_length, precision)

    def count_cut(self, pairs: Pairs, folders: Sequence[Path]) -> int:
        """How many pairs have a text that is too long for one of the encoders in `folders`."""
        questions, ends = pairs.numbered()
        is_long = np.array([len(text.split(maxsplit=self.max_words)) > self.max_words for text in questions], bool)
        for folder in folders:
            is_long |= loading.are_too_long(folder, questions, self.max_length)
        return int(is_long[ends].any(1).sum())


@dataclass(frozen=True)
class FrozenEncoder:
    """`prefix` tells the files of several encoders in one run apart."""

    link: EncoderLink
    store: StateStore

    @classmethod
    def open(cls, checkpoint: str, settings: StateSettings, questions: list[str], runtime: Runtime) -> Self:
        folder = locate_checkpoint(checkpoint)
        reader = settings.reader(folder, choose_precision(runtime.precision, large_network=True))
        return cls(
            EncoderLink.to(folder, questions), StateCache(reader, settings.state_size, questions, runtime).open()
        )

    def save(self, folder: Path, prefix: str = "") -> None:
        self.link.save(folder, prefix)
        write_json(folder / f"{prefix}states.json", {"precision": self.store.reader.precision})
        write_bytes(folder / f"{prefix}projection.safetensors", self.store.projection.content)

    @classmethod
    def load(cls, folder: Path, checkpoint: str, settings: StateSettings, runtime: Runtime, prefix: str = "") -> Self:
        link = EncoderLink.load(folder, prefix)
        precision = nearest_precision(read_json(folder / f"{prefix}states.json")["precision"])
        reader = settings.reader(link.find(checkpoint, runtime.checkpoint_folders), precision)
        return cls(link, shared_store(reader, Projection((folder / f"{prefix}projection.safetensors").read_bytes())))
