"""Validation of data from a JSON or YAML file against a type."""

from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from dyadscope.errors import InputError, suggest

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_core import ErrorDetails

T = TypeVar("T")

_MOST_SHOWN = 5
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
_MAPPING = ("dict_type", "model_type", "dataclass_type")


def parse_record(kind: type[T], data: Any, source: object, remedy: str = "Copy it again.") -> T:
    """Validate `data` as `kind`: a pydantic model, a dataclass or any other type.

    Raises one InputError that names `source`, the place of each mistake, and `remedy`.
    """
    from pydantic import ValidationError  # late, so that commands which read no record start sooner

    adapter = _adapter(kind)  # type: ignore[arg-type]
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        mistakes = error.errors(include_url=False)
    keys = _keys(adapter.core_schema) if any(each["type"] in _UNKNOWN_KEY for each in mistakes) else set()
    sentences = list(dict.fromkeys(_describe(mistake, keys) for mistake in mistakes))
    if len(sentences) > _MOST_SHOWN:
        sentences[_MOST_SHOWN:] = [f"There are {len(sentences) - _MOST_SHOWN} more mistakes."]
    raise InputError(" ".join([f"{source}:", *sentences, remedy]).strip())


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _describe(mistake: "ErrorDetails", keys: set[str]) -> str:
    """One of pydantic's errors as a sentence. Items of a list count from 1."""
    parts = [f"item {part + 1}" if isinstance(part, int) else part for part in mistake["loc"]]
    place = ", ".join(parts) or "the content"
    if mistake["type"] == "missing":
        return f"{place} is missing."
    if mistake["type"] in _UNKNOWN_KEY:
        hint = suggest(parts[-1], keys)
        return f"{place} is an unknown key. {hint if hint.endswith('?') else ''}".strip()
    if mistake["type"] == "value_error":
        return f"{place}: {str(mistake['ctx']['error']).rstrip('.')}."
    expected = "should hold keys and values" if mistake["type"] in _MAPPING else mistake["msg"]
    expected = (
        expected.removeprefix("Input ").replace("a valid ", "a ").replace("a integer", "a whole number")
    )
    return (
        f"{place} is {mistake['input']!r:.60}, but {expected[0].lower()}{expected[1:].split(', unable')[0]}."
    )


def _keys(schema: Any) -> set[str]:
    """The field names at any depth of a pydantic core schema."""
    if isinstance(schema, list):
        return set().union(*map(_keys, schema))
    if not isinstance(schema, dict):
        return set()
    names = (
        set(schema["fields"]) if schema.get("type") in ("model-fields", "typed-dict", "dataclass") else set()
    )
    return names | _keys(list(schema.values()))
