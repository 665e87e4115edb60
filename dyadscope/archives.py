"""Opening zip files from other people, such as workbooks and Datavyu's spreadsheets."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dyadscope import limits
from dyadscope.errors import InputError, require

_SMALL_BYTES = 16 * limits.MB  # harmless, however well it was packed


@contextmanager
def open_archive(path: Path, max_bytes: int) -> Iterator[zipfile.ZipFile]:
    """Refuses one that unpacks to over `max_bytes`, or to far more than its own size."""
    limits.require_file(path, max_bytes)
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            # `zipfile` holds an entry to its stated size, but unpacks other methods' blocks whole first.
            if any(
                entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries
            ):
                raise zipfile.BadZipFile("it is packed in an unusual way")
            size = sum(entry.file_size for entry in entries)
            limits.require_size(size, max_bytes, f"{path}, unpacked,")
            require(
                size <= max(_SMALL_BYTES, limits.ZIP_RATIO * path.stat().st_size),
                f"{path} unpacks to more than the limit of {limits.ZIP_RATIO} times its size. "
                "Check that it is the right file, or export it as text.",
            )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Save or copy it again.") from None


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """`ZipFile.read` would unpack up to 2 GB of an entry that understates its size."""
    with archive.open(name) as entry:
        return entry.read(archive.getinfo(name).file_size + 1)
