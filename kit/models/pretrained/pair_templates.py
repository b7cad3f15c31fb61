"""The special tokens that a tokenizer puts around two texts. transformers 5.0 to 5.3 get some of them wrong."""

import copy
import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, processors

from kit.core.failures import InputError
from kit.core.files import read_json

_ROBERTA_TYPES = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert")


def _pair_shape(processor: Any) -> list[int]:
    """The ids of a pair of one-token texts."""
    probe = Tokenizer(models.WordLevel({"x": 10**9}, unk_token="x"))
    if processor is not None:
        probe.post_processor = processor
    return probe.encode("x", "x").ids


def _intended(tokenizer: Any, folder: Path, model_type: str) -> Any:
    """What tokenizer.json says, or without that file what the model's family was pretrained with."""
    if (folder / "tokenizer.json").exists():
        stored = read_json(folder / "tokenizer.json").get("post_processor")
        empty = json.loads(Tokenizer(models.WordLevel()).to_str())
        return Tokenizer.from_str(json.dumps(empty | {"post_processor": stored})).post_processor
    first, separator = (tokenizer.cls_token, tokenizer.cls_token_id), (tokenizer.sep_token, tokenizer.sep_token_id)
    if model_type in _ROBERTA_TYPES:
        return processors.RobertaProcessing(separator, first)
    return processors.BertProcessing(separator, first) if model_type.startswith("deberta") else None


def mend_pair_template(tokenizer: Any, folder: Path, model_type: str) -> None:
    if not hasattr(tokenizer, "backend_tokenizer") or tokenizer.cls_token is None or tokenizer.sep_token is None:
        return
    intended, backend = _intended(tokenizer, folder, model_type), tokenizer.backend_tokenizer
    if len(_pair_shape(intended)) > 2 and _pair_shape(intended) != _pair_shape(backend.post_processor):
        backend.post_processor = intended


def lacks_separator(tokenizer: Any) -> bool:
    """Whether it has the tokens that frame a pair, but does not use them."""
    has_tokens = tokenizer.cls_token is not None and tokenizer.sep_token is not None
    return has_tokens and tokenizer.sep_token_id not in tokenizer("a", "b")["input_ids"]


def with_separator(tokenizer: Any) -> Any:
    """A decoder's tokenizer, such as GPT-2's, runs two texts together. Its copy puts the end token between them."""
    start, second = tokenizer("a")["input_ids"], tokenizer("b", add_special_tokens=False)["input_ids"]
    if tokenizer("a", "b")["input_ids"] != start + second:
        return tokenizer
    if set(start[-1:]) & set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}:  # The first text has its end.
        return tokenizer
    if tokenizer.eos_token is None or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"the tokenizer of {tokenizer.name_or_path} has no token to put between two texts")
    opening = start[: len(start) - len(tokenizer("a", add_special_tokens=False)["input_ids"])]
    tokens = [*tokenizer.convert_ids_to_tokens(opening), "$A"]
    specials = dict(zip([*tokens[:-1], tokenizer.eos_token], [*opening, tokenizer.eos_token_id], strict=True))
    mended = copy.deepcopy(tokenizer)
    mended.padding_side = "right"
    mended.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=tokens, pair=[*tokens, tokenizer.eos_token, "$B"], special_tokens=list(specials.items())
    )
    return mended
