"""What a frozen cross-encoder makes of each pair, and the workspace's cache of it, which all runs share."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from filelock import Timeout
from safetensors.numpy import load, save

from kit.core.console import progress
from kit.core.failures import KitError, TimeLimitReached
from kit.core.files import hash_files, hash_values, write_bytes
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import hash_weights
from kit.training.batching import Ragged
from kit.training.devices import inferring, process_state
from kit.training.runtime import Runtime

# Part of the key: raise it when the same pieces would give other features.
_VERSION = 1
_PIECES_AT_ONCE = {"cpu": 1024, "cuda": 16384}
_BATCHES_IN_A_FILE = 32


@lru_cache(maxsize=2)
def _network(folder: Path, precision: str, _weights_hash: str) -> Any:
    if not loading.has_trained_head(loading.load_config(folder)):  # A new head would only add noise.
        return loading.frozen(loading.load_encoder(folder), precision)
    return loading.frozen(loading.load_pretrained(transformers.AutoModelForSequenceClassification, folder), precision)


@dataclass(frozen=True)
class PairReader:
    """The network is loaded only when a pair has to be read. Without a `runtime`, nothing is kept on disk."""

    folder: Path
    precision: str
    runtime: Runtime | None = None
    _known: dict[bytes, np.ndarray] = field(default_factory=dict)
    _loaded: set[Path] = field(default_factory=set)

    def features(self, ids: Ragged, segments: Ragged) -> np.ndarray:
        """A row for each sequence. Lengths that another process reads are passed over at first, then waited for."""
        lengths, found = ids.lengths(), dict[int, np.ndarray]()
        left = np.unique(lengths).tolist()
        with progress("reading pairs", len(lengths)) as bar:
            for timeout in (0, -1):
                for length in list(left):
                    # Only sequences of one length share a batch: in 16 bits, padding would change how sums round.
                    rows = np.flatnonzero(lengths == length)
                    with suppress(Timeout), self._lock(length, timeout):
                        pieces = np.stack([ids.padded(rows)[0], segments.padded(rows)[0]], 1)
                        found.update(zip(rows.tolist(), self._of_one_length(pieces, bar), strict=True))
                        left.remove(length)
        return np.array([found[row] for row in range(len(lengths))], np.float32)

    def _of_one_length(self, pieces: np.ndarray, bar: Any) -> list[np.ndarray]:
        """`pieces` is (sequences, 2, length): the ids, then the segments."""
        length, keys = pieces.shape[-1], [hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in pieces]
        self._known.update(self._stored(length))
        new = list({key: row for row, key in enumerate(keys) if key not in self._known}.values())
        bar.update(len(keys) - len(new))
        size = max(1, _PIECES_AT_ONCE.get(process_state().device.type, 1024) // length)
        for start in range(0, len(new), size * _BATCHES_IN_A_FILE):
            if self.runtime and self.runtime.deadline is not None and time.monotonic() >= self.runtime.deadline:
                raise TimeLimitReached(f"{self.runtime.title} was stopped by the time limit while reading pairs")
            rows = new[start : start + size * _BATCHES_IN_A_FILE]
            read = np.concatenate([self._read(batch) for batch in np.array_split(pieces[rows], -(-len(rows) // size))])
            self._known.update(zip((keys[row] for row in rows), read, strict=True))
            self._store(length, b"".join(keys[row] for row in rows), read)
            bar.update(len(rows))
        return [self._known[key] for key in keys]

    def _read(self, pieces: np.ndarray) -> np.ndarray:
        """The logits, the head's token in the last two layers, and the mean of all tokens two thirds of the way up."""
        network, device = _network(self.folder, self.precision, hash_weights(self.folder)), process_state().device
        ids, segments = torch.from_numpy(pieces).to(device).unbind(1)
        inputs = {"token_type_ids": segments} if loading.has_segments(network.config) else {}
        with inferring(device, self.precision):
            output = network(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True, **inputs)
        layers = output.get("hidden_states") or output.decoder_hidden_states
        token = -1 if loading.load_tokenizer(self.folder).cls_token is None else 0  # A decoder's last has seen all.
        parts = [layers[-1][:, token], layers[-2][:, token], layers[round((len(layers) - 1) * 2 / 3)].float().mean(1)]
        logits = [output.logits] if "logits" in output else []
        read = torch.cat([part.float() for part in logits + parts], 1).cpu().numpy()
        # 16 bits halve the cache, and lose nothing that 16-bit arithmetic has left.
        read = read if self.precision == "fp32" else read.astype(np.float16)
        if not np.isfinite(read).all():
            raise KitError(f"the checkpoint in {self.folder} overflows in {self.precision}; use --precision fp32")
        return read

    @cached_property
    def _key(self) -> str:
        checkpoint = [hash_weights(self.folder), hash_files(self.folder / "config.json")]
        return hash_values([_VERSION, checkpoint, self.precision])[:16]

    def _lock(self, length: int, timeout: float) -> Any:
        if not self.runtime:
            return nullcontext()
        return self.runtime.workspace.lock(f"pairs.{self._key}.{length}").acquire(timeout)

    def _file(self, length: int, content: bytes) -> Path:
        """It is named after its content, so a damaged one shows."""
        return self._cache / f"{length}-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"

    @property
    def _cache(self) -> Path:
        assert self.runtime
        return self.runtime.workspace / "cache" / "pairs" / self._key

    def _stored(self, length: int) -> Iterator[tuple[bytes, np.ndarray]]:
        for file in set(self._cache.glob(f"{length}-*")) - self._loaded if self.runtime else ():
            self._loaded.add(file)
            if file == self._file(length, content := file.read_bytes()):
                arrays = load(content)
                yield from zip(map(bytes, arrays["keys"]), arrays["features"], strict=True)

    def _store(self, length: int, keys: bytes, features: np.ndarray) -> None:
        if self.runtime:
            content = save({"keys": np.frombuffer(keys, np.uint8).reshape(len(features), -1), "features": features})
            write_bytes(self._file(length, content), content)
            self._loaded.add(self._file(length, content))
