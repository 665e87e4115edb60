import numpy as np
import pytest

from dyadscope.gaze.preprocessing.sequence import LOST, GazeSequence
from dyadscope.gaze.samples import GazeSamples


def of_regions(times, regions):
    names, indices = np.unique(["", *regions], return_inverse=True)
    samples = GazeSamples("", np.array(times, float), regions=indices[1:] - 1, region_names=tuple(names[1:]))
    return GazeSequence.of_samples(samples)


def of_points(times, x):
    return GazeSequence.of_samples(GazeSamples("", times, x, 0 * x))


@pytest.mark.parametrize("rate", [5, 10, 30, 60, 120, 300, 1200])
@pytest.mark.parametrize("start", [0, 1_685_088_813.175])
def test_regions_are_the_same_at_any_rate(rate, start):
    script = np.array(["toy", "face", "", "face", "toy"] * 4)
    samples = np.arange(4 * rate)
    sequence = of_regions(start + (samples / rate).round(3), script[samples * 5 // rate])
    assert sequence.region_names == ("face", "toy")
    assert sequence.regions.tolist() == [1, 0, LOST, 0, 1] * 4


@pytest.mark.parametrize("rate", [5, 50])
def test_a_gap_in_time_is_lost_as_empty_cells_are(rate):
    times, x = np.arange(1000) / rate, np.sin(np.arange(1000.0))
    missing = (np.arange(1000) % 17 == 3) | ((times > 4.1) & (times < 9))
    emptied, deleted = of_points(times, np.where(missing, np.nan, x)), of_points(times[~missing], x[~missing])
    assert deleted.lost_share == pytest.approx(missing.mean())
    np.testing.assert_array_equal(deleted.lost, emptied.lost)
    np.testing.assert_array_equal(deleted.movement, emptied.movement)


def test_trials_at_a_slower_rate_are_not_gaps():
    times = np.r_[np.arange(500) * 0.017, 8.5 + np.arange(100) * 0.044]
    assert of_points(times, times).lost_share < 0.005


def test_movement_never_spans_a_loss_and_ignores_the_origin():
    times = np.arange(60) / 50
    x = np.repeat([0, 10, np.nan, 500, 503, 503], 10)
    movement = of_points(times, x).movement
    np.testing.assert_array_equal(movement[:, 0], [np.nan, 10, np.nan, np.nan, 3, 0])
    np.testing.assert_allclose(of_points(times, x + 960).movement, movement, atol=1e-4)
