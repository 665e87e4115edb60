"""One recording's raw gaze, as a tracker or a lab wrote it."""

from dataclasses import dataclass

import numpy as np

MAX_REGIONS = 256  # in a study. Each is a channel of every step.


@dataclass(frozen=True)
class Stimulus:
    """A stretch of time in which one stimulus kept one place on the screen, in screen pixels."""

    name: str  # empty where the export does not say
    start_s: float  # of its first sample, on the tracker's clock
    end_s: float  # of its last
    left: float
    top: float
    width: float
    height: float
    original_size: tuple[float, float] | None = None  # the media's own width and height


@dataclass(frozen=True, eq=False)
class GazeSamples:
    """One recording's gaze samples: points, regions or both. A lost sample keeps its time."""

    participant: str  # empty where the file does not say
    time_s: np.ndarray  # (n,) on the tracker's clock, never decreasing
    x: np.ndarray | None = None  # (n,) screen pixels; NaN, in both x and y, where lost
    y: np.ndarray | None = None
    regions: np.ndarray | None = None  # (n,) an index into `region_names`; -1 where lost
    region_names: tuple[str, ...] = ()  # sorted, in lower case
    media: tuple[Stimulus, ...] = ()  # in time order
    recording: str = ""  # tells apart the recordings of one participant, each with its own clock
    source: str = ""  # the file, for messages
    sheet: str = ""  # where a workbook has several with gaze

    def __len__(self) -> int:
        return len(self.time_s)

    @property
    def lost(self) -> np.ndarray:
        return np.isnan(self.x) if self.x is not None else np.asarray(self.regions) < 0
