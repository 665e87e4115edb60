import numpy as np
import pytest
import torch
from behaviour_studies import edit, write_study
from torch import nn

from datamodules.behaviour_batches import Clip, Track, build_batch
from dyadscope.behaviour.loading import load_study
from experiments.config import Config
from experiments.task import task_named
from lightning_modules.localization_losses import focal_and_squared_error, overlap_and_quality
from lightning_modules.localizer import Localizer
from lightning_modules.networks.heads import Heads
from lightning_modules.networks.localizers import build_network, step_outputs
from lightning_modules.networks.transformer import GlobalBatchNorm, PaperTransformer, sinusoids

PRESETS = ["default", "paper", "paper_classifier"]


def preset(name, channels=6, behaviours=1):
    config = Config(task_named("tal"), ["--preset", name, "--data.study", "."])
    module = Localizer(**config.options("model"))
    module.network = build_network(**module._architecture(channels, 30.0, 100), behaviours=behaviours)
    return config, module


@pytest.mark.parametrize("name", ["paper", "paper_classifier"])
def test_the_paper_presets_have_the_papers_sizes(name):
    config, module = preset(name, channels=2048)
    network = module.network
    assert isinstance(network.project, nn.Identity)
    assert (network.attention.embed_dim, network.attention.num_heads) == (2048, 16)
    shapes = [tuple(layer.weight.shape) for layer in network.modules() if type(layer) is nn.Linear]
    heads = [(2, 512)] * (2 if name == "paper" else 1)
    assert shapes == [(168, 2048), (2048, 168), (1024, 2048), (512, 1024), *heads]

    optimizer, schedule = module.configure_optimizers().values()
    assert (type(optimizer), optimizer.defaults["lr"], optimizer.defaults["momentum"]) == (
        torch.optim.SGD,
        1e-3,
        0,
    )
    rates = []
    for _ in range(6):  # one epoch to set the best, and five flat ones
        schedule["scheduler"].step(1.0)
        rates.append(optimizer.param_groups[0]["lr"])
    assert rates == pytest.approx([1e-3] * 5 + [1e-5])
    values = config.config
    assert (values.data.batch_size, values.trainer.max_epochs, values.protocol.step_frames) == (10, 100, 64)
    assert (values.decode.threshold, values.decode.nms, values.decode.nms_strength) == (0.4, "hard", 0.5)
    assert values.protocol.per_behaviour


def test_positions_follow_the_papers_formula():
    assert sinusoids(9, 32)[7, 4:6].tolist() == pytest.approx(
        [f(7 / 10000 ** (4 / 32)) for f in (np.sin, np.cos)]
    )


@pytest.mark.parametrize("name", PRESETS)
def test_padding_and_batch_size_change_no_prediction(name):
    torch.manual_seed(0)
    network, sizes = preset(name, behaviours=2)[1].network.eval(), [301, 1, 2, 37, 130]
    features = torch.randn(len(sizes), max(sizes), 6)
    mask = torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]
    clocks = [(None, 0)] * len(sizes)
    together = step_outputs(network, torch.where(mask[..., None], features, 50.0), mask, "ab", clocks)
    for row, size in enumerate(sizes):
        [alone] = step_outputs(
            network, features[row : row + 1, :size], mask[row : row + 1, :size], "ab", clocks[:1]
        )
        for name in ("presence", "scores", "distances", "boundaries"):
            if getattr(alone, name) is not None:
                np.testing.assert_allclose(
                    getattr(together[row], name), getattr(alone, name), rtol=1e-4, atol=1e-5
                )


def test_batch_norm_sees_real_steps_only():
    network, features = PaperTransformer(16, 1), torch.randn(1, 30, 16)
    mask = torch.arange(30)[None] < 11
    padded, alone = network(features, mask), network(features[:, :11], mask[:, :11])
    torch.testing.assert_close(padded.stages[0][:, :11], alone.stages[0], atol=1e-4, rtol=1e-4)


def test_global_batch_norm_equals_the_stock_layer():
    ours, stock, rows = GlobalBatchNorm(5), nn.BatchNorm1d(5), torch.randn(20, 5, requires_grad=True)
    results = [(out := layer(rows), *torch.autograd.grad(out.pow(3).sum(), rows)) for layer in (ours, stock)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close((ours.running_mean, ours.running_var), (stock.running_mean, stock.running_var))


def batch_of(root, segments, ignore):
    events = [{"label": "look", "segment": segment} for segment in segments]
    edit(root, lambda database: database["r0"].update(annotations=events, ignore=ignore))
    return build_batch([Track.of(load_study(root).recordings[0], ["look"])], 1, [Clip(0, 0, 120)])


def test_the_papers_loss_by_hand(tmp_path):
    batch = batch_of(
        write_study(tmp_path, [("train", 1)]), [[1, 1.25]], []
    )  # one positive step, 0.5 from each end
    stage = torch.tensor([0.0, 1.5, 2.5]).expand(1, 120, 1, 3)
    out = Heads(stage[..., 0], None, [stage])
    assert focal_and_squared_error(out, batch).item() == pytest.approx(0.5**2 * np.log(2) + (1**2 + 2**2) / 2)


@pytest.mark.parametrize("name", PRESETS)
def test_uncoded_time_changes_no_loss(tmp_path, name):
    write_study(tmp_path, [("train", 1)])
    plain = batch_of(tmp_path, [[2, 4], [8, 10]], [[10, 20]])
    busy = batch_of(tmp_path, [[2, 4], [8, 13], [15, 17]], [[10, 20]])
    all_coded = batch_of(tmp_path, [[2, 4], [8, 10]], [])
    out = preset(name)[1].network(plain.features, plain.mask)
    loss = (lambda *args: overlap_and_quality(*args, 8.0)) if name == "default" else focal_and_squared_error
    assert loss(out, plain) == loss(out, busy) != loss(out, all_coded)
    [gradient] = torch.autograd.grad(loss(out, busy), out.stages[-1] if out.stages else out.presence)
    assert gradient[0, :40].any() and not gradient[0, 40:80].any()
