from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.errors import InputError
from dyadscope.timegrid import TimeGrid

grids = st.builds(TimeGrid, st.floats(5, 120), st.integers(1, 64), st.integers(1, 64))
RATES = st.sampled_from([Fraction(25), Fraction(30000, 1001), Fraction(24000, 1001), Fraction(25, 2)])


def test_a_step_stands_at_the_centre_of_its_frames():
    assert TimeGrid(fps=30, stride=4, frames=16).centres(3) == pytest.approx([8 / 30, 12 / 30, 16 / 30])


@given(RATES, st.integers(1, 64), st.integers(1, 64), st.integers(1, 2000))
def test_the_grid_equals_cutting_a_video_frame_by_frame(fps, stride, frames, length):
    grid, seconds = TimeGrid(float(fps), stride, frames), float(length / fps)
    snippets = [range(first, first + frames) for first in range(0, length, stride)]
    middles = [float((sum(snippet) + Fraction(frames, 2)) / frames / fps) for snippet in snippets]
    assert grid.steps_in(seconds) == len(snippets)
    np.testing.assert_allclose(grid.centres(len(snippets)), middles)
    assert grid.duration(len(snippets)) == pytest.approx(float(snippets[-1].stop / fps))
    whole = sum(snippet.stop <= length for snippet in snippets)
    assert grid.fits(len(snippets), seconds) and grid.fits(whole, seconds)
    assert not grid.fits(len(snippets) + 2 + int(fps / stride), seconds)


@pytest.mark.parametrize("grid", [(0, 8, 8), (np.nan, 8, 8), (30, np.inf, 8), (30, 8, -8), (30, 0.01, 1e6)])
def test_an_impossible_grid_is_refused(grid):
    with pytest.raises(InputError, match="feat_stride"):
        TimeGrid(*grid)


@given(grids, st.floats(0, 1e5))
def test_seconds_survive_the_round_trip(grid, seconds):
    assert grid.to_seconds(grid.to_steps(seconds)) == pytest.approx(seconds, abs=1e-6)


@given(grids, st.integers(1, 16))
def test_a_pooled_step_stands_at_the_mean_of_its_parts(grid, factor):
    parts = grid.centres(3 * factor).reshape(3, factor)
    np.testing.assert_allclose(grid.pooled(factor).centres(3), parts.mean(axis=1))


@given(grids, st.integers(1, 10_000))
def test_features_fit_their_own_duration(grid, steps):
    assert grid.fits(steps, grid.duration(steps))


@pytest.mark.parametrize(
    ("steps", "fits"), [(1347, True), (1350, True), (675, False), (1125, False), (1360, False)]
)
def test_padding_is_allowed_but_another_stride_or_rate_is_not(steps, fits):
    assert TimeGrid(30, 4, 16).fits(steps, 180) == fits
