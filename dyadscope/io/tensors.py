"""Files of tensors, which may be anyone's. This imports torch."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from dyadscope.errors import InputError
from dyadscope.io.storage import write_bytes


def read_tensors(path: Path, remedy: str) -> dict[str, Any]:
    """Tensors and plain values only, so the file cannot run code."""
    try:
        if not path.is_file():
            raise FileNotFoundError
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                # torch compresses nothing, so a file that swells is a bomb. It checks no CRC either.
                if (
                    sum(item.file_size for item in archive.infolist()) > path.stat().st_size
                    or archive.testzip()
                ):
                    raise ValueError
        with warnings.catch_warnings(action="ignore"):
            return dict(torch.load(path, map_location="cpu", weights_only=True))
    except PermissionError:
        raise
    except Exception:  # unpickling may raise anything
        raise InputError(f"{path} is missing, damaged or not a file of tensors. {remedy}") from None


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    """Through memory, since torch reports a full disk as an error of its own."""
    torch.save(content, buffer := io.BytesIO())
    write_bytes(path, buffer.getbuffer())
