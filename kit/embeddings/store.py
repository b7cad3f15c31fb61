"""Embeddings by name or path: making the folders under embeddings/, and opening whatever a setting names."""

import importlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from kit.core.console import log
from kit.core.failures import InputError, KitError, TimeLimitReached, unknown
from kit.core.files import hash_files, hash_values, move_into_place, remove, write_json
from kit.core.settings import build_settings
from kit.data.text.steps import CHAINS, TextSteps, expand_steps, keeps_meaning, steps_for
from kit.embeddings import elmo, sent2vec, vector_files, word_vectors
from kit.embeddings.corpus import Corpus, spool
from kit.embeddings.resuming import checkpoint_in, unfinished
from kit.training import distributed
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace, as_name, check_name, is_name
from kit.workspace.records import Record, load_record

# kind: (the module that pretrains it, its settings class)
KINDS = {
    "word2vec": ("word_vectors", "Word2vecSettings"),
    "sent2vec": ("sent2vec", "Sent2vecSettings"),
    "elmo": ("elmo_pretraining", "ElmoSettings"),
}
RECORD = "embedding.json"
_LEAST_COVERAGE = 0.1


@dataclass(frozen=True, kw_only=True)
class EmbeddingRecord(Record):
    kind: str
    settings: dict[str, Any]
    steps: list[str]
    seed: int = 0
    corpus: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0
    sha256: str

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        return raw | {"steps": raw.get("steps") or list(expand_steps(raw["settings"]["preprocess"]))}


def pretrain(
    kind: str,
    folder: Path,
    files: Sequence[Path],
    questions: Sequence[str],
    preset: str,
    values: Mapping[str, object],
    seed: int,
    runtime: Runtime,
) -> EmbeddingRecord:
    """Train on the files and the questions, and write `folder`, which is never changed afterwards.

    The same call goes on from its last checkpoint, and ends with the weights of an unbroken one.
    """
    if kind not in KINDS:
        raise unknown("kind of embedding", kind, KINDS)
    module = importlib.import_module(f"kit.embeddings.{KINDS[kind][0]}")
    presets = {"default": {} if files else module.SMALL, "paper": module.PAPER}
    if preset not in presets:
        raise unknown("preset", preset, presets)
    settings: Any = build_settings(getattr(module, KINDS[kind][1]), presets[preset] | dict(values))
    steps = steps_for(settings.preprocess, questions)
    corpus, started = Corpus(files, questions, TextSteps(steps)), time.monotonic()
    with unfinished(folder) as work:
        if folder.exists():
            raise InputError(f"{folder} exists, and embeddings never change once written; choose another --name")
        sentences, draft = spool(corpus, work / "sentences"), work / "result"
        fingerprint = hash_values([kind, asdict(settings), seed, hash_files(sentences.path), list(questions)])
        checkpoint = checkpoint_in(work, fingerprint)
        draft.mkdir()
        try:
            module.pretrain(
                sentences, settings, seed, replace(runtime, title=folder.name, checkpoint=checkpoint), draft
            )
        except KitError as error:
            if not isinstance(error, TimeLimitReached | InputError):
                remove(checkpoint)  # It diverged or does not fit in memory, and would again.
            raise
        record = EmbeddingRecord(
            kind=kind,
            settings=asdict(settings),
            steps=list(steps),
            seed=seed,
            corpus={"files": [file.name for file in files], "sentences": sentences.sentences, "words": sentences.words},
            seconds=round(time.monotonic() - started, 1),
            sha256=hash_files(draft / "weights.safetensors"),
        )
        write_json(draft / RECORD, record.to_json())
        move_into_place(draft, folder)
    return record


