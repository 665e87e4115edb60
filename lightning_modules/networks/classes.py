"""A user's own classes, named by import path so that a checkpoint or a config can hold them."""

import inspect
import json
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any, NotRequired, TypedDict

from dyadscope.errors import InputError, require
from dyadscope.io.storage import plain

# Stands in a checkpoint for a function or a local class, which has no import path.
UNNAMED = "<unnamed>"


class ClassSpec(TypedDict):
    """A class and its own arguments, as Lightning's config files write them."""

    class_path: str
    init_args: NotRequired[dict[str, Any]]


def storable(given: Any) -> Any:
    """Turn a class, or a `partial` of one, into plain values. Plain values stay as they are."""
    if not callable(given):
        return given
    target, arguments = (given.func, given.keywords) if isinstance(given, partial) else (given, {})
    if (
        not inspect.isclass(target)
        or "<" in target.__qualname__
        or (isinstance(given, partial) and given.args)
    ):
        return UNNAMED
    try:
        stored = json.loads(json.dumps(plain(arguments)))
    except TypeError:
        return UNNAMED
    return ClassSpec(class_path=f"{target.__module__}.{target.__qualname__}", init_args=stored)


def factory(given: Any, base: type, option: str, **defaults: Any) -> Callable[..., Any]:
    """A function that builds `given`: a class, a function, an import path or a `ClassSpec`.

    A class that is named by its path gets those of `defaults` that it takes and was not given.
    """
    require(not isinstance(given, base), f"Give {option} a class, or a function that builds one.")
    if callable(given):
        return given
    require(given != UNNAMED, f"The {option} had no import path, so the checkpoint lacks it. Pass it again.")
    spec: Any = {"class_path": given} if isinstance(given, str) else given
    require(
        isinstance(spec, dict) and "class_path" in spec and spec.keys() <= {"class_path", "init_args"},
        f"Name the class of {option}, as in my_package.MyClass.",
    )
    path, arguments = str(spec["class_path"]), spec.get("init_args") or {}
    try:
        target = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{option}: {path} cannot be imported ({error}). Write it as my_package.MyClass, and install the "
            "package or run the command from its folder."
        ) from None
    require(inspect.isclass(target) and issubclass(target, base), f"{option}: {path} is no {base.__name__}.")
    taken = {name: one for name, one in defaults.items() if name in inspect.signature(target).parameters}
    return partial(_call, target, option, taken | arguments)


def _call(target: type, option: str, arguments: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    try:
        inspect.signature(target).bind(*args, **kwargs, **arguments)
    except TypeError as error:
        signature = f"{target.__name__}{inspect.signature(target)}"
        raise InputError(f"{option}: {error}. The class is {signature}.") from None
    try:
        return target(*args, **kwargs, **arguments)
    except ValueError as error:
        raise InputError(f"{option}: {target.__name__} refused its arguments: {error}") from error
