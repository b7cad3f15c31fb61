"""The special tokens that a tokenizer puts around two texts. transformers 5.0 to 5.3 get some of them wrong."""

import copy
import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, processors

from kit.core.failures import InputError
from kit.core.files import read_json

_ROBERTA_TYPES = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert")
# An id that no vocabulary has.
_TEXT = 10**9


def _pair_shape(processor: Any) -> list[int]:
    """The ids of a pair of one-token texts."""
    probe = Tokenizer(models.WordLevel({"x": _TEXT}, unk_token="x"))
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


def _frame(tokenizer: Any) -> tuple[list[int], list[int], list[int]]:
    """The ids that the template puts before a pair, between its texts, and after it."""
    if hasattr(tokenizer, "backend_tokenizer"):
        ids = _pair_shape(tokenizer.backend_tokenizer.post_processor)
    else:
        ids = tokenizer.build_inputs_with_special_tokens([_TEXT], [_TEXT])
    first, second = (place for place, each in enumerate(ids) if each == _TEXT)
    return ids[:first], ids[first + 1 : second], ids[second + 1 :]


def lacks_separator(tokenizer: Any) -> bool:
    """Whether it has the tokens that frame a pair, but puts none between the texts."""
    return tokenizer.cls_token is not None and tokenizer.sep_token is not None and not _frame(tokenizer)[1]


def with_separator(tokenizer: Any) -> Any:
    """A decoder's tokenizer, such as GPT-2's, runs two texts together. Its copy puts the end token between them."""
    opening, between, closing = _frame(tokenizer)
    if between:
        return tokenizer
    if tokenizer.eos_token is None or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"the tokenizer of {tokenizer.name_or_path} has no token to put between two texts")
    before, after = map(tokenizer.convert_ids_to_tokens, (opening, closing))
    specials = {tokenizer.convert_ids_to_tokens(each): each for each in (*opening, tokenizer.eos_token_id, *closing)}
    mended = copy.deepcopy(tokenizer)
    mended.padding_side = "right"
    mended.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=[*before, "$A", *after],
        pair=[*before, "$A", tokenizer.eos_token, "$B", *after],
        special_tokens=list(specials.items()),
    )
    return mended
