"""Loading a transformer checkpoint, and checking it before any training."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from kit.core.console import some
from kit.core.failures import InputError
from kit.models.blocks.near_positions import skip_far_positions
from kit.models.pretrained.checkpoint_folders import checkpoint_files, hash_weights, locate_checkpoint
from kit.models.pretrained.pair_templates import lacks_separator, mend_pair_template
from kit.training.batching import tokenise
from kit.training.devices import process_state

_MOST_UNKNOWN = 0.5
# These number their positions from 2.
_LATE_POSITIONS = ("roberta", "camembert", "mpnet", "longformer")


def import_transformers() -> None:
    """The library imports its classes when they are first used, which takes seconds."""
    _ = transformers.AutoTokenizer, transformers.BertModel


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' reports about the new classifier head, which is expected."""
    level, bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
        if bars:
            transformers.logging.enable_progress_bar()


def load_tokenizer(folder: Path) -> Any:
    return _tokenizer(folder.resolve(), tuple(file.stat().st_mtime_ns for file in checkpoint_files(folder)))


@cache
def _tokenizer(folder: Path, _modified: tuple[int, ...]) -> Any:
    model_type = load_config(folder).model_type
    try:
        with quietly():
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        mend_pair_template(tokenizer, folder, model_type)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
    except Exception as error:
        raise InputError(f"the tokenizer in {folder} cannot be loaded ({error}); save it beside the model") from None
    return tokenizer


def load_config(folder: Path, layers: int = 0) -> Any:
    """With `layers`, it describes the model's lowest ones only."""
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"{folder / 'config.json'} cannot be loaded ({error})") from None
    if layers:
        _keep_lowest(config.get_text_config(), layers, folder)
    return config


def most_pieces(config: Any) -> int:
    """The longest sequence that the model can read. DeBERTa-v3 has no table of positions, and so no limit."""
    text = config.get_text_config()
    if not getattr(text, "position_biased_input", True):
        return sys.maxsize
    unused = 2 * any(family in text.model_type for family in _LATE_POSITIONS)
    return getattr(text, "max_position_embeddings", sys.maxsize) - unused


def has_segments(config: Any) -> bool:
    return getattr(config.get_text_config(), "type_vocab_size", 0) > 1


def has_trained_head(config: Any) -> bool:
    return any(name.endswith("ForSequenceClassification") for name in config.architectures or ())


def _keep_lowest(config: Any, layers: int, folder: Path) -> None:
    depth = getattr(config, "num_hidden_layers", None)
    if depth is not None and layers > depth:
        raise InputError(f"the setting layers is {layers}; the checkpoint in {folder} has {depth}")
    if depth is None or isinstance(getattr(type(config), "num_hidden_layers", None), property):
        raise InputError(f"a {config.model_type} model cannot be cut to its lowest layers; leave layers at 0")
    # Some models list a kind of attention, or a window, for each layer.
    for name, value in list(vars(config).items()):
        if isinstance(value, list) and len(value) == depth and name != "architectures":
            setattr(config, name, value[:layers])
    # BART's kind has both, and transformers 5.0 does not tie them.
    for name in ("num_hidden_layers", "encoder_layers"):
        if hasattr(config, name):
            setattr(config, name, layers)


def load_pretrained(kind: Any, folder: Path, *, layers: int = 0, **config_values: Any) -> Any:
    """A task's head may be new or of another size. Any other weights that the files do not give are refused."""
    config_values.pop("ignore_mismatched_sizes", None)
    config = load_config(folder, layers or config_values.pop("num_hidden_layers", 0))
    config.update(config_values)
    # Without dtype, a float16 checkpoint would also train in float16.
    options = {"dtype": torch.float32, "trust_remote_code": False, "ignore_mismatched_sizes": True}
    try:
        with quietly():
            model, report = kind.from_pretrained(folder, config=config, output_loading_info=True, **options)
    except Exception as error:
        raise InputError(f"the checkpoint in {folder} cannot be loaded ({error})") from None
    _refuse_random_weights(model, report, folder)
    return model


