"""Whether a person has corrected a model's pre-codes."""

from collections.abc import Sequence
from pathlib import Path

from dyadscope.codes.observations import Observation
from dyadscope.codes.precodes import summary_path
from dyadscope.codes.stamps import Stamp, names_digest
from dyadscope.errors import InputError
from dyadscope.io.outputs import was_edited
from dyadscope.io.tables import read_table

REVIEWED = "reviewed_s"  # the column that marks the summary of a review


def with_review(observations: list[Observation], path: Path) -> list[Observation]:
    """Mark a review's final bouts as pre-codes, by the summary beside them. Other tables stay as they are."""
    if not (path.suffix.lower() == ".csv" and (summary := summary_path(path)).is_file()):
        return observations
    try:
        table = read_table(summary, ["recording", REVIEWED])
    except InputError:  # a lab's own file of that name
        return observations
    seconds = dict(zip(table.texts("recording"), table.numbers(REVIEWED).tolist(), strict=True))
    observations = with_summary(observations, path)
    for observation in (one for one in observations if one.name in seconds):
        observation.by_model, observation.reviewed = True, seconds[observation.name] > 0
    return observations


def with_summary(observations: list[Observation], path: Path) -> list[Observation]:
    """Add to a .csv of pre-codes what its summary has: recordings with no bout, and any missing stamp."""
    summary = summary_path(path)
    if not summary.is_file():
        return observations
    table = read_table(summary, ["recording"])
    digests, trained = (
        table.texts(name) if table.has(name) else [""] * len(table)
        for name in ("bouts_digest", "in_training")
    )
    behaviours = names_digest(set(table.texts("behaviour"))) if table.has("behaviour") else ""
    stamps = {
        name: str(Stamp(digest, mark.lower() == "yes", behaviours)) if digest else ""
        for name, digest, mark in zip(table.texts("recording"), digests, trained, strict=True)
    }
    names = {observation.name for observation in observations}
    if names <= stamps.keys():
        empty = [Observation(str(path), name, by_model=True) for name in stamps if name not in names]
        observations = observations + empty
    for observation in observations:
        observation.stamp = observation.stamp or stamps.get(observation.name, "")
        observation.listed = names <= stamps.keys()
    return observations


def mark_offsets(observations: Sequence[Observation], path: Path) -> None:
    """Give pre-codes that link no video the offset that the summary beside them states."""
    unplaced = [one for one in observations if one.by_model and not one.media]
    if unplaced and summary_path(path).is_file():
        table = read_table(summary_path(path), ["recording"])
        if table.has("offset_s"):
            offsets = dict(zip(table.texts("recording"), table.numbers("offset_s").tolist(), strict=True))
            for observation in unplaced:
                observation.offset = offsets.get(observation.name or observation.title)


def mark_corrected(observations: Sequence[Observation], path: Path, exported: bool) -> None:
    """Mark pre-codes that were edited: by their stamp, else the folder's record, else added events."""
    precodes = [(one, Stamp.parse(one.stamp)) for one in observations if one.by_model]
    edited = None if all(stamp for _, stamp in precodes) else was_edited(path)
    for observation, stamp in precodes:
        if stamp:
            observation.corrected = observation.reviewed or not stamp.matches(observation.codes, exported)
            observation.in_training = stamp.in_training
        elif edited is None:
            observation.corrected = not all(code.from_model for code in observation.codes)
        else:
            observation.corrected = edited
