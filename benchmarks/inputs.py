"""Generated inputs. Each writer fills a new folder with `count` recordings of about `seconds` each."""

import json
import tempfile
from itertools import count as turns
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from dyadscope.behaviour import simulation
from dyadscope.gaze.simulation import simulate as simulate_gaze
from dyadscope.media.probe import probe

SEED = 2404  # not the simulators' default, on which the defaults were developed
BEHAVIOURS = ["look_face", "look_object", "smile", "vocal"]
EVENTS_A_MINUTE = 100
RECORDINGS_A_CHILD = 6  # the paper has 349 of 59
TRACKER_HZ = 120

Marks = list[tuple[float, str, str]]


def feature_study(root: Path, count: int, seconds: float) -> None:
    """An ActivityNet study of 2048 channels, half of it for testing.

    Simulating is slow, so each recording joins pieces of a small simulated study, drawn from its own side.
    """
    rng, pieces, database = np.random.default_rng(SEED), -(-int(seconds) // 90), {}
    (root / "features").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        simulation.simulate(pool := Path(scratch), SEED, people=min(count, 30), seconds=seconds / pieces)
        document = json.loads((pool / "annotations.json").read_text())
        values = {name: np.load(pool / "features" / f"{name}.npy") for name in document["database"]}
    for number in range(count):
        child = number // min(RECORDINGS_A_CHILD, -(-count // 12))
        subset = ("train", "test")[child % 2]
        chosen = rng.choice(
            [name for name, one in document["database"].items() if one["subset"] == subset], pieces
        )
        starts = np.cumsum([0, *(len(values[name]) for name in chosen)]) * simulation.GRID.step_s
        parts = [(document["database"][name], start) for name, start in zip(chosen, starts, strict=False)]
        database[f"r{number}"] = {
            "subject": f"child{child}",
            "subset": subset,
            "duration": starts[-1],
            "ignore": [[a + start, b + start] for part, start in parts for a, b in part["ignore"]],
            "annotations": [
                event | {"segment": [round(time + start, 3) for time in event["segment"]]}
                for part, start in parts
                for event in part["annotations"]
            ],
        }
        joined = np.concatenate([values[name] for name in chosen])
        joined[0] = rng.permutation(joined[0])  # so that no two files are the same
        np.save(root / "features" / f"r{number}.npy", joined)
    (root / "annotations.json").write_text(json.dumps(document | {"database": database}))
    (root / "study.yaml").write_text("simulated: true\n")


def half_coded_study(root: Path, count: int, seconds: float) -> None:
    """A `feature_study` whose test half is uncoded. codes.json has all the codes."""
    feature_study(root, count, seconds)
    document = json.loads((root / "annotations.json").rename(root / "codes.json").read_text())
    for entry in document["database"].values():
        if entry.pop("subset") == "test":
            del entry["annotations"]
    (root / "annotations.json").write_text(json.dumps(document))


def coded_study(root: Path, count: int, seconds: float) -> None:
    """A lab's study of Observer exports, and another coder's BORIS project of the same recordings.

    Stated lengths and small features stand in for videos. files/ holds what the lab had before drafting.
    """
    rng, observations = np.random.default_rng(SEED), {}
    sheet, edges = ["recording,subject,codes,duration,sex"], 2 * round(EVENTS_A_MINUTE * seconds / 60 / 4)
    for folder in ("study/features", "files/features"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        name, child = f"r{number}", number // RECORDINGS_A_CHILD
        times = rng.uniform(0, seconds - 0.002 * edges, (len(BEHAVIOURS), edges))
        blurred = (times + rng.normal(0, 0.2, times.shape)).clip(0, times.max())
        lines = [f"{time};child;{label};{kind}\n" for time, label, kind in _marks(times)]
        export, features = root / "study" / f"{name}.txt", root / "study" / "features" / f"{name}.npy"
        export.write_text("Time_Relative_sf;Subject;Behavior;Event_Type\n" + "".join(lines), "utf-16")
        np.save(features, rng.random((int(seconds * 30 / 8), 2)).astype(np.float16))
        for path in (export, features):
            (root / "files" / path.relative_to(root / "study")).hardlink_to(path)
        observations[name] = {
            "events": [[time, "child", label, "", ""] for time, label, _ in _marks(blurred)]
        }
        sheet.append(f"{name},child{child},{export.name},{seconds},{'FM'[child % 2]}")
    ethogram = {label: {"code": label, "type": "State event"} for label in BEHAVIOURS}
    (root / "other.boris").write_text(json.dumps({"behaviors_conf": ethogram, "observations": observations}))
    (root / "study" / "recordings.csv").write_text("\n".join(sheet))
    (root / "study" / "study.yaml").write_text(
        f"fps: 30\nfeat_stride: 8\nnum_frames: 8\nbehaviours: {BEHAVIOURS}\n"
    )


def _marks(times: np.ndarray) -> Marks:
    """Starts and stops in turn, at least a millisecond apart, from a row of times for each behaviour."""
    apart = (np.sort(times) + 0.002 * np.arange(times.shape[1])).round(3)
    return sorted(
        (time, label, ("State start", "State stop")[index % 2])
        for label, row in zip(BEHAVIOURS, apart.tolist(), strict=True)
        for index, time in enumerate(row)
    )


def gaze_study(root: Path, count: int, seconds: float) -> None:
    simulate_gaze(root, SEED, people=count, seconds=seconds)


def tracker_export(root: Path, count: int, seconds: float, hertz: int = TRACKER_HZ, filled: int = 2) -> None:
    """export.tsv: Pro Lab's 102 columns, of which `filled` hold other measures of each sample."""
    header = ["Recording timestamp [ms]", "Eyetracker timestamp [μs]", "Participant name", "Sensor"]
    header += ["Gaze point X [DACS px]", "Gaze point Y [DACS px]", "Validity left", "Validity right"]
    header += [f"Presented Media {part} [px]" for part in ("position X", "position Y", "width", "height")]
    header += [f"Measure {number}" for number in range(102 - len(header))]
    rng, tails = np.random.default_rng(SEED), []
    for lost in rng.random(5000) < 0.1:
        point = "\t\tInvalid\tInvalid" if lost else "{}\t{}\tValid\tValid".format(*rng.integers(1, 1080, 2))
        measures = [f"{value:.4f}".replace(".", ",") for value in rng.random(filled)] + [""] * (90 - filled)
        tails.append("\t".join(["Eye Tracker", point, "240\t0\t1440\t1080", *measures]))
    clocks = [
        f"{sample * 1000 // hertz}\t{5_000_000_000 + sample * 1_000_000 // hertz}"
        for sample in range(round(seconds * hertz))
    ]
    root.mkdir(parents=True)
    with (root / "export.tsv").open("w", encoding="utf-8", newline="\r\n") as file:
        print(*header, sep="\t", file=file)
        for person in range(count):
            file.writelines(
                f"{clock}\t{person:03}\t{tails[row % 5000]}\n" for row, clock in enumerate(clocks)
            )


def videos(root: Path, count: int, seconds: float) -> None:
    """720p H.264 at 25 frames/s and 3 Mbit/s, of a drifting texture."""
    import av

    root.mkdir(parents=True)
    texture = np.random.default_rng(SEED).integers(0, 256, (90, 160, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(clip := root / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, options={"preset": "veryfast"})
        stream.width, stream.height, stream.bit_rate = 1280, 720, 3_000_000
        for shift in range(50):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, 2 * shift, 1), "rgb24")))
        container.mux(stream.encode())
    for number in range(count):
        looped(clip, root / f"v{number}.mp4", seconds)
    clip.unlink()


