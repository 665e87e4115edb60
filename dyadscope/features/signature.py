"""All that features depend on besides the video, so that a run is fed only the kind it learnt from."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.features.weights import FOLDER_VARIABLE, sha256
from dyadscope.text import read_json

FORMAT = 1  # raised whenever the same video, settings and weights would give other values

Signature = dict[str, Any]

# These say whom to look at and how to round, not what a channel means.
_FREE = ("face", "precision")


def signature(settings: ExtractSettings) -> Signature:
    """Plain JSON values. Fetches the weights if they are not at hand."""
    streams = {
        name: {
            "grid": asdict(settings.grid),
            **{option: getattr(settings, option) for option in STREAMS[name].options},
            "weights": [sha256(path) for path in STREAMS[name].files(settings)],
        }
        for name in settings.streams
    }
    given = asdict(settings) | {"streams": list(settings.streams)}
    return {"format": FORMAT, "settings": given, "streams": streams}


def settings_of(stored: Signature) -> ExtractSettings:
    """The settings behind a run's features, provided that they give the same features on this machine."""
    settings = stated_settings(stored, "The run's record of its features")
    difference = _difference(signature(settings), stored)
    require(
        not difference,
        f"Features made here would differ from the run's: {difference}. "
        f"Set {FOLDER_VARIABLE} to the weights that the run was trained with, or train again.",
    )
    return settings


def stated_settings(stored: Signature, source: object) -> ExtractSettings:
    """The settings that a signature names, whatever weights are at hand."""
    try:
        return ExtractSettings(**stored["settings"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{source} is damaged, or from a later release. Upgrade dyadscope.") from None


def require_same_features(path: Path, stored: Signature | None) -> None:
    """Refuse a loose .npy whose record, if `extract` left one beside it, is not the run's."""
    if stored and (found := signature_beside(path)):
        difference = _difference(found, stored)
        require(
            not difference,
            f"{path} differs from the run's features: {difference}. Give predict the video instead.",
        )


def signature_beside(path: Path) -> Signature | None:
    record = path.with_suffix(".json")
    found = read_json(record) if record.is_file() else None
    return found if isinstance(found, dict) and {"format", "settings", "streams"} <= found.keys() else None


def _difference(found: Signature, wanted: Signature) -> str:
    pairs = [("the format", found.get("format"), wanted.get("format"))]
    pairs.append(("the streams", ", ".join(found["streams"]), ", ".join(wanted.get("streams", ()))))
    if pairs[-1][1] == pairs[-1][2]:
        pairs += [
            (f"the {key} of {name}", found["streams"][name].get(key), value)
            for name, recipe in wanted["streams"].items()
            for key, value in recipe.items()
            if key not in _FREE
        ]
    return next((f"{what}: {ours}, not {theirs}" for what, ours, theirs in pairs if ours != theirs), "")
