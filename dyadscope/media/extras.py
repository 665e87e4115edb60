"""Libraries that only work on videos needs."""

import importlib
from types import ModuleType

from dyadscope.errors import InputError


def optional(module: str) -> ModuleType:
    """Import a module, or say how to install it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"This needs {package}. In dyadscope's folder, run: pip install '.[video]'"
        ) from None
