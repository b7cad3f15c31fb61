"""The pretrained encoders that the kit chooses from by itself."""

from dataclasses import dataclass
from typing import Literal

LABSE = "sentence-transformers/LaBSE"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MBERT = "google-bert/bert-base-multilingual-cased"
ENGLISH_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_MPNET = "sentence-transformers/all-mpnet-base-v2"
# `multilingual` stands for every other language.
ENGLISH, ARABIC, MULTILINGUAL = LANGUAGES = ("english", "arabic", "multilingual")
_NOT_ENGLISH = (ARABIC, MULTILINGUAL)
# Two uses are frozen: a reader gives each word's state, and a cross-encoder was trained to judge a like kind of pair.
# The others are fine-tuned, and `own` is the user's choice.
Use = Literal["reader", "cross", "small", "base", "strong", "winner", "large", "own"]
_GPU_USES = ("strong", "winner", "large")


@dataclass(frozen=True)
class Encoder:
    """What must be known of a checkpoint before it is downloaded. `name` goes into the names of members."""

    name: str
    checkpoint: str
    use: Use
    languages: tuple[str, ...]
    layers: int
    width: int
    # Of its weights in 32 bits.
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
    Encoder("small", MINILM, "reader", _NOT_ENGLISH, 12, 384, 480),
    Encoder("labse", LABSE, "reader", _NOT_ENGLISH, 12, 768, 1900),
    Encoder("reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "cross", (ENGLISH,), 6, 384, 90),
    Encoder("nli", "cross-encoder/nli-deberta-v3-xsmall", "cross", (ENGLISH,), 12, 384, 280),
    Encoder("qnli", "cross-encoder/qnli-distilroberta-base", "cross", (ENGLISH,), 6, 768, 330),
    Encoder("reranker", "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", "cross", _NOT_ENGLISH, 12, 384, 480),
    Encoder("nli", "MoritzLaurer/multilingual-MiniLMv2-L6-mnli-xnli", "cross", _NOT_ENGLISH, 6, 384, 430),
    Encoder("small", ENGLISH_MINILM, "small", (ENGLISH,), 6, 384, 90),
    Encoder("small", MINILM, "small", _NOT_ENGLISH, 12, 384, 480),
    Encoder("mpnet", ENGLISH_MPNET, "base", (ENGLISH,), 12, 768, 440),
    Encoder("mbert", MBERT, "base", _NOT_ENGLISH, 12, 768, 720),
    Encoder("deberta-base", "microsoft/deberta-v3-base", "strong", (ENGLISH,), 12, 768, 740),
    Encoder("arabert", "aubmindlab/bert-base-arabertv02", "strong", (ARABIC,), 12, 768, 540),
    Encoder("xlmr-base", "FacebookAI/xlm-roberta-base", "strong", (MULTILINGUAL,), 12, 768, 1120),
    Encoder("mbert", MBERT, "winner", (ARABIC,), 12, 768, 720),
    Encoder("deberta-large", "microsoft/deberta-v3-large", "large", (ENGLISH,), 24, 1024, 1740),
    Encoder("xlmr-large", "FacebookAI/xlm-roberta-large", "large", _NOT_ENGLISH, 24, 1024, 2240),
)
# Every language in Latin letters has its own words of one or two letters, and even short phrases hold them.
_SHORT_ENGLISH_WORDS = "a i am an as at be by do go he if in is it me my no of on or so to up us we"
# They make up 2% of the words of patent phrases, and 15% or more of sentences.
_LEAST_ENGLISH_WORDS = 0.01
# A quarter of NSURL's words start with the article, and 1% of those of Persian, which has the same letters.
_ARABIC_ARTICLE, _LEAST_ARTICLES = "ال", 0.05
_SAMPLED_TEXTS = 2000


def language_of(texts: list[str]) -> str:
    """An encoder for one language is of no use for any other, so it takes evidence."""
    words = " ".join(texts[:: max(1, len(texts) // _SAMPLED_TEXTS)]).lower().split()
    letters = [letter.isascii() for letter in "".join(words) if letter.isalpha()]
    # Those without a vowel are mostly abbreviations, as in product names.
    short = [word for word in words if len(word) <= 2 and word.isalpha() and not set(word).isdisjoint("aeiouy")]
    english = sum(map(set(_SHORT_ENGLISH_WORDS.split()).__contains__, short))
    if sum(letters) >= 0.99 * len(letters) and english > max(0.6 * len(short), _LEAST_ENGLISH_WORDS * len(words)):
        return ENGLISH
    articles = sum(word.startswith(_ARABIC_ARTICLE) for word in words)
    return ARABIC if articles > _LEAST_ARTICLES * len(words) else MULTILINGUAL


def encoders_for(language: str, *, gpu: bool = False) -> list[Encoder]:
    """The first is the smallest reader."""
    return [one for one in ENCODERS if language in one.languages and (gpu or one.use not in _GPU_USES)]
