"""The mean of a network's weights over the last steps of its training.

The sums lie in the optimiser's state, so a checkpoint holds them and a resumed run ends alike.
"""

from typing import Any

import torch


@torch.no_grad()
def add_to_average(optimizer: Any) -> None:
    states = {weights: state for weights, state in optimizer.state.items() if state}
    for weights, state in states.items():
        if "weight_sum" not in state:
            state.update(weight_sum=torch.zeros_like(weights), weight_count=weights.new_zeros(()))
    if states:
        torch._foreach_add_([state["weight_sum"] for state in states.values()], list(states))
        torch._foreach_add_([state["weight_count"] for state in states.values()], 1)


@torch.no_grad()
def take_average(optimizer: Any) -> None:
    """Replaces each weight by its mean, if it has one."""
    for weights, state in optimizer.state.items():
        if "weight_sum" in state:
            weights.copy_(state["weight_sum"] / state["weight_count"])
