"""`pretrain`: embeddings from a corpus and the competition's questions."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kit.core.failures import InputError
from kit.core.results import FileResult
from kit.core.settings import check_seed
from kit.data.reading import locate
from kit.embeddings import store
from kit.embeddings.corpus import corpus_files
from kit.models.registry import EMBEDDING_READERS
from kit.training import distributed
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace, as_name, check_name
from kit.workspace.prepared import Prepared


def pretrain(
    workspace: Workspace,
    kind: str,
    corpus: Sequence[Path],
    name: str | None,
    preset: str,
    values: Mapping[str, object],
    seed: int,
    data: Path | None,
    ensure_prepared: Callable[[Workspace, Path | None], Prepared],
) -> FileResult:
    if distributed.size() > 1:
        raise InputError("pretrain runs in one process; start it without `accelerate launch`")
    check_seed(seed)
    name, files, questions = check_name(kind if name is None else name), corpus_files(corpus), []
    if data or not files or workspace.manifest.exists() or locate.discover(workspace / "data"):
        prepared = ensure_prepared(workspace, data)
        questions = (prepared.train + prepared.test).questions()
    folder = workspace / f"embeddings/{name}"
    with workspace.lock(f"embeddings.{name}"):
        record = store.pretrain(kind, folder, files, questions, preset, values, seed, Runtime())
    row = {"name": name, "kind": kind, "sentences": record.corpus["sentences"], "words": record.corpus["words"]}
    if questions:
        distinct, running = store.open_embeddings(kind, name, folder.parent).coverage(questions, ())
        row |= {"vocabulary covered": distinct, "running words covered": running}
    notes = [f"Wrote {folder}." + (" Models use it by default." if name == kind else ""), _next(workspace, kind, name)]
    return FileResult([row | {"seconds": round(record.seconds)}], notes, path=folder)


def _next(workspace: Workspace, kind: str, name: str) -> str:
    model = EMBEDDING_READERS[kind]
    own = [] if name == kind else ["--set", f"embeddings={name}", "--name", as_name(f"{model}-{name}")]
    return f"Next: {workspace.command('train', '--model', model, *own)}"