def _refuse_random_weights(model: Any, report: dict[str, Any], folder: Path) -> None:
    body = {id(weights) for weights in model.base_model.parameters()}
    # Checkpoints that were trained on masked words have no pooler, which belongs to the head.
    needed = {name for name, weights in model.named_parameters() if id(weights) in body and "pooler" not in name}
    if reshaped := sorted(needed.intersection(name for name, *_ in report["mismatched_keys"])):
        raise InputError(
            f"the weights in {folder} have other shapes than its config.json says, so they would start at random: "
            f"{some(reshaped, 2)}. Use the config.json that was saved with them"
        )
    if missing := sorted(needed.intersection(report["missing_keys"])):
        unread = sorted(report["unexpected_keys"])
        instead = f" It has {some(unread, 2)} instead." if unread else ""
        raise InputError(
            f"the checkpoint in {folder} lacks weights, which would start at random: {some(missing, 2)}.{instead} "
            "Save the transformer itself with save_pretrained, not a module that wraps it"
        )


def load_encoder(folder: Path, layers: int = 0) -> Any:
    """The part of any checkpoint that turns word pieces into states, ready to read."""
    config = load_config(folder)
    has_own_class = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    kind = transformers.AutoModelForTextEncoding if has_own_class else transformers.AutoModel
    model = load_pretrained(kind, folder, layers=layers, use_cache=False)
    encoder = (model.get_encoder() if model.config.is_encoder_decoder else model).eval().requires_grad_(False)
    try:
        ids = torch.ones((1, 8), dtype=torch.int64)
        with quietly():
            reads_text = encoder(input_ids=ids, attention_mask=ids)[0].shape[:-1] == ids.shape
    except Exception:  # Each architecture has its own way of missing an image or a sound.
        reads_text = False
    if not reads_text:
        raise InputError(f"the {config.model_type} model in {folder} gives no state for each word piece of a text")
    return encoder


def frozen(network: Any, precision: str) -> Any:
    """On its device, ready to read in this precision."""
    if half := {"bf16": torch.bfloat16, "fp16": torch.float16}.get(precision):
        # Autocast would convert these anew for each batch. The large table of embeddings stays as it lies on disk.
        for module in network.modules():
            if isinstance(module, torch.nn.Linear):
                module.to(half)
    skip_far_positions(network)
    return network.eval().requires_grad_(False).to(process_state().device)


def check_checkpoint(checkpoint: str, questions: list[str], max_length: int, layers: int = 0) -> str:
    """Refuse a checkpoint that cannot read these questions; return the hash of its weights."""
    folder = locate_checkpoint(checkpoint)
    config, tokenizer = load_config(folder, layers).get_text_config(), load_tokenizer(folder)
    sample = questions[:: max(1, len(questions) // 2000)] or [""]
    rows = tokenizer(sample, add_special_tokens=False, truncation=True, max_length=max_length)["input_ids"]
    tokens = [token for row in rows for token in row]
    share = tokens.count(tokenizer.unk_token_id) / max(1, len(tokens))
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1 or share > _MOST_UNKNOWN:
        raise InputError(
            f"the tokenizer of {checkpoint} has {len(tokenizer):,} tokens and reads {share:.0%} of the text as "
            "unknown. "
            "Copy the tokenizer's files into the folder, or choose a checkpoint for this language"
        )
    if max(tokens, default=0) >= getattr(config, "vocab_size", len(tokenizer)):
        raise InputError(
            f"the tokenizer of {checkpoint} has {len(tokenizer):,} tokens, but its model knows {config.vocab_size:,}. "
            "Use the tokenizer that was saved with the model"
        )
    if lacks_separator(tokenizer):
        raise InputError(
            f"the tokenizer of {checkpoint} puts no {tokenizer.sep_token} between two texts. Copy the original "
            "tokenizer's files into the folder: transformers 5.0 to 5.3 save some tokenizers wrongly"
        )
    if not 8 <= max_length <= (most := most_pieces(config)):
        allowed = "8 or more" if most == sys.maxsize else f"from 8 to {most}"
        raise InputError(f"the setting max_length is {max_length}; {checkpoint} takes {allowed}")
    return hash_weights(folder)


def are_too_long(folder: Path, questions: list[str], max_length: int) -> np.ndarray:
    """Whether each question has more word pieces than `max_length`."""
    tokenizer = load_tokenizer(folder)

    def cut(texts: list[str]) -> dict[str, list[list[int]]]:
        return {"ids": tokenizer(texts, truncation=True, max_length=max_length + 1)["input_ids"]}

    return tokenise({"text": questions}, cut)["ids"].lengths() > max_length if questions else np.zeros(0, bool)
