"""The pretrained encoders that the kit chooses from by itself."""

from dataclasses import dataclass
from typing import Literal

LABSE = "sentence-transformers/LaBSE"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MBERT = "google-bert/bert-base-multilingual-cased"
ENGLISH_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_MPNET = "sentence-transformers/all-mpnet-base-v2"
ENGLISH, MULTILINGUAL = "english", "multilingual"
# A reader is frozen, and gives each word's state. The others are fine-tuned, with the settings for their size.
Use = Literal["reader", "small", "base"]


@dataclass(frozen=True)
class Encoder:
    """What must be known of a checkpoint before it is downloaded. `name` goes into the names of members."""

    name: str
    checkpoint: str
    use: Use
    languages: tuple[str, ...]
    layers: int
    width: int
    megabytes: int

    @property
    def work(self) -> int:
        """Proportional to the arithmetic of reading a text."""
        return self.layers * self.width**2


# Readers stand from the smallest up.
ENCODERS = (
    Encoder("small", ENGLISH_MINILM, "reader", (ENGLISH,), 6, 384, 90),
    # It was trained on paraphrases, and so adds to the English ones, which were trained for search.
    Encoder("multi", MINILM, "reader", (ENGLISH,), 12, 384, 480),
    Encoder("mpnet", ENGLISH_MPNET, "reader", (ENGLISH,), 12, 768, 440),
    Encoder("small", MINILM, "reader", (MULTILINGUAL,), 12, 384, 480),
    Encoder("labse", LABSE, "reader", (MULTILINGUAL,), 12, 768, 1900),
    Encoder("small", ENGLISH_MINILM, "small", (ENGLISH,), 6, 384, 90),
    Encoder("small", MINILM, "small", (MULTILINGUAL,), 12, 384, 480),
    Encoder("mpnet", ENGLISH_MPNET, "base", (ENGLISH,), 12, 768, 440),
    Encoder("mbert", MBERT, "base", (MULTILINGUAL,), 12, 768, 720),
)
# Every language in Latin letters has its own words of one or two letters, and even short phrases hold them.
_SHORT_ENGLISH_WORDS = "a i am an as at be by do go he if in is it me my no of on or so to up us we"
_SAMPLED_TEXTS = 2000


def language_of(texts: list[str]) -> str:
    """The English encoders are better on English, and of no use for any other language."""
    text, english = " ".join(texts[:: max(1, len(texts) // _SAMPLED_TEXTS)]).lower(), _SHORT_ENGLISH_WORDS.split()
    letters = [letter.isascii() for letter in text if letter.isalpha()]
    short = [word in english for word in text.split() if len(word) <= 2 and word.isalpha()]
    return ENGLISH if sum(letters) >= 0.99 * len(letters) and sum(short) >= 0.6 * len(short) else MULTILINGUAL


def encoders_for(language: str) -> list[Encoder]:
    """The first is the smallest reader."""
    return [encoder for encoder in ENCODERS if language in encoder.languages]
