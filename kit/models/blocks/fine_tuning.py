"""Mean pooling, a learning rate by layer and named classes, for a sequence classifier of any architecture."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from kit.core.failures import InputError


def mean_of_tokens(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@contextmanager
def pooling_by_mean(classifier: Any, mask: torch.Tensor) -> Iterator[None]:
    """Every token's last state becomes the mean, so that the head reads it whichever token it takes."""

    def pool(_module: nn.Module, _inputs: Any, output: Any) -> None:
        states = output.last_hidden_state
        output.last_hidden_state = mean_of_tokens(states, mask)[:, None].expand_as(states)

    base = classifier.base_model
    # BERT's kind has the first part of its head, the pooler, inside the base model.
    with (base if getattr(base, "pooler", None) is None else base.encoder).register_forward_hook(pool):
        yield


def rates_by_layer(classifier: Any, decay: float) -> dict[nn.Parameter, float]:
    """Each weight's share of the learning rate: all for the head, and `decay` times less with each layer below."""
    depth = getattr(classifier.config, "num_hidden_layers", None)
    stacks = [part for part in classifier.base_model.modules() if isinstance(part, nn.ModuleList)]
    layers = next((stack for stack in stacks if len(stack) == depth), None)
    if layers is None:
        raise InputError(f"a {classifier.config.model_type} model has no stack of layers; leave layer_decay at 1")
    heights = {weights: height for height, layer in enumerate(layers, 1) for weights in layer.parameters()}
    # Weights are listed from the input up: the embeddings come before the first layer, and the head after the last.
    rates, outside = {}, 0
    for weights in classifier.parameters():
        if weights in heights:
            outside = len(layers) + 1
        rates[weights] = decay ** (len(layers) + 1 - heights.get(weights, outside))
    return rates


@torch.no_grad()
def name_classes(classifier: Any, names: Sequence[str]) -> None:
    """Puts the task's classes into the config. A head that was trained on the same ones is put into their order."""
    if not names:
        return
    config = classifier.config
    known = {name.casefold(): int(place) for place, name in config.id2label.items()}
    if set(known) == {name.casefold() for name in names}:
        head = [part for part in classifier.modules() if isinstance(part, nn.Linear)][-1]
        for weights in head.parameters():
            weights.copy_(weights[[known[name.casefold()] for name in names]])
    config.id2label, config.label2id = dict(enumerate(names)), {name: place for place, name in enumerate(names)}
