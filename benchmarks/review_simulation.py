"""The review queue on simulated outputs: how often its interval holds the truth, and how fast it is.

    python benchmarks/review_simulation.py coverage [--repeats 150]
    python benchmarks/review_simulation.py speed

No network is trained. Each repeat draws new bouts, and a model's outputs for them with blurred edges and slow
noise, whose size differs between recordings. In some, the model is sure and wrong for a long stretch.
"""

import argparse
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, softmax
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.review.answers import Answer
from dyadscope.behaviour.review.correction import sketch
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.behaviour.review.recording import Reviewable
from dyadscope.behaviour.review.replay import entries_of, replay
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding, Events
from dyadscope.metrics.rates import rates
from dyadscope.spans import as_spans, runs
from dyadscope.timegrid import TimeGrid

GRID, LABELS = TimeGrid(30, 4, 4), ("a", "b", "c")
SHARES = (0.1, 0.2)


class Setting(NamedTuple):
    name: str
    recordings: int
    seconds: float
    exclusive: bool  # the behaviours fill the time. Otherwise they take 40, 15 and 4 % of it.
    unclear: bool = False  # the model and the reviewer each can't tell in a stretch of every recording


SETTINGS = [
    Setting("3 looks that fill the time", 10, 400, True),
    Setting("3 free behaviours, with can't tell", 12, 200, False, True),
]


def recording(name: str, setting: Setting, rng: np.random.Generator) -> tuple[Recording, Reviewable]:
    steps = GRID.steps_in(setting.seconds)

    def slow(width: float) -> np.ndarray:
        values = gaussian_filter1d(rng.normal(size=(steps, 3)), width, axis=0)
        return values / values.std()

    def stretch(share: float) -> slice:
        first = int(rng.uniform(0, steps * (1 - share)))
        return slice(first, first + int(steps * share))

    drive = slow(8)
    truth = drive == drive.max(axis=1, keepdims=True) if setting.exclusive else drive > [0.25, 1.04, 1.75]
    signal = gaussian_filter1d(2.0 * truth - 1, 1.5, axis=0)
    features = sketch(np.hstack([signal + 0.7 * slow(3), slow(20)]))
    logits = 3.5 * signal + rng.lognormal(0.3, 0.4) * slow(5) + 0.7 * rng.normal(size=3)
    if rng.random() < 0.3:
        wrong = stretch(rng.uniform(0.05, 0.25))
        logits[wrong] = 1.5 * np.roll(logits[wrong], 1, axis=1)
    presence = softmax(logits, axis=1) if setting.exclusive else expit(logits)
    outputs, hidden = StepOutputs(LABELS, GRID, setting.seconds, presence), as_spans()
    if setting.unclear:
        declined, unseen = np.zeros((steps, 3)), stretch(0.08)
        declined[stretch(0.05)] = 1
        outputs, hidden = replace(outputs, cant_tell=declined), as_spans([unseen.start, unseen.stop])
    events = Events.join(
        Events.of(one, runs(own) * GRID.step_s) for one, own in zip(LABELS, truth.T, strict=True)
    )
    decoder = BoutDecoder(Decoding(), dict.fromkeys(LABELS, 0.5))
    if setting.exclusive:
        others = {label: [other for other in LABELS if other != label] for label in LABELS}
        decoder = replace(decoder, exclusive_with=others, filling=(LABELS,))
    item = Recording(name, name, setting.seconds, Coding(events, hidden * GRID.step_s))
    return item, Reviewable(outputs, decoder, features)


def study(setting: Setting, seed: int) -> tuple[list[Recording], dict[str, Reviewable], dict[str, Events]]:
    rng = np.random.default_rng(seed)
    drawn = [recording(f"r{number}", setting, rng) for number in range(setting.recordings)]
    entries = {item.name: entries_of(item.coding, LABELS) for item, _ in drawn}
    return [item for item, _ in drawn], {item.name: source for item, source in drawn}, entries


def trial(setting: Setting, seed: int) -> np.ndarray:
    """(shares, behaviours and then their mean, 4): the true kappa, its estimate and the interval."""
    items, sources, entries = study(setting, seed)
    queue, results = ReviewQueue(sources, seed=seed), []
    for _ in replay(queue, entries, [share * queue.seconds for share in SHARES], offers=False):
        tallies = Agreement(items, {name: queue.bouts(name).coding for name in sources}, LABELS).tallies
        true, said = [rates(one.bins.sum(axis=0))["kappa"] for one in tallies.values()], queue.remaining()
        results.append(np.column_stack([[*true, np.mean(true)], [*said.kappa.values(), said.mean_kappa]]))
    return np.array(results)


def coverage(repeats: int, first_seed: int) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for setting in SETTINGS:
        trials = np.stack([trial(setting, first_seed + seed) for seed in range(repeats)], axis=1)
        for share, results in zip(SHARES, trials, strict=True):
            true, value, low, high = results[~np.isnan(results[:, -1, 1])].transpose(2, 0, 1)
            held = ((low <= true) & (true <= high)).mean(axis=0)
            rows.append(
                {
                    "simulated": setting.name,
                    "share": share,
                    "estimates": len(true),
                    "true mean kappa": true[:, -1].mean(),
                    "bias": (value - true)[:, -1].mean(),
                    "width": (high - low)[:, -1].mean(),
                    "held": held[-1],
                    "held, worst behaviour": held[:-1].min(),
                }
            )
    return rows


def speed() -> list[dict[str, object]]:
    """A turn is what a person waits for: an answer, the next span and its codes."""
    rows: list[dict[str, object]] = []
    for setting in Setting("1,700 of 3 minutes", 1700, 180, True), Setting("1 of 4 hours", 1, 14400, True):
        _, sources, entries = study(setting, 0)
        began = time.perf_counter()
        queue, turns = ReviewQueue(sources), list[float]()
        ask, ready = queue.next(), time.perf_counter() - began
        while ask and len(turns) < 900:
            began = time.perf_counter()
            queue.answer(Answer(ask, entries[ask.span.recording]))
            if ask := queue.next():
                queue.offer(ask.span)
            turns.append(time.perf_counter() - began)
        began = time.perf_counter()
        queue.remaining()
        times = {"start s": ready, "median turn s": np.median(turns), "slowest turn s": max(turns)}
        rows.append({"recordings": setting.name, **times, "estimate s": time.perf_counter() - began})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["coverage", "speed"])
    parser.add_argument("--repeats", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0, help="of the first repeat")
    options = parser.parse_args()
    with threadpool_limits(1):
        rows = coverage(options.repeats, options.seed) if options.what == "coverage" else speed()
    print(tabulate(rows, "keys", tablefmt="github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
