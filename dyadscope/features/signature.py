"""A record of how features were made, so that a run is given only the kind that it was trained on."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.features.blocks import Block, BlockFeatures
from dyadscope.features.settings import ExtractSettings, FFmpegDownmix
from dyadscope.features.stored import Features
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.io.text import read_json
from dyadscope.io.weights import FOLDER_VARIABLE, weights_digest

FORMAT = 1  # of all streams' values. A change to one stream is a new key in its recipe

Signature = dict[str, Any]

_KEYS = ("format", "settings", "streams")
# These say whom to look at and how to round, not what a channel means.
_FREE = ("face", "precision")


def signature(settings: ExtractSettings) -> Signature:
    """Describe the features that `settings` give, as JSON values. Downloads the weights if need be."""
    given = asdict(settings) | {"streams": list(settings.streams)}
    return {"format": FORMAT, "settings": given, "streams": recipes(settings, settings.streams)}


def recipes(settings: ExtractSettings, streams: Sequence[str]) -> dict[str, dict[str, Any]]:
    """All that each stream's values depend on, besides the recording."""
    weights = cache(lambda files: [weights_digest(path) for path in files(settings)])
    return {
        name: {
            **({"rate": spec.rate} if spec.rate else {"grid": asdict(settings.stored_grid(name))}),
            **{option: value for option in spec.options if (value := getattr(settings, option))},
            "weights": weights(spec.files),
        }
        for name, spec in ((name, STREAMS[name]) for name in streams)
    }


def settings_of(stored: Signature) -> ExtractSettings:
    """The settings behind a run's features, provided that they give the same features on this machine."""
    settings = stated_settings(stored, "The run's record of its features")
    remedy = f"Set {FOLDER_VARIABLE} to the weights that the run was trained with, or train again."
    _require_same(signature(settings), stored, "Features made here would differ from the run's", remedy)
    return settings


def stated_settings(stored: Signature, source: object) -> ExtractSettings:
    """The settings that a signature names, whatever weights are at hand."""
    try:
        audio = stored["streams"].get("audio")
        return (FFmpegDownmix if audio and "downmix" not in audio else ExtractSettings)(**stored["settings"])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"{source} is damaged, or from a later release. Upgrade dyadscope.") from None


def require_same_features(path: Path, stored: Signature | None) -> None:
    """Refuse a loose .npy whose record, if `extract` left one beside it, is not the run's."""
    if stored and (found := signature_beside(path)):
        remedy = "Give predict the video instead."
        _require_same(found, stored, f"{path} differs from the run's features", remedy)


def require_same_signature(found: Signature | None, wanted: Signature | None, what: str) -> None:
    """Refuse the features of `what`, such as a study, if they and the run's are known to differ."""
    if found and wanted:
        remedy = "Extract them with the run's settings, or give the videos instead."
        _require_same(found, wanted, f"The features of {what} differ from the run's", remedy)


def shared_signature(paths: Sequence[Path]) -> Signature | None:
    """How a study's feature files were made, if `extract` left its record beside each. All must agree."""
    records = {path: record for path in paths if (record := signature_beside(path))}
    if not records:
        return None
    first, wanted = max(records.items(), key=lambda pair: len(pair[1]["streams"]))
    stated_settings(wanted, first.with_suffix(".json"))
    for path, record in records.items():
        _require_same(record, wanted, f"{path} differs from {first.name}", "Extract all in one way.")
    return {key: wanted[key] for key in _KEYS} if len(records) == len(paths) else None


def signature_beside(path: Path) -> Signature | None:
    record = path.with_suffix(".json")
    found = read_json(record) if record.is_file() else None
    if not isinstance(found, dict) or not set(_KEYS) <= found.keys():
        return None
    require(_has_recipes(found), f"{record} is damaged. Extract its video again.")
    return found


def open_extracted(path: Path) -> Features | None:
    """Open a .npy with the clock and the streams that `extract` recorded beside it, if it did."""
    if not (record := signature_beside(path)):
        return None
    settings = stated_settings(record, beside := path.with_suffix(".json"))
    stored = Features.open([path], settings.grid)
    if not settings.has_own_rates:
        return stored
    widths = record.get("channels")
    named = record.get("blocks") or [
        [stream, ""] for stream in settings.streams
    ]  # each stream, and its source
    require(
        isinstance(widths, list)
        and isinstance(named, list)
        and all(isinstance(pair, list) and len(pair) == 2 and pair[0] in settings.streams for pair in named)
        and len(widths) == len(named)
        and all(type(width) is int and width > 1 for width in widths)
        and sum(widths) == stored.channels,
        f"{beside} does not describe the channels of {path.name}. Extract its video again.",
    )
    columns = pairwise(accumulate(widths or (), initial=0))
    blocks = [
        Block(stream, stored, str(source), columns=own)
        for (stream, source), own in zip(named, columns, strict=True)
    ]
    return BlockFeatures.of(blocks, stored.grid, stored.steps)


def _has_recipes(found: Any) -> bool:
    streams = found.get("streams") if isinstance(found, dict) else None
    return isinstance(streams, dict) and all(isinstance(recipe, dict) for recipe in streams.values())


def _require_same(found: Signature, wanted: Signature, problem: str, remedy: str) -> None:
    require(_has_recipes(wanted), "The run's record of its features is damaged. Copy the run again.")
    pairs = [("the format", found.get("format"), wanted.get("format"))]
    streams = wanted["streams"]
    heard = {name: one for name, one in streams.items() if name in STREAMS and STREAMS[name].hears}
    if list(found["streams"]) == list(heard) and any("rate" in one for one in heard.values()):
        streams = heard  # of sound files, which lack the rest
    pairs.append(("the streams", ", ".join(found["streams"]), ", ".join(streams)))
    if pairs[-1][1] == pairs[-1][2]:
        pairs += [
            (f"the {key} of {name}", found["streams"][name].get(key), recipe.get(key))
            for name, recipe in streams.items()
            for key in recipe | found["streams"][name]
            if key not in _FREE
        ]
    for what, ours, theirs in pairs:
        require(ours == theirs, f"{problem}: {what}: {ours}, not {theirs}. {remedy}")
