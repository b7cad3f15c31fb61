"""A saved run's link to the pretrained encoder that it does not hold. The link goes by content, not by place."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kit.core.failures import InputError
from kit.core.files import read_json, write_json
from kit.data.reading.locate import kaggle_input
from kit.models.pretrained.checkpoint_folders import (
    cached_checkpoints,
    checkpoints_under,
    hash_weights,
    locate_checkpoint,
    weight_files,
)
from kit.models.pretrained.loading import load_tokenizer

_FILE = "encoder.json"
_PROBES, _PROBE_LETTERS = 16, 100


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in weight_files(folder))


def _pieces(folder: Path, texts: Sequence[str]) -> dict[str, list[int]]:
    return {text: load_tokenizer(folder)(text)["input_ids"] for text in texts}


@dataclass(frozen=True)
class EncoderLink:
    checkpoint: str  # the hash of the weights
    # The weights' bytes, which rule out most folders without reading them. Older records lack this and `pieces`.
    size: int | None = None
    # How the tokenizer cuts a few questions. Its files differ between copies that behave alike.
    pieces: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def to(cls, folder: Path, questions: Sequence[str]) -> "EncoderLink":
        probes = [question[:_PROBE_LETTERS] for question in questions[:: 1 + len(questions) // _PROBES]]
        return cls(hash_weights(folder), _size(folder), _pieces(folder, probes))

    @classmethod
    def load(cls, weights: Path, prefix: str = "") -> "EncoderLink":
        record = read_json(weights / (prefix + _FILE))
        return cls(record["checkpoint"], record.get("size"), record.get("pieces", {}))

    def save(self, weights: Path, prefix: str = "") -> None:
        write_json(weights / (prefix + _FILE), asdict(self))

    def _has_weights(self, folder: Path) -> bool:
        return self.size in (None, _size(folder)) and hash_weights(folder) == self.checkpoint

    def find(self, name: str, given: Sequence[Path] = ()) -> Path:
        """The encoder's folder. `name` is what the run called it, and `given` are folders that may hold it."""
        for folder in given:
            if not folder.is_dir():
                raise InputError(f"--checkpoint {folder} is not a folder")
        problem = ""
        for folder in _candidates(name, given):
            if not self._has_weights(folder):
                continue
            with suppress(InputError):
                if _pieces(folder, list(self.pieces)) == self.pieces:
                    return folder
            problem = f" {folder} has its weights, but not its tokenizer."
        raise InputError(
            f"the checkpoint {name} is gone, or is not the one it was trained with, and neither the hub's cache nor "
            f"the attached inputs hold a copy.{problem} Give a folder that does with --checkpoint DIR"
        )


def _candidates(name: str, given: Sequence[Path]) -> Iterator[Path]:
    """Cheapest first. The hub is asked only when nothing on this machine fits."""
    for root in given:
        yield from checkpoints_under(root)
    with suppress(InputError):
        yield locate_checkpoint(name, download=False)
    yield from checkpoints_under(kaggle_input())
    yield from cached_checkpoints()
    with suppress(InputError):
        yield locate_checkpoint(name)
