"""Batches of similar length, and tokenising through `datasets` into arrays without padding."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from kit.core.console import progress

Batch = dict[str, torch.Tensor]
_BATCHES_PER_POOL = 50
# With its short last batch, an epoch then has at most eight shapes.
_MOST_WIDTHS = 7


class Examples(Protocol):
    """Encoded rows. `random` is given while training, for draws such as swapping the two questions."""

    @property
    def lengths(self) -> np.ndarray: ...

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch: ...


class LengthBatches:
    """One epoch's batches: shuffled, of similar length within each, with the only short one last."""

    def __init__(self, lengths: np.ndarray, batch_size: int, random: np.random.Generator) -> None:
        self.batch_size, self.drop_last = batch_size, False
        order = random.permutation(len(lengths))
        whole = len(order) - len(order) % batch_size
        pool = np.arange(whole) // (batch_size * _BATCHES_PER_POOL)
        grouped = order[np.lexsort((lengths[order[:whole]], pool))].reshape(-1, batch_size)
        self._batches = random.permutation(grouped).tolist() + ([order[whole:].tolist()] if whole < len(order) else [])

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self._batches)


def few_widths(lengths: np.ndarray) -> tuple[int, ...]:
    """Rising widths to pad batches to: multiples of 8, which suit a GPU's kernels, and the longest row's."""
    widths, rows = np.unique(np.minimum(-(-lengths // 8) * 8, lengths.max()), return_counts=True)
    while len(widths) > _MOST_WIDTHS:
        cheapest = (rows[:-1] * np.diff(widths)).argmin()  # The padding that its rows would get at the next width.
        rows[cheapest + 1] += rows[cheapest]
        widths, rows = np.delete(widths, cheapest), np.delete(rows, cheapest)
    return tuple(widths.tolist())


def sorted_batches(lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Batches for prediction, longest rows first, of about `tokens` padded tokens each."""
    order, batches = np.argsort(-lengths, kind="stable"), []
    while len(order):
        size = max(1, tokens // max(1, int(lengths[order[0]])))
        batches.append(order[:size])
        order = order[size:]
    return batches


def split_batch(batch: Batch, tokens: int) -> list[tuple[float, Batch]]:
    """Even parts of at most about `tokens` real tokens, each with its share of the rows. Every tensor is by row."""
    rows = len(batch["mask"])
    count = min(rows, -(-int(batch["mask"].sum()) // tokens))
    parts = [{name: values[start::count].contiguous() for name, values in batch.items()} for start in range(count)]
    return [(len(part["mask"]) / rows, part) for part in parts]


@dataclass(frozen=True)
class Ragged:
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    def lengths(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.offsets[1:][rows] - self.offsets[:-1][rows]

    def padded(self, rows: np.ndarray, fill: int = 0, widths: Sequence[int] = ()) -> tuple[np.ndarray, np.ndarray]:
        """The rows padded at the end, to the first of any `widths` that holds them, and the mask of real places."""
        lengths = self.lengths(rows)
        longest = lengths.max()
        places = np.arange(next((width for width in widths if width >= longest), longest))
        mask = places < lengths[:, None]
        padded = np.full(mask.shape, fill, dtype=np.int64)
        padded[mask] = self.values[(self.offsets[rows][:, None] + places)[mask]]
        return padded, mask


def tokenise(texts: Mapping[str, list[str]], encode: Callable[..., Mapping[str, Any]]) -> dict[str, Ragged]:
    """`encode` takes one list per column of `texts` and returns lists of integers per row."""
    import datasets
    from datasets.utils import are_progress_bars_disabled

    was_quiet, dataset = are_progress_bars_disabled(), datasets.Dataset.from_dict(dict(texts))

    def counted(*columns: list[str]) -> Mapping[str, Any]:
        bar.update(len(columns[0]))
        return encode(*columns)

    datasets.disable_progress_bars()
    try:
        with progress("tokenising", len(dataset)) as bar:
            # The fingerprint is given because hashing a tokenizer takes longer than using it.
            encoded = dataset.map(
                counted,
                batched=True,
                input_columns=list(texts),
                remove_columns=list(texts),
                new_fingerprint="tokenised",
            )
    finally:
        if not was_quiet:
            datasets.enable_progress_bars()
    arrays = {name: encoded.data.column(name).combine_chunks() for name in encoded.column_names}
    return {name: Ragged(array.values.to_numpy(), array.offsets.to_numpy()) for name, array in arrays.items()}
