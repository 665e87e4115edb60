"""A study's answer to which face is the child's."""

from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import InputError, suggest
from dyadscope.faces.answers import answers_by_camera, as_text
from dyadscope.io.study_settings import Settings
from dyadscope.media.source import is_sound


def with_face(study: BehaviourStudy, settings: Settings, is_whole: bool) -> BehaviourStudy:
    """The study with study.yaml's `face` given to each camera that has none of its own."""
    face = as_text(settings.values.get("face") or "")
    answers, path = answers_by_camera(face) if face else {}, Path(settings.place)
    cameras = {name for item in study.recordings for name in item.sources if not is_sound(name)}
    for name in answers.keys() - {"", *cameras} if is_whole and cameras else ():
        raise InputError(f"face names {name!r}, which no recording has. {suggest(name, cameras)}")
    recordings = [
        replace(
            item,
            sources={
                name: replace(
                    source,
                    face=source.face or answers.get(name) or answers.get(""),
                    camera=name,
                    study_file=path,
                    is_only_camera=len(cameras) == 1,
                )
                if name in cameras
                else source
                for name, source in item.sources.items()
            },
        )
        for item in study.recordings
    ]
    return replace(study, recordings=tuple(recordings), face=face or None)
