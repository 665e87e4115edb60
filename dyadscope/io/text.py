"""Reading users' text files: plain, JSON and YAML. Whatever is wrong with one is an InputError."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import yaml

from dyadscope import limits
from dyadscope.errors import InputError, require

UTF_8 = ("ascii", "utf-8", "utf-8-sig")
# What labs' tools and spreadsheets write. Greek and Thai code pages would claim short Western files.
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1254", "cp1255", "cp1256", "mac_roman")
_ENCODINGS = (*UTF_8, "utf-16", "utf-16-le", "utf-16-be", *_CODE_PAGES, "cp932", "cp949", "gb18030", "big5")
_NOT_TEXT = "this is not a text file that can be read. Save it as UTF-8 text."
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_HALF_CHARACTER = "half of a character, such as \\ud83d, stands alone"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Repeated(list[Any]):
    """The values of a JSON key that is given more than once."""


def encoding_of(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    try:
        text = data.decode(encoding or encoding_of(data))
    except UnicodeError:
        raise InputError(f"{source}: {_NOT_TEXT}") from None
    require("\0" not in text, f"{source}: {_NOT_TEXT}")
    return text


def read_bytes(path: Path, max_bytes: int) -> bytes:
    limits.require_file(path, max_bytes)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_text(path: Path, max_bytes: int = limits.YAML_BYTES) -> str:
    return decode(read_bytes(path, max_bytes), path)


def read_json(path: Path, may_repeat: Callable[[Any], bool] | None = None) -> Any:
    """Read JSON. A key given twice is refused, unless `may_repeat` accepts its values as `Repeated`."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            grouped = defaultdict[str, Repeated](Repeated)
            for key, value in pairs:
                grouped[key].append(value)
            for key, values in grouped.items():
                if len(values) > 1:
                    require(may_repeat and all(map(may_repeat, values)), f"{path}: {_repeated([key])}")
                    mapping[key] = values
        return mapping

    text = read_text(path, limits.JSON_BYTES)
    require(text and not text.isspace(), f"{path} is empty. Save or copy it again.")
    if _json_depth(text) > limits.DEPTH:
        raise limits.too_deep(path)
    try:
        document = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        near = text[max(error.pos - 30, 0) : error.pos + 30]
        raise InputError(
            f"{path}, {place}: not valid JSON ({error.msg}). Correct it near {near!r}."
        ) from None
    except ValueError:
        raise InputError(f"{path}: a number has thousands of digits. Correct it.") from None
    if "\\ud" in text or "\\uD" in text:
        whole = not _SURROGATE.search(json.dumps(document, ensure_ascii=False))
        require(whole, f"{path}: {_HALF_CHARACTER}. Remove it.")
    return document


def _json_depth(text: str) -> int:
    """Measure nesting from the brackets outside strings, which is much faster than parsing."""
    marks = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NO_MARKS)
    brackets = np.frombuffer(b"".join(marks.replace(b'""', b"").split(b'"')[::2]), np.int8)
    return int(np.cumsum((brackets & 2) - 1, dtype=np.int32).max(initial=0))  # only [ and { have that bit


def read_yaml(path: Path, typed: bool = False) -> Any:
    return parse_yaml(read_text(path), path, typed)


def parse_yaml(text: str, source: object, typed: bool = False) -> Any:
    """Parse YAML with every scalar as text, so that `007` and `no` stay as typed. Tags are ignored.

    With `typed`, scalars are numbers, flags and None where YAML says so, and unknown tags are refused.
    """
    limits.require_size(len(text), limits.YAML_BYTES, source)
    try:
        loader = (yaml.SafeLoader if typed else _TextLoader)(text.replace("\xa0", " "))  # as web pages indent
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root, source)
        return loader.construct_document(root)
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        detail = str(error).replace('in "<unicode string>", ', "at ")  # a bad `!!int x` is no YAMLError
        raise InputError(f"{source}: not valid YAML. Correct it here:\n{detail}") from None
    except RecursionError:
        raise limits.too_deep(source) from None


def _check_nodes(root: yaml.Node, source: object) -> None:
    """Check size, depth and duplicate keys, with every alias expanded."""
    size = 0

    def children(node: yaml.Node) -> list[yaml.Node]:
        nonlocal size
        size += 1 + len(node.value)
        if size > limits.YAML_BYTES:
            limits.require_size(size, limits.YAML_BYTES, f"{source}, with its aliases written out,")
        if isinstance(node, yaml.SequenceNode):
            return node.value
        if isinstance(node, yaml.ScalarNode):
            if _SURROGATE.search(node.value):
                raise yaml.MarkedYAMLError(problem=_HALF_CHARACTER, problem_mark=node.start_mark)
            return []
        keys = [key.value.strip() for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise yaml.MarkedYAMLError(problem=_repeated(keys), problem_mark=node.start_mark)
        return [part for pair in node.value for part in pair]

    limits.require_shallow(root, children, source)


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a mapping in which a null value is empty, and `<<: *name` merges keys in."""
        mapping = super().construct_mapping(node, deep)
        mapping |= {
            key.value: "" for key, value in node.value if _is_bare(value, "null", "Null", "NULL", "~")
        }
        merged = mapping.pop("<<") if any(_is_bare(key, "<<") for key, _ in node.value) else []
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise yaml.MarkedYAMLError(problem="<< takes a mapping", problem_mark=node.start_mark)
            mapping = base | mapping
        return mapping


def _is_bare(node: yaml.Node, *words: str) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in words


def _repeated(keys: list[str]) -> str:
    return f"{Counter(keys).most_common(1)[0][0]!r} is given twice in one place. Keep one of them."
