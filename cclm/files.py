"""Reading users' files with clear errors, and writing files whole or not at all."""

import contextlib
import gzip
import hashlib
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import orjson

from cclm.errors import Error

MAX_LINE_BYTES = 256 * 2**20
_OTHER_FORMATS = (
    ".ann .cclm .conll .conllu .csv .htm .html .lp .mps .ods .parquet .spacy .toml .tsv .xls .xlsm .xlsx .xml"
)


@contextlib.contextmanager
def reporting(path: str | Path) -> Iterator[None]:
    """Turn a failure of the system or of decompression into an error that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise Error(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
    except (OSError, ValueError):
        return None


def is_stream(path: str | Path) -> bool:
    """Whether `path` is a pipe or a terminal, which may keep its reader waiting and can be read only once."""
    status = _status(path)
    return status is not None and not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))


def _open(path: str | Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path == "-":
        # Python aborts at exit if a thread is still waiting on its own standard input.
        own = is_stream(path)
        return (
            os.fdopen(os.dup(sys.stdin.fileno()), "rb") if own else contextlib.nullcontext(sys.stdin.buffer)
        )
    return cast(IO[bytes], gzip.open(path)) if str(path).lower().endswith(".gz") else Path(path).open("rb")


def decode(content: bytes, name: str | Path, first_line: int = 1) -> str:
    """UTF-8 text without the byte-order mark that may start a file. Line ends stay as they are."""
    try:
        return content.decode("utf-8-sig" if first_line == 1 else "utf-8")
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise Error(f"{name}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def read_text(path: str | Path, max_bytes: int = 2**30) -> str:
    """The text of a file, a `.gz` file or `-`."""
    with reporting(path), _open(path) as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise Error(f"{path}: the file is larger than the limit of {max_bytes:,} bytes")
    return decode(content, path)


def sha256(path: str | Path) -> str:
    with reporting(path), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def suffix_of(path: str | Path | None) -> str:
    """The suffix that tells a file's format: in lower case, and before any `.gz`."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def display_name(path: str | Path) -> str:
    return "<stdin>" if path == "-" else str(path)


