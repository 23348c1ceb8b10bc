"""Reads the files of a folder or an archive into memory. Nothing is ever extracted to disk."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from cclm import files
from cclm.errors import Error

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 2**28  # MPQA 2.0 holds 25 MB

_Member = tuple[str, int, Callable[[], bytes]]  # name, size, reader


def is_folder_or_archive(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(ARCHIVES)


def read_files(path: Path, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The content of each wanted file, by its path inside the folder or archive, in order of name."""
    contents, total = dict[str, bytes](), 0
    try:
        with files.reporting(path):
            for name, size, read in _members(path):
                member = PurePosixPath(name)
                # macOS packs a "._" companion beside each file.
                keep = not member.name.startswith(".") and wanted(member.as_posix().removesuffix(".gz"))
                if keep or not path.is_dir():  # passing over a member of an archive also unpacks it
                    total += size
                if keep and total <= MAX_BYTES:
                    name, content = member.as_posix(), read()
                    if name.endswith(".gz"):
                        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(
                            MAX_BYTES - total + size + 1
                        )
                        total += len(content) - size
                    plain = name.removesuffix(".gz")
                    if contents.setdefault(plain, content) != content:
                        raise Error(f"{path}: holds two different files called {plain}")
                if total > MAX_BYTES:
                    raise Error(f"{path}: holds more than the limit of {MAX_BYTES:,} bytes")
    except Error:
        raise
    except Exception as error:  # a damaged archive fails anywhere in tarfile, zipfile or a decompressor
        raise Error(f"{path}: cannot read this archive: {str(error).partition(':')[0]}") from None
    return dict(sorted(contents.items()))


def _members(path: Path) -> Iterator[_Member]:
    if path.is_dir():
        for file in path.rglob("*"):
            if file.is_file():
                yield file.relative_to(path).as_posix(), file.stat().st_size, file.read_bytes
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.filename.endswith("/"):
                    yield entry.filename, entry.file_size, partial(_unzip, zipped, entry)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content.read


def _unzip(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with zipped.open(entry) as file:
        return file.read(entry.file_size)
