import pytest
import torch

from plants import LIGHT, forecast, tank, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize(
    ("family", "features", "anchored"),
    [("lstm", "predictive", True), ("cnn-lstm", "encoder", True), ("tcn-lstm", "pca", True), ("lstm", "raw", False)],
)
def test_a_gpu_trains_about_the_network_that_a_cpu_does(family, features, anchored):
    network = {
        "family": family,
        "features": features,
        "anchored": anchored,
        "units": [16],
        "history": 8,
        "dropout": 0.1,
    }
    keys, records = LIGHT | {"network": network, "recipe": {"epochs": 2}}, tank()
    torch.cuda.reset_peak_memory_stats()
    on_cpu, before = train(records, accelerator="cpu", **keys), torch.cuda.max_memory_allocated()
    on_gpu = train(records, **keys)
    assert torch.cuda.max_memory_allocated() > before
    errors = [each.summary.metrics["val_relative_mae_alone"] for each in (on_cpu, on_gpu)]
    assert errors[1] == pytest.approx(errors[0], rel=0.3)
    assert forecast(on_gpu.forecaster, records).table["forecast"].notna().all()
