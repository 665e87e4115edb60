"""Libraries that only work on videos needs."""

import importlib
from types import ModuleType

from dyadscope.errors import InputError

_EXTRAS = {
    "av": "video",
    "cv2": "video",
    "ai_edge_litert": "face",
    "huggingface_hub": "encoders",
    "transformers": "encoders",
}


def optional(module: str) -> ModuleType:
    """Import a module, or say which extra installs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"This needs {package}. In dyadscope's folder, run: pip install '.[{_EXTRAS[package]}]'"
        ) from None
