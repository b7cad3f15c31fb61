"""A frozen ELMo: loading its weights, and its layers for each question, computed once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from safetensors.torch import load_file

from kit.core.failures import InputError
from kit.core.files import read_json
from kit.core.memo import Memo
from kit.embeddings.bilm import BiLm, sentence_batch
from kit.training.batching import sorted_batches
from kit.training.devices import inferring, process_state


class Elmo:
    def __init__(self, network: BiLm) -> None:
        self.network = network.eval()
        self.layers, self.size = network.depth + 1, 2 * network.size
        self.memo = Memo[tuple[str, ...], np.ndarray]()

    def covers(self, word: str) -> bool:
        return True

    def states(self, questions: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each question, an array of (words, layers, size). Every question starts from a zero state."""
        return self.memo.get_many(map(tuple, questions), self._read)

    def _read(self, new: list[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
        device = process_state().device
        self.network.to(device)
        for rows in sorted_batches(np.array([len(words) for words in new]), 2048):
            sentences = [new[row] for row in rows]
            batch = send_to_device(sentence_batch(sentences, self.network.token_length)[1], device)
            with inferring(device):
                layers = torch.stack(self.network(batch)[0], 2).cpu().numpy()
            for words, states in zip(sentences, layers, strict=True):
                yield words, states[1 : len(words) + 1].copy()


def _unseeded_network(folder: Path) -> BiLm:
    # Loading is cached, so it must not draw from the generator that the first run of a process goes on to use.
    with torch.random.fork_rng(devices=[]):
        return BiLm(read_json(folder / "options.json"))


def load(folder: Path) -> Elmo:
    network = _unseeded_network(folder)
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return Elmo(network)


def published_weights(path: Path) -> Path:
    """The HDF5 file of a bilm-tf model, given that file or the folder that holds it and options.json."""
    import h5py

    files = sorted(file for file in path.iterdir() if h5py.is_hdf5(file)) if path.is_dir() else [path]
    found = []
    for file in filter(h5py.is_hdf5, files):
        with h5py.File(file) as content:
            found += [file] if "char_embed" in content else []
    if len(found) != 1 or not found[0].with_name("options.json").exists():
        raise InputError(f"{path} is not a bilm-tf ELMo: it needs options.json beside one HDF5 file of weights")
    return found[0]


def load_published(weights: Path) -> Elmo:
    import h5py

    try:
        network = _unseeded_network(weights.parent)
        with h5py.File(weights) as file:
            network.load_state_dict({name: torch.tensor(array) for name, array in _renamed(network, file).items()})
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{weights} does not fit its options.json ({error})") from None
    return Elmo(network)


def _renamed(network: BiLm, file: Any) -> dict[str, np.ndarray]:
    """bilm-tf stores matrices as inputs by outputs, and leaves out the padding character."""
    arrays = {"characters.embedding.weight": np.pad(file["char_embed"][:], ((1, 0), (0, 0)))}

    def add(name: str, weights: np.ndarray, bias: Any) -> None:
        arrays.update({f"{name}.weight": weights.T, f"{name}.bias": bias[:]})

    for index in range(len(network.characters.filters)):
        add(f"characters.filters.{index}", file[f"CNN/W_cnn_{index}"][0], file[f"CNN/b_cnn_{index}"])
    for index in range(len(network.characters.carries)):
        highway = file[f"CNN_high_{index}"]
        add(f"characters.carries.{index}", highway["W_carry"][:], highway["b_carry"])
        add(f"characters.transforms.{index}", highway["W_transform"][:], highway["b_transform"])
    add("characters.projection", file["CNN_proj/W_proj"][:], file["CNN_proj/b_proj"])
    for index in range(len(network.cells)):
        direction, depth = divmod(index, network.depth)
        cell = file[f"RNN_{direction}/RNN/MultiRNNCell/Cell{depth}/LSTMCell"]
        add(f"cells.{index}.from_input", cell["W_0"][: network.size], cell["B"])
        arrays[f"cells.{index}.from_output.weight"] = cell["W_0"][network.size :].T
        arrays[f"cells.{index}.projection.weight"] = cell["W_P_0"][:].T
    return arrays
