"""What a CPU can prove about the step on a GPU: few shapes, no waiting, and a replay that equals eager training."""

import copy
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
import toys
from accelerate import Accelerator
from accelerate.utils import send_to_device
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu import checks
from benchmarks.gpu.counts import count_step
from benchmarks.gpu.stages import COUNTED, TINY_ELMO
from benchmarks.gpu.stand_ins import on_a_gpu, overflowing_fp16
from benchmarks.trainer import new_model
from kit import api
from kit.models import Context, Pairs
from kit.models.blocks.focus import FocusHead
from kit.training import capture, devices, step
from kit.training.batching import LengthBatches, Ragged, few_widths
from kit.training.runtime import CaptureFailed
from kit.workspace.layout import Workspace

needs_the_stand_ins = pytest.mark.skipif(toys.ON_GPU, reason="it would spoil a real GPU for the other tests")


def pairs_of(count, longest):
    """Questions of one to `longest` words."""
    rows = [(" ".join(np.resize(toys.FOOD, 1 + row * 7 % longest)), toys.TRAVEL[row % 9]) for row in range(count)]
    return Pairs(*map(list, zip(*rows, strict=True)), np.arange(count) % 2)


PAIRS = pairs_of(26, 20)


@pytest.fixture
def new_minilm(checkpoint):
    with on_a_gpu():
        yield partial(new_model, "minilm", {"checkpoint": str(checkpoint), "batch_size": 4, "epochs": 2})


@pytest.fixture(scope="module")
def with_elmo(tmp_path_factory, toy_data):
    folder = tmp_path_factory.mktemp("elmo")
    api.pretrain("elmo", settings=TINY_ELMO, data=toy_data, workspace=folder)
    return Workspace.at(folder)


@pytest.fixture(params=COUNTED)
def model(request, checkpoint, with_elmo):
    values = {"checkpoint": str(checkpoint), "batch_size": 4, "epochs": 1}
    known = vars(new_model(request.param, {}).settings)
    with on_a_gpu():
        yield new_model(request.param, {key: values[key] for key in values if key in known}, workspace=with_elmo)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=200), st.integers(1, 9))
def test_an_epoch_has_at_most_eight_shapes_and_loses_no_token(lengths, size):
    lengths = np.array(lengths)
    ragged, widths = Ragged(np.ones(lengths.sum()), np.cumsum([0, *lengths])), few_widths(lengths)
    batches = LengthBatches(lengths, size, np.random.default_rng(0))
    padded = [ragged.padded(np.array(rows), 0, widths)[0] for rows in batches]
    assert len({batch.shape for batch in padded}) <= 8
    assert sum(batch.sum() for batch in padded) == lengths.sum()
    assert widths[-1] == lengths.max()  # A wider batch could run past the checkpoint's positions.


def test_rare_lengths_are_merged_and_common_ones_keep_their_width():
    lengths = np.array([*[15] * 90, *[24] * 90, *range(25, 129, 4)])
    assert few_widths(lengths)[:2] == (16, 24)


def test_a_step_never_waits_even_under_a_time_limit(model):
    assert count_step(model, PAIRS)["waits"] == 0


@needs_the_stand_ins
def test_the_counts_see_the_waits_and_shapes_of_the_cpus_path(checkpoint):
    new_minilm = partial(new_model, "minilm", {"checkpoint": str(checkpoint), "batch_size": 4})
    on_the_cpu = count_step(new_minilm(), pairs_of(102, 100))
    with on_a_gpu():
        padded = count_step(new_minilm(), pairs_of(102, 100))
    assert on_the_cpu["waits"] > padded["waits"] == 0
    assert on_the_cpu["shapes"] > 8 >= padded["shapes"] > 1
    assert padded["operations"] > 100


