"""Finds the specifications, recipes and trained models that ship with cclm."""

from pathlib import Path
from typing import Literal

from cclm.errors import Error, did_you_mean

_PACKAGE = Path(__file__).parent.parent
# A wheel holds these folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "constraints").is_dir() else _PACKAGE.parent
_SUFFIXES = {"constraints": ".cclm", "models": ".toml"}

Folder = Literal["constraints", "models"]


def names(folder: Folder) -> list[str]:
    return sorted(path.stem for path in (_ROOT / folder).glob("*" + _SUFFIXES[folder]))


def file(name: str, folder: Folder) -> Path:
    return _ROOT / folder / f"{name}{_SUFFIXES[folder]}"


def trained(name: str | Path) -> Path:
    """The folder `name`. The ready model's name means that model, unless the user has their own there."""
    own = Path(name)
    return _ROOT / "ready" / name if name == "opinion" and not any(own.glob("*.npz")) else own


def locate(name: str | Path, folder: Folder, beside: Path = Path(), other_than: Path | None = None) -> Path:
    """The file at the path `name`, else the bundled file of that name.

    `other_than` is the file that asks, so that a user's opinion.cclm can extend the bundled one.
    """
    suffix, known = _SUFFIXES[folder], names(folder)
    candidates = [beside / name, beside / f"{name}{suffix}"]
    if name in known:
        candidates.append(file(name, folder))
    try:
        for path in candidates:
            if path.is_file() and not (other_than and path.samefile(other_than)):
                return path
        if candidates[0].is_dir():
            inside = next(candidates[0].glob(f"*{suffix}"), None)
            raise Error(
                f"{name}: is a folder, not a {suffix} file" + (f"; did you mean {inside}?" if inside else "")
            )
    except OSError as error:
        raise Error(f"{name}: {error.strerror}") from None
    hint = did_you_mean(name, known) or f" (bundled: {', '.join(known)})"
    raise Error(f"{name}: no such file or bundled name{hint}")
