"""Opening zip files from other people, such as workbooks and Datavyu's spreadsheets."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dyadscope import limits
from dyadscope.errors import InputError


@contextmanager
def open_archive(path: Path, max_bytes: int) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, unless it unpacks to more than `max_bytes`."""
    limits.require_file(path, max_bytes)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.require_size(size, max_bytes, f"{path}, unpacked,")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Save or copy it again.") from None


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read an entry up to its stated size, which `ZipFile.read` may exceed by 2 GB."""
    with archive.open(name) as entry:
        return entry.read(archive.getinfo(name).file_size + 1)
