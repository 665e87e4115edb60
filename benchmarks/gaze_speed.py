"""Windows a second at 50 s, beside a stock float32 `nn.GRU` with the same weights.

Each network first trains briefly on a simulated study, so that its probabilities are not all one half.
"""

import argparse
import copy
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.gaze import GazeData
from dyadscope.gaze.evaluation.voting import scores, sigmoid
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.preprocessing.windows import Windows
from dyadscope.gaze.simulation import simulate
from dyadscope.reports.blocks import Cell, ReportTable
from dyadscope.splits import Split
from lightning_modules.networks.gaze import AttentionGRU, score_windows

SIZES = {"rnn_128": (128, 3), "rnn_256": (256, 3), "rnn_512": (512, 2)}
BATCH = 64  # the presets'


class Stock(nn.Module):
    """The same network, written the plain way."""

    def __init__(self, network: AttentionGRU) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)

    def forward(self, windows: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        own = self.network
        states, last = nn.GRU.forward(own.encoder, windows.transpose(0, 1))
        decoded = own.decoder(windows.new_ones(1, len(windows), 1), last)[0][0]
        attention = own.energy(torch.tanh(own.key(states) + own.query(decoded))).softmax(0)
        logits = own.classify(torch.cat([decoded, (attention * states).sum(0)], 1))
        return logits[:, 1] - logits[:, 0], attention


def trainer(network: nn.Module, data: GazeData, lr: float) -> Callable[[int], None]:
    """A function that takes one step, on a batch of a given size."""
    optimizer = (
        torch.optim.Adam(network.parameters(), lr) if lr else torch.optim.SGD(network.parameters(), 0, 0.9)
    )
    rng, device = np.random.default_rng(0), next(network.parameters()).device

    def step(size: int) -> None:
        chosen = data.windows("train").draw(rng, size)
        arrays = (
            *data.windows("train").take(chosen),
            data.train_labels[data.windows("train").owner[chosen]].astype(np.float32),
        )
        windows, lengths, labels = (torch.from_numpy(array).to(device) for array in arrays)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(
            network.train()(windows, lengths)[0], labels
        ).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5).item()
        optimizer.step()

    return step


def fastest(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name: str, data: GazeData, device: str, repeats: int) -> list[list[Cell]]:
    torch.manual_seed(0)
    ours = AttentionGRU(data.encoding.channels, 0, *SIZES[name]).to(device)
    learn = trainer(ours, data, lr=0.25 / SIZES[name][0])
    for _ in range(20):
        learn(12)
    plain = copy.deepcopy(ours)
    plain.in_bfloat16 = False
    networks: dict[str, nn.Module] = {"stock float32": Stock(ours), "float32": plain}
    if ours.in_bfloat16 and device == "cpu":
        networks["bfloat16"] = ours

    rows: list[list[Cell]] = []
    for label, network in networks.items():
        outputs: list[np.ndarray] = []
        # The stock network votes at whichever batch size suits it.
        sizes = (64, 512) if label.startswith("stock") else (data.vote_batch_size,)
        votes = [partial(_vote, network.to(device), data.windows("test"), size, outputs) for size in sizes]
        voting = len(data.windows("test")) / min(fastest(vote, repeats) for vote in votes)
        training = BATCH / fastest(partial(trainer(network, data, lr=0), BATCH), repeats + 1)
        said = sigmoid(
            np.array(
                [
                    list(scores(data.windows("test"), outputs[0], rule).values())
                    for rule in ("mean", "majority")
                ]
            )
        )
        if not rows:
            stock = voting, training, said
        gaps = np.abs(said - stock[2]).max(1)
        speeds = f"{voting:.0f} ({voting / stock[0]:.1f}×)", f"{training:.0f} ({training / stock[1]:.1f}×)"
        rows.append([name, label, *speeds, *gaps.tolist(), f"{said[0].min():.2f} to {said[0].max():.2f}"])
    return rows


def _vote(network: nn.Module, windows: Windows, size: int, outputs: list[np.ndarray]) -> None:
    outputs.append(score_windows(network, windows, size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(SIZES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=100, help="of each of the four recordings that vote")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), seconds=options.seconds)
        study = load_study(Path(folder))
    labels = study.labels(study.cases[1])
    controls, cases = ([name for name in labels if labels[name] == label] for label in (False, True))
    split = Split((*controls[2:19], *cases[2:19]), (), (*controls[:2], *cases[:2]))
    data = GazeData.of_split(study, study.cases[0], labels, split, 0, window_s=50, lost_as="outside")
    rows = [row for name in options.presets for row in compare(name, data, options.device, options.repeats)]
    columns = ["preset", "network", "voting", "training", "gap, mean", "gap, majority", "probabilities"]
    caption = f"Windows a second on {options.device}, and the largest gap in a participant's probability."
    print(ReportTable(f"{caption} {len(data.windows('test'))} windows vote.", columns, rows, digits=4))


if __name__ == "__main__":
    main()
