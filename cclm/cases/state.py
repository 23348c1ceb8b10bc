"""Named plain arrays: the only form in which anything learned is stored."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from cclm import files
from cclm.errors import Error

State = Mapping[str, np.ndarray]


def to_json(value: Any) -> np.ndarray:
    """Strings, and whatever else JSON can say, as an array of bytes. Records become lists."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
    return np.frombuffer(orjson.dumps(value, default=tuple_as_list, option=options), np.uint8)


def tuple_as_list(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    raise TypeError(type(value).__name__)


def from_json(array: np.ndarray) -> Any:
    return orjson.loads(array.tobytes())


def nested(prefix: str, state: State) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in state.items()}


def within(prefix: str, state: State) -> dict[str, np.ndarray]:
    """The inverse of `nested`."""
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}/")}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with files.reporting(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (ValueError, zipfile.BadZipFile) as error:
        raise Error(f"{path}: the file is damaged: {error}") from None
