"""The pretrained encoders that the kit chooses from by itself."""

from dataclasses import dataclass

LABSE = "sentence-transformers/LaBSE"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MBERT = "google-bert/bert-base-multilingual-cased"
ENGLISH_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_MPNET = "sentence-transformers/all-mpnet-base-v2"


@dataclass(frozen=True)
class Encoder:
    """What must be known of a checkpoint before it is downloaded. `name` goes into the names of members."""

    name: str
    checkpoint: str
    layers: int
    width: int
    megabytes: int

    @property
    def work(self) -> int:
        """Proportional to the arithmetic of reading a text."""
        return self.layers * self.width**2


@dataclass(frozen=True)
class Encoders:
    """A small one for any use, a large one to read with frozen, and a large one to fine-tune."""

    small: Encoder
    large: Encoder
    tunable: Encoder

    @property
    def checkpoints(self) -> list[str]:
        return [encoder.checkpoint for encoder in (self.small, self.large, self.tunable)]


_MPNET = Encoder("mpnet", ENGLISH_MPNET, 12, 768, 440)
ENGLISH = Encoders(Encoder("small", ENGLISH_MINILM, 6, 384, 90), _MPNET, _MPNET)
MULTILINGUAL = Encoders(
    Encoder("small", MINILM, 12, 384, 480),
    Encoder("labse", LABSE, 12, 768, 1900),
    Encoder("mbert", MBERT, 12, 768, 720),
)
