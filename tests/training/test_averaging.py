import numpy as np
import pytest
import torch

from kit.models.base.network import PairNetwork
from kit.models.transformer import PieceExamples
from kit.training.batching import Ragged
from kit.training.loop import train_network
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import Runtime

ROWS = Ragged(np.random.default_rng(0).integers(1, 9, 40), np.arange(0, 41, 5))
EXAMPLES = PieceExamples(ROWS, ROWS, np.array([1, 0, 0, 1, 0, 0, 0, 1]), 0, False)


class Linear(PairNetwork):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(5))

    def logits(self, batch):
        return batch["ids"].float() @ self.weights


def trained(average, network=None, **runtime):
    network = network or Linear()
    train_network(network, EXAMPLES, LoopSettings(epochs=4, batch_size=4, average=average), 0, Runtime(**runtime))
    return network.weights.detach()


def test_the_weights_end_as_the_mean_of_the_last_steps():
    plain, before_each_step = Linear(), []
    last = trained(0, plain, on_progress=lambda *_: before_each_step.append(plain.weights.detach().clone()))
    torch.testing.assert_close(trained(0.5), torch.stack([*before_each_step[-3:], last]).mean(0))


def test_a_resumed_run_keeps_the_average_so_far(tmp_path):
    def stop_in_the_last_epoch(title, done):
        if done > 0.75:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(0.5, checkpoint=tmp_path / "state", on_progress=stop_in_the_last_epoch)
    assert torch.equal(trained(0.5, checkpoint=tmp_path / "state"), trained(0.5))
