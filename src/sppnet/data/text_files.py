"""Reading label and results files, within the limits on their size."""

from pathlib import Path

from sppnet.data.limits import SET_FILE_BYTES, check_bytes
from sppnet.errors import InputError


def read_bytes(path: Path, most: int) -> bytes:
    try:
        check_bytes(path.stat().st_size, most, path)
        if not path.is_file():  # a pipe or a device may never end
            raise InputError(f"{path}: not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, most_bytes: int = SET_FILE_BYTES) -> str:
    try:
        return read_bytes(path, most_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def head(path: Path, size: int = 4096) -> bytes:
    """The start of a file, enough to tell what kind it is."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(min(size, path.stat().st_size))
