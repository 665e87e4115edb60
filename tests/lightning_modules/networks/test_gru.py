import pytest
import torch

from lightning_modules.networks import gru


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.04)])
@pytest.mark.parametrize("lengths", [[20, 20, 20, 20], [20, 1, 7, 13]])
def test_states_and_gradients_equal_pytorchs(monkeypatch, dtype, tolerance, lengths):
    monkeypatch.setattr(gru, "_CACHED_VALUES", 3 * 4 * 16)  # runs of three steps, and a shorter last one
    torch.manual_seed(0)
    network, steps, lengths = (
        gru.FastGRU(5, 16, 3),
        torch.randn(20, 4, 5, requires_grad=True),
        torch.tensor(lengths),
    )
    real, mix = (torch.arange(20)[:, None] < lengths)[..., None], torch.randn(20, 4, 16)

    def results(outputs, last):
        loss = (outputs * real * mix).sum() + last.float().sin().sum()
        return outputs * real, last, *torch.autograd.grad(loss, [steps, *network.parameters()])

    ours, stock = (
        results(*network.encode(steps.to(dtype), lengths)),
        results(*network.encode_stock(steps, lengths)),
    )
    for mine, theirs in zip(ours, stock, strict=True):
        assert (mine - theirs).norm() <= tolerance * theirs.norm()
    with torch.no_grad():
        assert torch.equal(network.encode(steps.to(dtype), lengths)[1], ours[1])
