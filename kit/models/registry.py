"""The only list of models. It holds import paths, so that listing them loads no torch."""

import importlib
import importlib.util
import inspect
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kit.core.failures import InputError, unknown
from kit.core.files import hash_files, hash_values
from kit.models.base.contract import Model, Settings
from kit.models.base.fingerprint import fingerprint
from kit.models.base.managed import ManagedModel, UsersModel
from kit.training.runtime import Runtime
from kit.workspace.recipes import CLASS_PREFIX

ModelChoice = str | os.PathLike[str] | type[Model]
_FILE_MODULE = "kit_user_model_"


class Registered(NamedTuple):
    """What is known of a model without importing it. `place` is its module and class under kit/models/."""

    place: str
    description: str
    # Whether it has an `alignment` of two questions' words, for the report.
    aligns_words: bool = False


# It takes seconds and needs no torch, so it is where a user starts, and `auto` too.
BASELINE = "lexical"
# For each kind of embedding, the model to try first with it.
EMBEDDING_READERS = {"word2vec": "w2v_dpad", "sent2vec": "sent2vec_dpad", "elmo": "elmo_dpad"}
MODELS = {
    "lexical": Registered("lexical:Lexical", "logistic regression on the words that differ; seconds"),
    "align": Registered("align.model:Align", "word alignments of a frozen encoder, under a kernel and trees"),
    "esim": Registered("esim:Esim", "subword BiLSTM with soft alignment; needs no download"),
    "bert_esim": Registered("bert_esim.model:BertEsim", "ESIM over a frozen encoder's word states"),
    "frozen": Registered("frozen:Frozen", "a pretrained sentence encoder, not fine-tuned, under a linear model"),
    "frozen_cross": Registered("frozen_cross:FrozenCross", "a reranker or NLI model, frozen, under a linear model"),
    "minilm": Registered("transformer:MiniLm", "multilingual MiniLM, fine-tuned as a cross-encoder"),
    "transformer": Registered("transformer:Transformer", "any hub or local checkpoint: --set checkpoint=NAME"),
    "cnn": Registered("inception:Cnn", "Inception team: siamese convolutions"),
    "bigru": Registered("inception:BiGru", "Inception team: bidirectional GRU"),
    "attention": Registered("inception:Attention", "Inception team: multi-head attention"),
    "mbert": Registered("transformer:MBert", "Inception team: multilingual BERT, the winning model"),
    "elmo_onlstm": Registered("tha3aroon:ElmoOnLstm", "runner-up: ELMo, ordered-neurons LSTM, attention pooling"),
    "sif_dpad": Registered("mawdoo3:SifDpad", "Mawdoo3: weighted word vectors, DPAD"),
    "sent2vec_dpad": Registered("mawdoo3:Sent2vecDpad", "Mawdoo3: Sent2vec, DPAD"),
    "w2v_dpad": Registered("mawdoo3:W2vDpad", "Mawdoo3: word vectors, LSTM, DPAD"),
    "w2v_rand_dpad": Registered("mawdoo3:W2vRandDpad", "Mawdoo3: word vectors, RandLSTM, DPAD"),
    "w2v_focus": Registered("mawdoo3:W2vFocus", "Mawdoo3: word vectors, LSTM, focus layer", aligns_words=True),
    "w2v_rand_focus": Registered(
        "mawdoo3:W2vRandFocus", "Mawdoo3: word vectors, RandLSTM, focus layer", aligns_words=True
    ),
    "elmo_dpad": Registered("mawdoo3:ElmoDpad", "Mawdoo3: ELMo, LSTM, DPAD"),
    "elmo_rand_dpad": Registered("mawdoo3:ElmoRandDpad", "Mawdoo3: ELMo, RandLSTM, DPAD"),
    "elmo_focus": Registered(
        "mawdoo3:ElmoFocus", "Mawdoo3: ELMo, LSTM, focus layer; their best on dialects", aligns_words=True
    ),
    "elmo_rand_focus": Registered("mawdoo3:ElmoRandFocus", "Mawdoo3: ELMo, RandLSTM, focus layer", aligns_words=True),
}