def sound_study(root: Path, count: int, seconds: float) -> None:
    """Noise with high and low tones, each a coded behaviour. Half of the children are tested."""
    rng, rate, database = np.random.default_rng(0), 16_000, {}
    (root / "audio").mkdir(parents=True)
    for number in range(count):
        sound, annotations = rng.normal(0, 0.02, round(rate * seconds)), []
        for start in np.arange(0, seconds - 2, 2) + rng.uniform(0, 1):
            (label, pitch), length = [("high", 900), ("low", 200)][rng.integers(2)], rng.uniform(0.2, 0.9)
            tone = np.sin(2 * np.pi * pitch * rng.uniform(0.8, 1.2) * np.arange(round(rate * length)) / rate)
            sound[round(rate * start) :][: len(tone)] += 0.05 * tone
            annotations.append({"label": label, "segment": [start, start + length]})
        wavfile.write(root / f"audio/c{number}.wav", rate, (32767 * sound).astype(np.int16))
        subset = "test" if number % 2 else "train"
        database[f"c{number}"] = {"duration": seconds, "subset": subset, "annotations": annotations}
    (root / "annotations.json").write_text(json.dumps({"database": database}))


def looped(source: Path, target: Path, seconds: float) -> Path:
    """A video repeated to a length, without encoding it again."""
    import av

    length = probe(source).duration
    with av.open(source) as clip, av.open(target, "w") as copy:
        copy.metadata["title"] = target.name  # so that no two copies share a cache entry
        originals = [clip.streams.video[0], *clip.streams.audio[:1]]
        streams = {stream.index: copy.add_stream_from_template(stream) for stream in originals}
        for turn in turns():
            clip.seek(0)
            for packet in clip.demux(originals):
                if (
                    packet.dts is None
                    or packet.pts is None
                    or not 0 <= packet.pts * packet.time_base < length
                ):
                    continue
                shift = round(turn * length / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                if packet.pts * packet.time_base < seconds - 1e-6:
                    packet.stream = streams[packet.stream.index]
                    copy.mux(packet)
            if (turn + 1) * length >= seconds - 1e-6:
                break
    return target
