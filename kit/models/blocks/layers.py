"""Layers that several networks use. None of them lets padding change a result."""

from contextlib import nullcontext

import torch
from torch import nn
from torch.nn import functional

from kit.training import devices


def dropout(values: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
    """Ordinary dropout. On a CPU it cuts each 64-bit draw into four, which is several times faster."""
    if not training or not rate or devices.is_asynchronous(values.device):
        return functional.dropout(values, rate, training)
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[: values.numel()].view(values.shape) >= int(rate * 65536) - 32768
    return (values * kept).mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return dropout(input, self.p, self.training)


def reverse_tokens(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Each row's real tokens in reverse order, with the padding still at the end."""
    length = mask.shape[1]
    order = (mask.sum(1, keepdim=True) - 1 - torch.arange(length, device=mask.device)) % length
    return states.gather(1, order[..., None].expand_as(states))


def masked_max(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return states.masked_fill(~mask[..., None], -torch.inf).max(1).values


def masked_sum(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask[..., None]).sum(1)


def masked_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return masked_sum(states, mask) / mask.sum(1, keepdim=True)


def partner(values: torch.Tensor) -> torch.Tensor:
    """A batch holds all first questions, then all second ones. This gives each row the other of its pair."""
    return values.roll(len(values) // 2, 0)


class Bidirectional(nn.Module):
    """[forward; backward] states. Reversing rows is faster on a CPU than packing them, and equally exact."""

    def __init__(self, ahead: nn.Module, behind: nn.Module) -> None:
        super().__init__()
        self.ahead, self.behind = ahead, behind

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # Autocast may give cuDNN fp16 even under bf16, where no scaler keeps small gradients alive.
        # On a CPU without native bf16, oneDNN has no 16-bit LSTM at all.
        in_full = not inputs.is_cpu or not devices.cpu_has_bf16()
        inputs = inputs.float() if in_full else inputs
        with torch.autocast("cpu" if inputs.is_cpu else "cuda", enabled=False) if in_full else nullcontext():
            behind = reverse_tokens(self.behind(reverse_tokens(inputs, mask))[0], mask)
            return torch.cat([self.ahead(inputs)[0], behind], -1)


def bidirectional(kind: type[nn.LSTM] | type[nn.GRU], inputs: int, hidden: int) -> Bidirectional:
    return Bidirectional(kind(inputs, hidden, batch_first=True), kind(inputs, hidden, batch_first=True))


def final_states(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """[forward state at the last token; backward state at the first]."""
    ahead, behind = states.chunk(2, -1)
    return torch.cat([ahead[torch.arange(len(mask), device=mask.device), mask.sum(1) - 1], behind[:, 0]], -1)
