"""Stills of a video with its faces marked, for a person to look at."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dyadscope.faces.sightings import FPS, Sightings
from dyadscope.media.extras import optional
from dyadscope.media.probe import Video
from dyadscope.media.stills import read_stills

_TILE, _ACROSS, _CAPTION = (480, 300), 3, 26
_COLOURS = ((255, 220, 0), (0, 200, 255))


class Still(NamedTuple):
    caption: str
    frame: np.ndarray  # RGB, in displayed pixels
    marks: Mapping[str, np.ndarray]  # a face's x, y and size, by its label


def stills_of(video: Video, seen: Sightings, people: Mapping[str, np.ndarray], count: int) -> list[Still]:
    """Stills spread over the frames that show everyone, or else some of each. `people` has their rows."""
    frames = [seen.frames[rows] for rows in people.values() if len(rows)]
    shared = (
        np.flatnonzero(np.bincount(np.concatenate(frames)) == len(frames)) if frames else np.zeros(0, int)
    )
    pools = [shared] if len(shared) else frames or [np.arange(seen.extent[0])]
    each = max(count // len(pools), 1)
    shares = (np.arange(each) + 0.2) / (each - 0.2 + 0.2 * (each == 1))
    chosen = np.unique([pool[int(share * (len(pool) - 1))] for pool in pools for share in shares])
    times = (chosen + 0.5) / FPS
    return [
        Still(
            f"{video.path.name}, {time:.0f} s",
            picture,
            {
                name: seen.places[row]
                for name, rows in people.items()
                for row in rows[seen.frames[rows] == frame]
            },
        )
        for frame, time, picture in zip(chosen, times, read_stills(video, times.tolist()), strict=True)
    ]


def contact_sheet(stills: Sequence[Still]) -> bytes:
    """A JPEG of the stills, in rows."""
    cv2, across = optional("cv2"), min(len(stills), _ACROSS)
    tiles = [_tile(still) for still in stills]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % across)
    sheet = np.vstack([np.hstack(tiles[first : first + across]) for first in range(0, len(tiles), across)])
    return cv2.imencode(".jpg", sheet[..., ::-1])[1].tobytes()


def _tile(still: Still) -> np.ndarray:
    cv2, tile = optional("cv2"), np.zeros((_TILE[1] + _CAPTION, _TILE[0] + 4, 3), np.uint8)
    scale = min(np.divide(_TILE, still.frame.shape[1::-1]))
    width, height = (max(int(scale * length), 1) for length in still.frame.shape[1::-1])
    picture = cv2.resize(still.frame, (width, height), interpolation=cv2.INTER_AREA)
    for label, place in still.marks.items():
        x, y, reach = scale * place * (1, 1, 0.38)
        left, top, colour = int(x - reach), int(y - reach), _COLOURS[label in ("adult", "2", "4", "6")]
        cv2.rectangle(picture, (left, top), (int(x + reach), int(y + reach)), colour, 2)
        corner = (max(left, 0), max(top, 28))
        (length, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.9, 2)
        cv2.rectangle(picture, corner, (corner[0] + length + 6, corner[1] - 28), colour, -1)
        cv2.putText(
            picture, label, (corner[0] + 3, corner[1] - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2
        )
    tile[_CAPTION:][:height, :width] = picture
    cv2.putText(tile, still.caption[-50:], (2, _CAPTION - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    return tile
