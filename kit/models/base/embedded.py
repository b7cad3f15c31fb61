"""What the models on frozen embeddings share: finding them, reading questions with them, and saving the link."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from safetensors.numpy import save

from kit.core.failures import InputError
from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, setting
from kit.data.pairs import Pairs
from kit.data.text.steps import expand_steps
from kit.embeddings import store
from kit.embeddings.elmo import Elmo
from kit.models.base.contract import Context, Settings
from kit.models.base.managed import ManagedModel
from kit.models.base.network import NetworkModel, PairNetwork
from kit.models.base.words import count_long_pairs, split_words
from kit.models.blocks.frozen_states import Encoder, RandLstm, StateExamples, rand_lstm, saved_whitening, whitened
from kit.training import distributed


@dataclass(frozen=True, kw_only=True)
class EmbeddedSettings(Settings):
    preprocess: str = "clean,signs,unspaced"
    augment: str = "transitive"
    embeddings: str = setting("", "a name or a path; empty takes embeddings/KIND, and pretrains it if it is missing")
    max_words: Count = setting(32, "the words read of each text")


class EmbeddedModel(ManagedModel):
    asks_if_same = True
    kind: ClassVar[str]
    is_random: ClassVar[bool] = False
    pools_states: ClassVar[bool] = False
    encoder: Encoder

    def fetch_pretrained(self, questions: list[str]) -> dict[str, str]:
        applied = expand_steps(self.settings.preprocess)
        found = distributed.leader_does(
            lambda: store.find(self.kind, self.settings.embeddings, questions, applied, self.runtime).sha256
        )
        return {"embeddings": found}

    def forget(self) -> None:
        for encoder in (self.embeddings.model, self.encoder):
            if isinstance(encoder, Elmo | RandLstm):
                encoder.memo.clear()

    def _open(self) -> None:
        self.embeddings = store.open_embeddings(
            self.kind, self.settings.embeddings, self.runtime.workspace / "embeddings"
        )
        self.reader = self.embeddings.reader(expand_steps(self.settings.preprocess))
        self.encoder = self.embeddings.model

    def _words(self, questions: list[str]) -> list[tuple[str, ...]]:
        return [tuple(split_words(self.reader(question), self.settings.max_words)) for question in questions]

    def count_cut(self, pairs: Pairs) -> int:
        return count_long_pairs(pairs, self.settings.max_words)

    def _begin_encoder(self, pairs: Pairs, context: Context) -> None:
        self._open()
        self.seed, self.whitening = context.seed, None
        if getattr(self.settings, "whiten", False):
            questions = tuple(self._words(context.questions or pairs.questions()))
            self.encoder = self.whitening = whitened(self.encoder, questions)
        self._add_random_lstm()

    def _add_random_lstm(self) -> None:
        if self.is_random:
            self.encoder = rand_lstm(self.encoder, self.settings.hidden_size, self.seed, self.pools_states)

    def _link(self) -> dict[str, object]:
        checksum = self.encoder.checksum if isinstance(self.encoder, RandLstm) else None
        return {"embeddings": self.embeddings.sha256, "seed": self.seed, "random_lstm": checksum}

    def _save_encoder(self, folder: Path) -> None:
        write_json(folder / "encoder.json", self._link())
        if self.whitening:
            arrays = {"mean": self.whitening.mean.copy(), "rotation": self.whitening.rotation.copy()}
            write_bytes(folder / "whitening.safetensors", save(arrays))

    def _load_encoder(self, folder: Path) -> None:
        self._open()
        saved = read_json(folder / "encoder.json")
        self.seed = saved["seed"]
        if getattr(self.settings, "whiten", False):
            self.encoder = saved_whitening(self.encoder, (folder / "whitening.safetensors").read_bytes())
        self._add_random_lstm()
        if self._link() != saved:
            raise InputError(
                f"the embeddings {self.settings.embeddings or self.kind} are not those it was trained with"
            )


class EmbeddedNetworkModel(EmbeddedModel, NetworkModel):
    @abstractmethod
    def _build(self) -> PairNetwork: ...

    def _new_network(self) -> PairNetwork:
        return self._build()

    def _begin(self, pairs: Pairs, context: Context) -> StateExamples:
        self._begin_encoder(pairs, context)
        self.network = self._new_network()
        return self._encode(pairs)

    def _encode(self, pairs: Pairs) -> StateExamples:
        questions, ends = pairs.numbered()
        return StateExamples(self.encoder.states(self._words(questions)), ends, pairs.labels)

    def save(self, folder: Path) -> None:
        self._save_encoder(folder)
        self._save_network(folder)

    def load(self, folder: Path, context: Context) -> None:
        self._load_encoder(folder)
        self.network = self._new_network()
        self._load_network(folder)
