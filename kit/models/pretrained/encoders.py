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
    """Those to read with frozen, from the smallest up, and a large one to fine-tune."""

    frozen: tuple[Encoder, ...]
    tunable: Encoder

    @property
    def small(self) -> Encoder:
        return self.frozen[0]

    @property
    def checkpoints(self) -> list[str]:
        return [encoder.checkpoint for encoder in (*self.frozen, self.tunable)]


_MPNET = Encoder("mpnet", ENGLISH_MPNET, 12, 768, 440)
# The multilingual MiniLM was trained on paraphrases, and so adds to the English ones, which were trained for search.
ENGLISH = Encoders(
    (Encoder("small", ENGLISH_MINILM, 6, 384, 90), Encoder("multi", MINILM, 12, 384, 480), _MPNET), _MPNET
)
MULTILINGUAL = Encoders(
    (Encoder("small", MINILM, 12, 384, 480), Encoder("labse", LABSE, 12, 768, 1900)),
    Encoder("mbert", MBERT, 12, 768, 720),
)
# Every language in Latin letters has its own words of one or two letters, and even short phrases hold them.
_SHORT_ENGLISH_WORDS = "a i am an as at be by do go he if in is it me my no of on or so to up us we"
_SAMPLED_TEXTS = 2000


def encoders_for(texts: list[str]) -> Encoders:
    """The English encoders are better on English, and of no use for any other language."""
    text, english = " ".join(texts[:: max(1, len(texts) // _SAMPLED_TEXTS)]).lower(), _SHORT_ENGLISH_WORDS.split()
    letters = [letter.isascii() for letter in text if letter.isalpha()]
    short = [word in english for word in text.split() if len(word) <= 2 and word.isalpha()]
    return ENGLISH if sum(letters) >= 0.99 * len(letters) and sum(short) >= 0.6 * len(short) else MULTILINGUAL