@dataclass(frozen=True)
class Embeddings:
    """`steps` are the text steps that they were trained with."""

    model: Any
    steps: tuple[str, ...]
    sha256: str

    def reader(self, applied: Sequence[str]) -> TextSteps:
        """Their own steps, less those that the text has had already: AraVec's must not be applied twice."""
        # The `tokens` chain would drop the signs that the text has kept. Its other words are those of `words`.
        steps = CHAINS["words"] if self.steps == CHAINS["tokens"] and "signs" in applied else self.steps
        return TextSteps(tuple(step for step in steps if step not in applied))

    def coverage(self, questions: Sequence[str], applied: Sequence[str]) -> tuple[float, float]:
        """The share of distinct words, and of running words, that have a vector."""
        read = self.reader(applied)
        words = [word for question in questions for word in read(question).split() if any(map(str.isalnum, word))]
        covered = set(filter(self.model.covers, set(words)))
        return len(covered) / max(1, len(set(words))), sum(word in covered for word in words) / max(1, len(words))


def find(kind: str, setting: str, questions: Sequence[str], applied: Sequence[str], runtime: Runtime) -> Embeddings:
    """Open the embeddings before training. With none named and none there, pretrain small ones on the questions."""
    folder = runtime.workspace / "embeddings" / kind
    if not setting and not folder.exists():
        if kind == "elmo" and distributed.size() > 1:
            raise InputError(
                "there is no ELMo yet; run `python -m kit.pretrain elmo` once, without `accelerate launch`"
            )
        with runtime.workspace.lock(f"embeddings.{kind}"):
            if not folder.exists():
                log.info(f"no {kind} embeddings found: pretraining small ones on the competition's questions, once")
                pretrain(kind, folder, (), questions, "default", {}, 0, Runtime(deadline=runtime.deadline))
    embeddings = open_embeddings(kind, setting, folder.parent)
    distinct, running = embeddings.coverage(questions, applied)
    described = (
        f"the embeddings {setting or kind} cover {distinct:.1%} of the vocabulary ({running:.1%} of running words)"
    )
    if running < _LEAST_COVERAGE:
        raise InputError(f"{described}: almost none. Use ones for this language, or `python -m kit.pretrain {kind}`")
    log.info(described)
    return embeddings


def open_embeddings(kind: str, setting: str, embeddings_folder: Path) -> Embeddings:
    """`setting` is a name under embeddings/ (empty for the kind's own), or a path."""
    allow_pickle = setting.startswith(vector_files.PICKLE_PREFIX)
    name = setting.removeprefix(vector_files.PICKLE_PREFIX) or kind
    path = Path(name).expanduser()
    if is_name(name) and (not setting or (embeddings_folder / name).exists() or not path.exists()):
        path = embeddings_folder / check_name(name)
    if not path.exists():
        command = Workspace(embeddings_folder.parent).command("pretrain", kind, "--name", as_name(path.name))
        raise InputError(f"the embeddings {path} do not exist; give a path, or make them: `{command}`")
    return _opened(kind, path.resolve(), allow_pickle, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)  # Every fold then shares one model, and with it ELMo's cached questions.
def _opened(kind: str, path: Path, allow_pickle: bool, _modified: int) -> Embeddings:
    if (path / RECORD).exists():
        repair = f"Move {path} away and run `python -m kit.pretrain {kind}` again"
        record = load_record(path / RECORD, EmbeddingRecord, repair)
        if record.kind != kind:
            raise InputError(f"{path} holds {record.kind} embeddings, but this model reads {kind}")
        weights = path / "weights.safetensors"
        if not weights.exists() or hash_files(weights) != record.sha256:
            raise InputError(f"{weights} is missing or damaged. {repair}")
        model: Any = {"word2vec": word_vectors.load, "sent2vec": sent2vec.load, "elmo": elmo.load}[kind](path)
        if kind == "word2vec" and keeps_meaning(record.settings["preprocess"]):
            model = replace(model, respells=False)
        return Embeddings(model, tuple(record.steps), record.sha256)
    if kind == "elmo":
        weights = elmo.published_weights(path)
        return Embeddings(elmo.load_published(weights), (), hash_files(weights))
    if kind == "sent2vec" or path.is_dir():
        raise InputError(
            f"{path} is not a folder that `python -m kit.pretrain {kind}` wrote, nor a file of word vectors"
        )
    model = vector_files.read_vectors(path, allow_pickle=allow_pickle)
    return Embeddings(model, (), hash_files(path, *sorted(path.parent.glob(f"{path.name}.*.npy"))))
