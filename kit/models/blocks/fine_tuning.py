"""Mean pooling, a learning rate by layer and the order of a trained head's classes, for any architecture."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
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


def checkpoint_layers(classifier: Any) -> None:
    if not classifier.supports_gradient_checkpointing:
        raise InputError(f"a {classifier.config.model_type} model has no gradient_checkpointing; lower batch_size")
    classifier.config.get_text_config().use_cache = False
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Kaggle's transformers has only this name.
        classifier.gradient_checkpointing_enable({"use_reentrant": False})


def rates_by_layer(classifier: Any, decay: float) -> dict[nn.Parameter, float]:
    """Each weight's share of the learning rate: all for the head, and `decay` times less with each layer below."""
    depth = getattr(classifier.config.get_text_config(), "num_hidden_layers", None)
    stacks = [part for part in classifier.base_model.modules() if isinstance(part, nn.ModuleList)]
    for layers in (stack for stack in stacks if len(stack) == depth):
        if below := _weights_behind(layers[0], classifier):  # A stack for images is not run.
            heights = dict.fromkeys(below, 0)
            heights |= {weights: height for height, layer in enumerate(layers, 1) for weights in layer.parameters()}
            top = len(layers) + 1
            return {weights: decay ** (top - heights.get(weights, top)) for weights in classifier.parameters()}
    raise InputError(f"a {classifier.config.model_type} model has no stack of layers; leave layer_decay at 1")


def _weights_behind(layer: nn.Module, classifier: Any) -> list[nn.Parameter]:
    """Those on which the layer's output depends. Their order does not tell: DeBERTa lists its positions last."""
    outputs, trained = list[Any](), [weights for weights in classifier.parameters() if weights.requires_grad]
    with layer.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output)):
        classifier.base_model(input_ids=torch.full((1, 8), 3, device=classifier.device))
    if not outputs:
        return []
    states = outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]
    gradients = torch.autograd.grad(states.sum(), trained, allow_unused=True)
    return [weights for weights, gradient in zip(trained, gradients, strict=True) if gradient is not None]


def order_by_name(config: Any, names: Sequence[str]) -> list[int] | None:
    """For each of the task's classes, the head's output of the same name."""
    known = {name.casefold(): int(place) for place, name in config.id2label.items()}
    return [known[name.casefold()] for name in names] if set(known) == {name.casefold() for name in names} else None


def order_by_agreement(predicted: np.ndarray, true: np.ndarray) -> list[int]:
    """For each of the task's classes, the head's output that goes with it best. Both have a column for each."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment((true - true.mean(0)).T @ predicted, maximize=True)[1].tolist()


@torch.no_grad()
def reorder_head(classifier: Any, order: Sequence[int]) -> None:
    head = [part for part in classifier.modules() if getattr(part, "out_features", 0) == len(order)][-1]
    for weights in head.parameters():
        weights.copy_(weights[list(order)])