def step_on_meta(model, monkeypatch):
    """Meta tensors hold no values, so any operation that needs one fails."""
    seen = []

    def keep(self, batch):
        seen.append((copy.deepcopy(self.wrapped), batch))
        raise InterruptedError

    with mock.patch.object(step.Step, "__call__", keep), pytest.raises(InterruptedError):
        model.fit(PAIRS, Context())
    network, batch = seen[0]
    monkeypatch.setattr(Accelerator, "device", torch.device("meta"))
    monkeypatch.setattr(devices, "fuses_optimizer", lambda device: False)  # It has no kernel for that device.
    on_meta = step.Step(network, model.settings, devices.new_accelerator("fp32", 1))
    on_meta.prepare(0, 1e-3)
    return on_meta(send_to_device(batch, "meta")), on_meta.optimizer.state


def test_the_whole_step_runs_on_the_meta_device(model, monkeypatch):
    loss, moments = step_on_meta(model, monkeypatch)
    assert loss.is_meta
    assert all(state["exp_avg"].is_meta for state in moments.values()) and moments


def test_the_stock_forward_pass_does_not(checkpoint, monkeypatch):
    with pytest.raises(RuntimeError, match="meta"):
        step_on_meta(new_model("minilm", {"checkpoint": str(checkpoint), "fast_path": False}), monkeypatch)


def test_the_focus_layer_gives_the_same_logits_and_gradients_untrimmed(monkeypatch):
    torch.manual_seed(0)
    head, states = FocusHead(2, 4, channels=14), torch.randn(4, 7, 6, requires_grad=True)
    mask, outcomes = torch.arange(7) < torch.tensor([[2], [3], [5], [1]]), []
    for asynchronous in (False, True):
        monkeypatch.setattr(devices, "is_asynchronous", mock.Mock(return_value=asynchronous))
        logits = head(states, mask, states)
        outcomes.append([logits, *torch.autograd.grad(logits.sum(), [states, *head.parameters()])])
    torch.testing.assert_close(*outcomes)


def test_a_trained_models_padded_path_equals_the_stock_model(new_minilm):
    assert checks.padded_path_equals_the_stock_model(new_minilm, PAIRS)["passed"]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_replay_equals_eager_training_bit_for_bit(new_minilm, precision):
    outcome = checks.replay_equals_eager(partial(new_minilm, precision=precision), PAIRS)
    # All steps but the first, and each epoch's short last one.
    assert outcome == {"passed": True, "largest_difference": 0, "replays": 2 * 7 - 3}


def test_and_so_through_overflows_of_the_scaler_and_a_resume(new_minilm):
    outcome = checks.resumed_replay_equals_eager_through_overflows(new_minilm, PAIRS)
    assert (outcome["passed"], outcome["largest_difference"], outcome["replays"]) == (True, 0, 2 * 7 - 4)
    assert outcome["overflows"] >= 2


def test_a_rate_that_is_a_python_number_would_be_caught(new_minilm, monkeypatch):
    prepare = step.Step.prepare

    def with_a_number(self, seed, rate):
        prepare(self, seed, rate)
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    monkeypatch.setattr(step.Step, "prepare", with_a_number)
    assert checks.replay_equals_eager(new_minilm, PAIRS)["largest_difference"] > 0


@needs_the_stand_ins
def test_a_scaler_that_asks_the_device_would_be_caught(new_minilm, monkeypatch):
    monkeypatch.setattr(devices, "fuses_optimizer", lambda device: False)
    with overflowing_fp16(), pytest.raises(CaptureFailed, match="not permitted"):
        new_minilm(capture="on").fit(PAIRS, Context())


def test_auto_means_off(new_minilm):
    with mock.patch("kit.training.capture.CapturedStep") as captured:
        new_minilm(capture="auto").fit(PAIRS, Context())
    assert not captured.called


def test_the_first_error_of_a_capture_is_the_one_that_is_told(new_minilm, monkeypatch):
    def broken(graph):
        try:
            raise RuntimeError("an illegal memory access\nCompile with TORCH_USE_CUDA_DSA")
        finally:
            raise RuntimeError("failed due to a previous error")

    monkeypatch.setattr(capture.cuda.CUDAGraph, "replay", broken)
    with pytest.raises(CaptureFailed, match=r"captured \(an illegal memory access\)$"):
        new_minilm(capture="on").fit(PAIRS, Context())
