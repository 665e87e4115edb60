"""A drawn face in the 68-point scheme, as OpenFace would write it, and Tobii exports of looks at it."""

import numpy as np
from gaze_studies import write_rows

# Places on the face below, which is 100 pixels wide and centred on (0, 0).
TARGETS = {
    "outside": (120, -40),
    "nose": (0, 8),
    "left eye": (22, -18),
    "right eye": (-22, -18),
    "mouth": (0, 35),
    "jaw": (0, 62),
}


def _oval(x, y, width, height, count):
    angles = np.linspace(np.pi, 3 * np.pi, count, endpoint=False)
    return np.c_[x + width * np.cos(angles), y + height * np.sin(angles)]


_JAW = np.linspace(np.pi, 0, 17)
FACE = np.vstack(
    [
        np.c_[50 * np.cos(_JAW), 80 * np.sin(_JAW) - 18],
        np.linspace((-38, -30), (-10, -30), 5),
        np.linspace((10, -30), (38, -30), 5),
        np.linspace((0, -18), (0, 8), 4),
        np.linspace((-9, 15), (9, 15), 5),
        _oval(-22, -18, 9, 3, 6),
        _oval(22, -18, 9, 3, 6),
        _oval(0, 35, 18, 7, 12),
        _oval(0, 35, 12, 2, 8),
    ]
)


def write_openface(path, sightings, stamp=0.04):
    """`sightings` are (frame from 0, face id, the face's centre or None where it was not found)."""
    header = [
        "frame",
        "face_id",
        "timestamp",
        "success",
        *(f"{axis}_{n}" for axis in "xy" for n in range(68)),
    ]
    rows = [
        [
            frame + 1,
            face,
            round(frame * stamp, 3),
            int(centre is not None),
            *(FACE + (centre or (0, 0))).T.ravel().round(1),
        ]
        for frame, face, centre in sightings
    ]
    write_rows(path, ", ".join(header), rows)


def write_studio3(path, name, points, place, start_ms=7350, lose_every=11):
    """A 120 Hz export with a point for each 0.2 s, as a share of the video's size, or None for a lost step.

    The video stands at `place` on the screen from `start_ms`, after a second of instructions.
    """
    header = "ParticipantName RecordingTimestamp MediaName MediaPosX_(ADCSpx) MediaPosY_(ADCSpx) MediaWidth"
    header += " MediaHeight GazePointX_(ADCSpx) GazePointY_(ADCSpx) ValidityLeft ValidityRight"
    lines, rng = [[column.replace("_", " ") for column in header.split()]], np.random.default_rng(0)
    for sample in range(-120, 24 * len(points)):
        share = points[sample // 24] if sample >= 0 else (0.5, 0.5)
        media = [f"{name}.mp4", *place] if sample >= 0 else ["instructions.png", 0, 0, 1920, 1080]
        if share is None or sample % lose_every == 0:
            gaze = [0, 0, 4, 4]
        else:
            gaze = [
                *(np.multiply(share, place[2:]) + place[:2] + rng.normal(0, 1.5, 2)).round().astype(int),
                0,
                0,
            ]
        lines.append([name, round(start_ms + sample * 1000 / 120), *media, *gaze])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))


def write_interview(root, name, script, place=(240, 60, 1280, 960)):
    """Gaze and landmarks for a 640 × 480 video of a drifting face. `script` has a region for each step."""
    centres = [(200 + step % 50 * 4, 220) for step in range(len(script))]
    write_openface(
        root / "landmarks" / f"{name}.csv", [(f, 0, centres[f // 5]) for f in range(5 * len(script))]
    )
    points = [
        look and np.add(TARGETS[look], centre) / (640, 480)
        for look, centre in zip(script, centres, strict=True)
    ]
    write_studio3(root / "gaze" / f"{name}.tsv", name, points, place)
