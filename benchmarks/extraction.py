"""Time `dyadscope extract` on a video of yours, repeated to a given length without encoding it again.

    OMP_NUM_THREADS=1 python benchmarks/extraction.py VIDEO --seconds 25.6 --streams default rgb rgb,flow

Each row starts from an empty cache and includes loading the weights, but not imports. Peak memory is the
whole process's so far, so measure it with one row.
"""

import argparse
import resource
import tempfile
import time
from itertools import product
from pathlib import Path

import torch
from inputs import looped
from transformers import Dinov2Model, WhisperModel  # noqa: F401 (or the first row would pay for the import)

from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.streams.catalogue import DEFAULT_STREAMS
from dyadscope.media.probe import probe
from dyadscope.media.source import Source


def measure(videos: list[Path], settings: ExtractSettings) -> str:
    seconds = sum(probe(video).duration for video in videos)
    with tempfile.TemporaryDirectory() as cache:
        started, used = time.perf_counter(), time.process_time()
        extract([Source(video) for video in videos], settings, Path(cache))
        wall, cpu = time.perf_counter() - started, time.process_time() - used
    frames, peak = seconds * settings.fps, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{settings.precision}  {seconds:.0f} s in {len(videos)}: "
        f"{cpu / seconds:.3f} CPU s a second, {64 * cpu / frames:.2f} for 64 frames, "
        f"{frames / wall:.0f} frames/s, "
        f"{seconds / wall:.1f} × real time, peak {peak:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--seconds", type=float, default=25.6)
    parser.add_argument("--videos", type=int, default=1, help="how many copies to extract together")
    parser.add_argument("--streams", nargs="+", default=["default"], help="a row for each, such as rgb,flow")
    parser.add_argument("--precision", nargs="+", default=["auto"])
    parser.add_argument("--face", default="largest", help="which is the child's")
    options = parser.parse_args()
    print(f"{torch.get_num_threads()} threads, {torch.cuda.device_count()} GPUs")
    with tempfile.TemporaryDirectory() as folder:
        videos = [
            looped(options.video, Path(folder, f"{n}.mp4"), options.seconds) for n in range(options.videos)
        ]
        for streams, precision in product(options.streams, options.precision):
            named = DEFAULT_STREAMS if streams == "default" else streams
            found = measure(videos, ExtractSettings(streams=named, precision=precision, face=options.face))
            print(f"{streams:<16} {found}", flush=True)


if __name__ == "__main__":
    main()
