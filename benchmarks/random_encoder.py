"""A checkpoint made up on the spot. Random weights take as much time and memory as trained ones of that shape."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from kit.models.pretrained.loading import quietly


def write_random_encoder(folder: Path, questions: list[str], pieces: int, shape: Mapping[str, Any]) -> None:
    """Its tokenizer has learnt so many word pieces from the questions. `shape` is of its config: BERT's by default."""
    untrained = transformers.BertTokenizer(do_lower_case=False)
    tokenizer = untrained.train_new_from_iterator([questions], pieces, show_progress=False)
    torch.manual_seed(0)
    with quietly():
        tokenizer.save_pretrained(folder)
        values = {"model_type": "bert", "vocab_size": len(tokenizer), **shape}
        transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**values)).save_pretrained(folder)