@dataclass(frozen=True)
class ModelEntry:
    """`recorded` is what recipes call the model, and `argument` what commands do.

    A user's own model also has the hash of its file, or of the class if that has no file.
    """

    kind: type[Model]
    recorded: str
    argument: str
    file_hash: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads a user's file anew, since it is no module that it could import."""
        if self.kind.__module__.startswith(_FILE_MODULE):
            return find_model, (self.argument,)
        return ModelEntry, (self.kind, self.recorded, self.argument, self.file_hash)

    @property
    def managed(self) -> type[ManagedModel]:
        """The class that has the hooks of `ManagedModel` for this model."""
        return self.kind if issubclass(self.kind, ManagedModel) else UsersModel

    def new_model(self, settings: Any, runtime: Runtime) -> ManagedModel:
        if issubclass(self.kind, ManagedModel):
            return self.kind(settings, runtime)
        return UsersModel(self.kind, settings, runtime)


def find_model(model: ModelChoice) -> ModelEntry:
    """A registered name, `path/to/file.py:Class`, or a class. Never call it with a file that a stored record names."""
    if isinstance(model, type):
        return _entry_of_class(model)
    if not isinstance(model, str | os.PathLike):
        hint = "; give the class itself, without brackets" if isinstance(model, Model) else ""
        raise InputError(f"the model is a {type(model).__name__}; expected a name or a kit.models.Model subclass{hint}")
    name = os.fspath(model)
    if name in MODELS:
        module, class_name = MODELS[name].place.split(":")
        return ModelEntry(getattr(importlib.import_module(f"kit.models.{module}"), class_name), name, name)
    file, _, class_name = name.rpartition(":")
    if not file.endswith(".py"):
        raise unknown("model", name, [*MODELS, "path/to/file.py:Class"])
    path = Path(os.path.expanduser(file))
    if not path.is_file():
        raise InputError(f"{path}: no such file; --model takes a model's name or path/to/file.py:Class")
    return _entry_in_file(_class_in(path, class_name), path, class_name)


def _entry_in_file(kind: type[Model], path: Path, class_name: str) -> ModelEntry:
    return ModelEntry(kind, f"{path.name}:{class_name}", f"{path}:{class_name}", hash_files(path))


def _entry_of_class(kind: type) -> ModelEntry:
    """A class that was imported is the same model as its name or its file on the command line."""
    for name, registered in MODELS.items():
        if f"{kind.__module__}:{kind.__qualname__}" == f"kit.models.{registered.place}":
            return find_model(name)
    if not issubclass(kind, Model):
        raise InputError(f"the class {kind.__name__} must extend kit.models.Model")
    _check_class(kind, kind.__name__)
    module = sys.modules.get(kind.__module__)
    file = Path(getattr(module, "__file__", None) or "")
    is_imported = kind.__module__ != "__main__" and getattr(module, kind.__name__, None) is kind
    if is_imported and file.suffix == ".py" and file.is_file():
        return _entry_in_file(kind, file, kind.__name__)
    recorded = f"{CLASS_PREFIX}{kind.__name__}"
    return ModelEntry(kind, recorded, recorded, fingerprint(kind))


def _check_class(kind: type[Model], described: str) -> None:
    if inspect.isabstract(kind):
        raise InputError(f"{described} must define {' and '.join(sorted(kind.__abstractmethods__))}")
    declared = kind.settings_type
    # Without the decorator, a subclass's own fields would be passed over in silence.
    if not (inspect.isclass(declared) and issubclass(declared, Settings)) or not {
        *inspect.get_annotations(declared)
    } <= {*declared.__dataclass_fields__}:
        raise InputError(f"the settings_type of {described} must be a dataclass that extends kit.models.Settings")


def _class_in(path: Path, class_name: str) -> type[Model]:
    spec = importlib.util.spec_from_file_location(f"{_FILE_MODULE}{hash_values(str(path.resolve()))[:8]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled by hand, so that no __pycache__ appears beside the user's file.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{path} cannot be imported: {type(error).__name__}: {error}") from None
    models = {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Model) and value is not Model
    }
    if class_name not in models:
        raise unknown(f"kit.models.Model subclass in {path}:", class_name, models)
    _check_class(models[class_name], f"{class_name} in {path}")
    return models[class_name]
