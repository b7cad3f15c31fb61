import pytest
import torch
import toys

from kit.training import devices


@pytest.mark.skipif(toys.ON_GPU, reason="it needs a GPU that cannot be used")
def test_a_listed_gpu_that_fails_is_tried_once_and_the_cpu_trains(toy, cli, monkeypatch, request):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    request.addfinalizer(devices.gpu_works.cache_clear)
    status, _, err = cli("train", "--model", "cnn", *toys.flags(toys.SMALL_CNN | {"epochs": 1}))
    assert status == 0
    assert err.count("the GPU cannot be used") == 1
    assert toys.read_json("folds/cnn/seed0/fold2/run.json")["device"] == "cpu"