def every_line(path: str | Path) -> Iterator[tuple[int, bytes]]:
    """Stream the lines as they are, each with its number."""
    name = display_name(path)
    with reporting(name), _open(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise Error(f"{name}:{number}: the line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
            yield number, line


def numbered_lines(path: str | Path) -> Iterator[tuple[str, bytes]]:
    """Stream the lines that are not blank, each with its place: `file:line`."""
    name = display_name(path)
    lines = ((number, line.removeprefix(BOM_UTF8)) for number, line in every_line(path))
    return ((f"{name}:{number}", line) for number, line in lines if line and not line.isspace())


def text_lines(path: str | Path) -> Iterator[tuple[str, str]]:
    """The lines of a text file that are not blank, stripped, each with its place: `file:line`."""
    lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", read_text(path))), 1)
    return ((f"{path}:{number}", line) for number, line in lines if line)


def json_object(place: str, line: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        value = _with_non_finite_numbers(place, line, error)
    if not isinstance(value, dict):
        raise Error(f'{place}: expected one JSON object a line, such as {{"id": ...}}')
    return value


def _with_non_finite_numbers(place: str, line: bytes, error: orjson.JSONDecodeError) -> Any:
    """Python writes NaN and Infinity, which JSON lacks. Once read, an error can name their row."""
    if "infinity" in error.msg or error.doc[error.pos :].lstrip("-").startswith(("NaN", "Infinity")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(line)
    cause = error.msg
    if "UTF-8" in cause:
        cause = "this is not UTF-8 text; save the file as UTF-8"
    elif line.lstrip().startswith(b"["):
        cause = "this starts a JSON array; write each of its objects on a line of its own"
    elif b"\r{" in line:
        cause = "lines end in CR alone; save the file with LF or CRLF"
    raise Error(f"{place}:{error.pos + 1}: expected one JSON object a line: {cause}") from None


def json_lines(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream a JSON Lines file as (place, object)."""
    return ((place, json_object(place, line)) for place, line in numbered_lines(path))


def _is_read_from(path: str | Path, output: Path) -> bool:
    """Whether the input `path` is `output`, or lies in that folder."""
    if (found := _status(path)) is None:
        return False
    if output.is_dir():
        return path != "-" and Path(path).resolve().is_relative_to(output.resolve())
    return output.is_file() and os.path.samestat(found, output.stat())


def refuse_to_replace(output: str | Path | None, inputs: Iterable[str | Path]) -> None:
    if output is not None and output != "-" and Path(output).exists():
        for path in inputs:
            # Annotations in brat's format are read with the text beside them.
            read = [path, Path(path).with_suffix(".txt")] if Path(path).suffix == ".ann" else [path]
            if any(_is_read_from(each, Path(output)) for each in read):
                raise Error(f"{output}: the output would replace an input; choose another name")
            # A folder's pages and spreadsheets are never read. Any other file of it may be.
            inside = Path(output).resolve().is_relative_to(Path(path).resolve())
            if inside and Path(output).suffix not in (".html", ".csv", ".tsv", ".xlsx"):
                raise Error(f"{output}: the output would replace a file of the input folder {path}")


@contextlib.contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A scratch folder beside `target`, so that moving from it is atomic."""
    with tempfile.TemporaryDirectory(prefix=".cclm-", dir=target.parent) as folder:
        yield Path(folder)


@contextlib.contextmanager
def writing(path: str | Path | None) -> Iterator[IO[bytes]]:
    """A binary file that takes its name only once it is whole. None and `-` are standard output."""
    if path is None or path in ("-", "/dev/stdout"):
        with reporting("<stdout>"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    if str(path).endswith(("/", "/.", os.sep)):
        raise Error(f"{path}: this names a folder, but the output is one file; give it a file's name")
    with reporting(path), contextlib.ExitStack() as stack:
        target = Path(path)
        # A device or a pipe is written in place, and a folder fails before any work is done.
        in_place = target.exists() and not target.is_file()
        draft = target if in_place else stack.enter_context(_staging(target.resolve())) / target.name
        with gzip.open(draft, "wb") if target.suffix.lower() == ".gz" else draft.open("wb") as file:
            yield cast(IO[bytes], file)
        if not in_place:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target.resolve())


def writing_json_lines(path: str | Path | None) -> contextlib.AbstractContextManager[IO[bytes]]:
    """`writing`, unless the name promises another format."""
    if (suffix := suffix_of(path)) in _OTHER_FORMATS.split():
        raise Error(f"{path}: this output is JSON Lines, not {suffix}; give it a name that ends in .jsonl")
    return writing(path)


@contextlib.contextmanager
def writing_folder(path: str | Path, marker: str, outdated: Iterable[str] = ()) -> Iterator[Path]:
    """A folder that takes its name only once it is whole.

    It replaces only an empty folder or one of its own kind, which holds the file `marker`.
    Whatever else the user keeps there is carried over, except the files that are `outdated`.
    """
    with reporting(path):
        target = Path(path).resolve()
        if (
            target.exists()
            and not (target / marker).is_file()
            and (target.is_file() or any(target.iterdir()))
        ):
            raise Error(f"{path}: exists and has no {marker}, so it is not replaced; choose another name")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _staging(target) as staging:
            draft, earlier = staging / "new", staging / "earlier"
            draft.mkdir()
            yield draft
            try:
                if target.exists():
                    # Copied, not moved, so that each folder is whole whenever the work may stop.
                    replaced = {str(target): [*outdated, *(entry.name for entry in draft.iterdir())]}
                    shutil.copytree(
                        target, draft, True, lambda at, _: replaced.get(at, ()), dirs_exist_ok=True
                    )
                    target.rename(earlier)
                draft.rename(target)
            finally:
                if earlier.exists() and not target.exists():
                    earlier.rename(target)
