import pytest
import torch
from gaze_studies import noise

from dyadscope.gaze.preprocessing.windows import Windows
from lightning_modules.networks.gaze import AttentionGRU, ShallowCNN, Transitions, score_windows


def test_the_network_is_a_gru_with_one_step_of_additive_attention():
    torch.manual_seed(0)
    network, windows = AttentionGRU(3, 0, 16, 2).eval(), 3 * torch.randn(4, 9, 3)
    states, last = network.encoder(windows.transpose(0, 1))
    decoded = network.decoder(torch.ones(1, 4, 1), last)[0][0]
    attention = network.energy(torch.tanh(network.key(states) + network.query(decoded))).softmax(0)
    expected = network.classify(torch.cat([decoded, (attention * states).sum(0)], 1)).softmax(1)[:, 1]

    log_odds, weights = network(windows, torch.full((4,), 9))
    assert torch.allclose(log_odds.sigmoid(), expected, atol=1e-6)
    assert torch.allclose(weights, attention[..., 0].t(), atol=1e-6)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_padding_and_batch_size_change_no_prediction(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    torch.manual_seed(0)
    network, people = AttentionGRU(3, 0, 16, 2), {"short": noise(6), "long": noise(40, seed=1)}
    unpadded = score_windows(network, Windows({"short": people["short"]}, 6))
    windows, tolerance = Windows(people, 15), 1e-6 if device == "cpu" else 1e-3
    windows.values[6:15] = 100  # the padding
    together = score_windows(network.to(device), windows)
    assert together[0] == pytest.approx(unpadded[0], abs=tolerance)
    assert score_windows(network, windows, batch_size=1) == pytest.approx(together, abs=tolerance)
    assert together.std() > 0.01


def test_each_move_between_regions_has_a_channel_and_none_crosses_a_gap():
    steps = torch.eye(4)[[0, 0, 1, 0, 3, 2, 1]][:, None]  # three regions; the fourth channel is lost gaze
    moves = Transitions(3)(steps)[:, 0, 4:]  # 0→1, 0→2, 1→0, 1→2, 2→0, 2→1
    assert moves.nonzero().tolist() == [[2, 0], [3, 2], [6, 5]]


def test_the_cnn_has_six_units_and_ignores_padding():
    network, windows, lengths = ShallowCNN(3, 15), torch.randn(1, 15, 3), torch.tensor([6])
    before = network(windows, lengths)[0]
    windows[:, 6:] = 100
    assert network.convolve.out_channels == 6
    assert torch.equal(network(windows, lengths)[0], before)
