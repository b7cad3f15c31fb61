"""A corpus as a stream of sentences. Nothing here keeps more than one line and the word counts."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit.core.failures import InputError
from kit.data.tables.unpack import unpacked
from kit.data.text.steps import TextSteps

MOST_DISTINCT_WORDS = 2_000_000
_LONGEST_SENTENCE = 40
_LONGEST_LINE = 1 << 20
_SENTENCE_END = re.compile(r"(?<=[!?.؟])\s")
_NOT_TEXT = (".md", ".json", ".safetensors", ".npy")


def corpus_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"--corpus {path}: no such file or folder")
        inside = (file for file in sorted(path.rglob("*")) if file.is_file() and file.suffix not in _NOT_TEXT)
        visible = [file for file in inside if not any(part.startswith(".") for part in file.relative_to(path).parts)]
        if path.is_dir() and not visible:
            raise InputError(f"--corpus {path} holds no text files")
        files += visible if path.is_dir() else [path]
    return files


def _lines(path: Path) -> Iterator[str]:
    number = 0
    try:
        with unpacked(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
            while line := file.readline(_LONGEST_LINE):
                number += 1
                yield line
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"{path} after line {number}: not plain or compressed UTF-8 text ({error})") from None


@dataclass(frozen=True)
class Corpus:
    """The files' sentences, then the questions. It can be iterated any number of times."""

    files: Sequence[Path]
    questions: Sequence[str]
    text: TextSteps

    def __iter__(self) -> Iterator[list[str]]:
        for path in self.files:
            for line in _lines(path):
                # The split comes first, because the text steps may delete full stops.
                for sentence in _SENTENCE_END.split(line):
                    yield from self._pieces(sentence)
        for question in self.questions:
            yield from self._pieces(question)

    def _pieces(self, sentence: str) -> Iterator[list[str]]:
        words = self.text(sentence).split()
        return (words[start : start + _LONGEST_SENTENCE] for start in range(0, len(words), _LONGEST_SENTENCE))


@dataclass(frozen=True)
class Sentences:
    """A prepared corpus on disk, one sentence a line, so that no epoch prepares the text again."""

    path: Path
    counts: Counter[str]
    sentences: int
    words: int
    question_words: frozenset[str]

    def __iter__(self) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8") as file:
            yield from map(str.split, file)

    def vocabulary(self, min_count: int, most: int) -> list[str]:
        """Words by falling count. The questions' own words are kept however rare they are."""
        ranked = (
            word for word, count in self.counts.most_common() if count >= min_count or word in self.question_words
        )
        return [word for rank, word in enumerate(ranked) if rank < most or word in self.question_words]


def spool(corpus: Corpus, path: Path) -> Sentences:
    counts: Counter[str] = Counter()
    sentences = words = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for sentence in corpus:
            file.write(" ".join(sentence) + "\n")
            counts.update(sentence)
            sentences, words = sentences + 1, words + len(sentence)
            if len(counts) > MOST_DISTINCT_WORDS:
                counts = Counter(dict(counts.most_common(MOST_DISTINCT_WORDS // 2)))
    if len(counts) < 2:
        raise InputError("the corpus has fewer than two distinct words")
    question_words = frozenset(word for sentence in Corpus((), corpus.questions, corpus.text) for word in sentence)
    return Sentences(path, counts, sentences, words, question_words)
