"""What can be seen and heard in each recording of a behaviour study. It needs no codes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dyadscope.behaviour.extraction import streams_by_source
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems, listed
from dyadscope.faces.answers import NOBODY, UNANSWERED
from dyadscope.faces.dyad import Dyad, child_and_adult
from dyadscope.faces.sightings import Sightings
from dyadscope.features.blocks import Block, BlockFeatures
from dyadscope.features.extraction import SIGHTINGS, Entries, blocks_of, duration_of, fill_cache
from dyadscope.features.face_question import FaceQuestion
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.stored import Features
from dyadscope.features.streams import people
from dyadscope.features.streams.catalogue import LOUDNESS
from dyadscope.media.source import Source

_OPEN = "not said"
_CHUNK = 8192  # steps
_ABOVE_DB = 10
_SELDOM, _MUCH, _QUIET_DB = 0.5, 0.1, -55
_PRESENCE = {"face_shape": "child_seen", "adult_shape": "adult_seen", "relative_gaze": "both_seen"}


@dataclass
class Row:
    """One file of one recording. Shares are of its length, and None where it cannot say."""

    recording: str
    source: str
    file: str
    seconds: float
    face: str | None = None  # the answer that was applied
    child_seen: float | None = None
    adult_seen: float | None = None
    both_seen: float | None = None
    others_seen: float | None = None  # faces that are neither's
    blank: float | None = None  # a picture of one colour, or ready-made features that are all 0
    sound: float | None = None  # not muted
    above_background: float | None = None
    loud_db: float | None = None  # the 99th centile of the level, from full scale


@dataclass
class Description:
    rows: list[Row] = field(default_factory=list)
    question: FaceQuestion = field(default_factory=FaceQuestion)
    # For each row whose faces are settled: its video, the file of its sightings, and who is who.
    cameras: list[tuple[Row, Source, Path, Dyad]] = field(default_factory=list)
    ready_made: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        found: dict[str, list[str]] = defaultdict(list)
        for row, *_, dyad in self.cameras:
            for notice in dyad.notices:
                found[notice.replace("`describe`", "the pictures")].append(row.file)
        for row in self.rows:
            unseen = row.child_seen is not None and row.child_seen < _SELDOM and row.face != NOBODY
            for text, holds in {
                "The child's face is seen for less than half of the time": unseen,
                "Faces that count as neither person's are in view for over a tenth of the time": (
                    (row.others_seen or 0) > _MUCH
                ),
                "Over a tenth of the time is blank": (row.blank or 0) > _MUCH,
                "There is no sound": row.sound == 0,
                "The sound is muted for over a tenth of the time": 0 < (row.sound or 0) < 1 - _MUCH,
                "The sound is very quiet": (row.loud_db or 0) < _QUIET_DB,
            }.items():
                found[text] += [row.file] * holds
        found["Ready-made features do not say what is seen or heard"] = self.ready_made
        return [f"{text}: {listed(names)}." for text, names in found.items() if names]


def describe(recordings: Sequence[Recording], cache: Path, problems: Problems) -> Description:
    """Extract the default streams, as training would, and measure each file. Bad ones go to `problems`."""
    settings, description = ExtractSettings(), Description()
    wanted: dict[Source, list[str]] = defaultdict(list)
    for item in (item for item in recordings if not item.features):
        for name, source in item.sources.items():
            wanted[replace(source, offset=None)] += _streams(item, name, settings)
    found = fill_cache(wanted, settings, cache, problems) if wanted else {}
    for item in recordings:
        if item.features:
            _add_features(description, item, item.features)
            continue
        for name, source in item.sources.items():
            if entries := found.get(replace(source, offset=None)):
                with problems.collect(str(source.path)):
                    own = {stream: entries[stream] for stream in _streams(item, name, settings)}
                    row = Row(item.name, name, source.path.name, round(duration_of(own), 2))
                    _add_file(description, row, source, own, settings)
    # Until a camera's question is answered, even a lone face in it may be the adult's.
    asked = {(source.camera, UNANSWERED) for source in description.question.stills}
    for row, *_ in description.cameras:
        if (row.source, row.face) in asked:
            row.face = _OPEN
            row.child_seen = row.adult_seen = row.both_seen = row.others_seen = None
    description.cameras = [one for one in description.cameras if one[0].face != _OPEN]
    return description


def _streams(item: Recording, name: str, settings: ExtractSettings) -> list[str]:
    """Those that training takes from the source, with all of its faces in place of the chosen ones'."""
    own = streams_by_source(item, settings.streams, None)[name]
    return list(dict.fromkeys(SIGHTINGS if one in people.STREAMS else one for one in own))


def _add_file(
    description: Description, row: Row, source: Source, entries: Entries, settings: ExtractSettings
) -> None:
    if faces := entries.pop(SIGHTINGS, None):
        seen, face = Sightings.load(faces.path), settings.face_of(source)
        dyad = child_and_adult(seen, face)
        child, adult = seen.frames[dyad.child], seen.frames[dyad.adult]
        others = np.unique(np.delete(seen.frames, np.r_[dyad.child, dyad.adult]))
        row.face = face
        row.child_seen, row.adult_seen, row.both_seen, row.others_seen = (
            len(frames) / int(seen.extent[0])
            for frames in (child, adult, np.intersect1d(child, adult), others)
        )
        description.cameras.append((row, source, faces.path, dyad))
        if dyad.undecided:
            description.question.add(source, seen, dyad.undecided)
    _measure(row, blocks_of(entries, settings))
    description.rows.append(row)


def _add_features(description: Description, item: Recording, features: Features) -> None:
    blocks = features.blocks if isinstance(features, BlockFeatures) else ()
    for source in dict.fromkeys(block.source for block in blocks) or [""]:
        row = Row(item.name, source or "features", features.paths[0].name, round(item.duration, 2))
        _measure(row, [block for block in blocks if block.source == source])
        description.rows.append(row)
    if not blocks:
        starts = range(0, features.steps, _CHUNK)
        filled = sum(int(features.read(start, start + _CHUNK).any(axis=1).sum()) for start in starts)
        row.blank = 1 - filled / features.steps
        description.ready_made.append(row.file)


def _measure(row: Row, blocks: Sequence[Block]) -> None:
    for block in (one for one in blocks if one.stream in (*_PRESENCE, "scene_motion", "sound_spectrum")):
        parts = (block.rows(start, start + _CHUNK) for start in range(0, block.stored.steps, _CHUNK))
        table = np.vstack([np.column_stack([share, values[:, LOUDNESS]]) for share, values in parts])
        present = float(table[:, 0].mean())
        if block.stream in _PRESENCE:
            setattr(row, _PRESENCE[block.stream], present)
        elif block.stream == "scene_motion":
            row.blank = 1 - present
        else:
            row.sound, levels = present, 10 * table[table[:, 0] > 0, 1:].max(axis=1)
            if len(levels):
                background, row.loud_db = np.percentile(levels, [10, 99]).tolist()
                row.above_background = int((levels > background + _ABOVE_DB).sum()) / len(table)
