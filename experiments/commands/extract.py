"""Fill a study's feature cache, or write the features of loose videos.

A loose video gives OUT/<stem>.npy (steps × channels, the streams side by side) and a <stem>.json that says
how it was made. One that a study lists keeps its crop, face and cache. Several jobs may run the same
command at once: they share the videos out.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryFile

import docstring_parser

from dyadscope.behaviour.copies import video_digest
from dyadscope.behaviour.extraction import for_sources, with_features
from dyadscope.behaviour.membership import study_members
from dyadscope.errors import Problems, require
from dyadscope.features.blocks import BlockFeatures
from dyadscope.features.extraction import blocks_of, duration_of, features_of, fill_cache
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import Signature, signature
from dyadscope.features.spool import write_header
from dyadscope.features.stored import Features
from dyadscope.io.cache import default_cache
from dyadscope.io.outputs import Outputs
from dyadscope.io.storage import to_json, within
from dyadscope.media.probe import SOUND_SUFFIXES
from dyadscope.media.source import MAIN_SOUND, MAIN_VIDEO, Source
from experiments.arguments import command_parser
from experiments.task import task_of_study

_CHUNK = 2048  # steps


def main(args: list[str]) -> None:
    options = _parser().parse_args(args)
    settings = ExtractSettings(
        **{field.name: getattr(options, field.name) for field in fields(ExtractSettings)}
    )
    if any(path.is_dir() for path in options.inputs):
        require(len(options.inputs) == 1, "Name one study, or any number of videos.")
        require(not options.crop, "--crop is for loose videos. In a study, give each recording its crop.")
        _study(options.inputs[0], settings, options)
    else:
        _loose(options.inputs, settings, options)


def _study(root: Path, settings: ExtractSettings, options: argparse.Namespace) -> None:
    require(not (options.out and options.cache), "For a study, --out is the cache. Give only one of the two.")
    cache = options.out or options.cache or default_cache(root)
    task_of_study(root).extract(root, cache, settings, options.shard, options.devices)
    print(cache)


def _loose(videos: list[Path], settings: ExtractSettings, options: argparse.Namespace) -> None:
    out = options.out or Path("features")
    members, by_cache = study_members([video for video in videos if video.is_file()]), defaultdict(list)
    # Any of a recording's cameras and recorders stands for all of them.
    several = {video for video, (_, own) in members.items() if any(len(item.sources) > 1 for item in own)}
    whole = {item: members[video][0] for video in videos if video in several for item in members[video][1]}
    require(
        not (whole and options.crop), "--crop is for loose videos. In a study, give each camera its crop."
    )
    videos = [video for video in dict.fromkeys(videos) if video not in several]
    names = [*(video.stem for video in videos), *(item.name for item in whole)]
    stem, count = Counter(map(str.casefold, names)).most_common(1)[0]
    require(count == 1, f"{count} videos are named {stem}, so their features would be too. Rename them.")
    videos = videos[options.shard]
    for video in videos:
        root, recordings = members.get(video, (None, []))
        sources = {
            replace(one, path=video, crop=options.crop or one.crop, offset=None)
            for item in recordings
            for one in item.sources.values()
        }
        require(
            len(sources) < 2, f"{video} has several crops or faces in {root}. Extract that study instead."
        )
        cache = options.cache or (default_cache(root) if root else within(out, out / "cache"))
        by_cache[cache].append(sources.pop() if sources else Source(video, options.crop))
    kinds = [*map(_kind, videos), *(name for item in whole for name in item.sources)]
    settings = for_sources(settings, kinds)
    problems, made_by = Problems(), signature(settings)
    for cache, own in by_cache.items():
        # Only streams with rates of their own may be lacking from a file.
        wanted = {
            source: for_sources(settings, [_kind(source.path)]).streams
            if settings.has_own_rates
            else settings.streams
            for source in own
        }
        for source, entries in fill_cache(wanted, settings, cache, problems, options.devices).items():
            with problems.collect():
                features = features_of(blocks_of(entries, settings), settings, duration_of(entries))
                record = made_by | _layout(features, [source]) if settings.has_own_rates else made_by
                print(_write(out, source.path.stem, source, features, record))
    for item, root in list(whole.items())[options.shard]:
        with problems.collect():
            cache = options.cache or default_cache(root)
            (done,) = with_features([replace(item, features=None)], settings, cache, devices=options.devices)
            assert item.main
            record = made_by | _layout(done.stored, item.sources.values())
            print(_write(out, item.name, item.main, done.stored, record))
    problems.raise_errors()


def _kind(path: Path) -> str:
    return MAIN_SOUND if path.suffix.lower() in SOUND_SUFFIXES else MAIN_VIDEO


def _layout(features: Features, sources: Iterable[Source]) -> Signature:
    """Which channels come from which stream of which source, and the digests that identify those files."""
    blocks = features.blocks if isinstance(features, BlockFeatures) else ()
    return {
        "channels": [block.stored.channels for block in blocks],
        "blocks": [[block.stream, block.source] for block in blocks],
        "digests": [video_digest(source.path) for source in sources],
    }


def _write(out: Path, name: str, source: Source, features: Features, made_by: Signature) -> Path:
    path = out / f"{name}.npy"
    record = {path.with_suffix(".json"): to_json(made_by | {"crop": source.crop}).encode()}
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=out) as array:  # an hour's features would fill much memory
        write_header(array, features.steps, features.channels)
        for start in range(0, features.steps, _CHUNK):
            array.write(features.read(start, start + _CHUNK).astype("<f2").tobytes())
        Outputs(out, [f"{video_digest(source.path)} {source.crop}"]).write({path: array}, record)
    return path


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("extract", __doc__)
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="STUDY|VIDEO")
    add("--out", type=Path, help="a study's cache, or the folder for loose videos (default: features)")
    add("--cache", type=Path, help="the cache of loose videos (default: OUT/cache)")
    add("--crop", type=_crop, metavar="LEFT,TOP,WIDTH,HEIGHT", help="the part of loose videos to use")
    add("--devices", nargs="+", metavar="DEVICE", help="such as cpu, cuda:1 or mps (default: every GPU)")
    add(
        "--shard",
        type=_shard,
        default="0/1",
        metavar="I/N",
        help="take every N-th video, from the I-th (from 0)",
    )
    described = {
        one.arg_name: one.description for one in docstring_parser.parse(ExtractSettings.__doc__).params
    }
    for field in fields(ExtractSettings):
        default, many = field.default, field.name == "streams"
        shown = " ".join(default) if isinstance(default, tuple) else default
        add(
            f"--{field.name}",
            type=str if many else int if default is None else type(default),
            nargs="+" if many else None,
            default=default,
            help=f"{described[field.name]}" + f" (default: {shown})" * (default is not None),
        )
    return parser


def _crop(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(, *\d+){3}", text):
        raise argparse.ArgumentTypeError("write four whole numbers: left,top,width,height")
    return tuple(map(int, text.split(",")))


def _shard(text: str) -> slice:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)) or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError("write I/N, with I from 0 to N - 1")
    return slice(int(match[1]), None, int(match[2]))
