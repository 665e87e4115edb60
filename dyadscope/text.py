"""Reading users' text files: plain, JSON and YAML."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

import charset_normalizer
import yaml

from dyadscope.errors import InputError

# What labs' tools and spreadsheets write, in order of preference. Codes and numbers are not prose,
# so how plausible the text looks says nothing.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def recognise(data: bytes, source: object) -> charset_normalizer.CharsetMatch:
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{source}: this is not a text file that can be read. Save it as UTF-8 text.")
    return match


def decode(data: bytes, source: object) -> str:
    return str(recognise(data, source))


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            raise InputError(f"{path}: {_repeated([key for key, _ in pairs])}")
        return mapping

    try:
        return json.loads(read_text(path), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}, {place}: not valid JSON ({error.msg}). Correct it there.") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a dyadscope file.") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Any:
    """Every scalar comes back as text, so `007` and `no` stay as typed and no tag can run code."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML. Correct it here:\n{error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a dyadscope file.") from None


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            problem = _repeated([key.value for key, _ in node.value])
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return mapping


def _repeated(keys: list[str]) -> str:
    return f"{Counter(keys).most_common(1)[0][0]!r} is given twice in one place. Keep one of them."
