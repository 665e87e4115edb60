"""Behaviour localization and gaze classification for labs that study child development.

The Python API is imported on first use, so `import dyadscope` stays light.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.api import (
        InputError,
        Run,
        compare,
        evaluate,
        export_run,
        extract,
        open_run,
        predict,
        rebuild_report,
        score,
        train,
    )

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "compare",
    "evaluate",
    "export_run",
    "extract",
    "open_run",
    "predict",
    "rebuild_report",
    "score",
    "train",
]

_PACKAGES = ("experiments", "lightning_modules", "datamodules")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'dyadscope' has no attribute {name!r}")
    return getattr(import_own("experiments.api"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])


def import_own(module: str) -> ModuleType:
    """Import a module of the packages that ship beside this one, unless a user's own hides one of them."""
    home = Path(__file__).resolve().parents[1]
    for package in _PACKAGES:
        spec = find_spec(package)
        found = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if found and Path(found).resolve() != home / package / "__init__.py":
            raise ImportError(
                f"Your own {found} shadows dyadscope's package {package!r}. Rename yours, or move it."
            )
    return import_module(module)
