"""Opening zip files from other people: workbooks and Datavyu's spreadsheets."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dyadscope.errors import InputError, require


@contextmanager
def open_archive(path: Path, max_bytes: int) -> Iterator[zipfile.ZipFile]:
    """Refuses one that unpacks to over `max_bytes`. `zipfile` holds entries to their stated size."""
    try:
        with zipfile.ZipFile(path) as archive:
            require(
                sum(entry.file_size for entry in archive.infolist()) <= max_bytes,
                f"{path} unpacks to more than the limit of {max_bytes >> 20} MB. Split it, "
                "or export it as text.",
            )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Save or copy it again.") from None
