"""Splits examples into training, development and test parts. A document is never split."""

import logging
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cclm import files
from cclm.corpora.documents import read_names
from cclm.errors import Error

FOLDS = 10
DEVELOPMENT_ONE_IN = 5


class Fold(NamedTuple):
    """Positions of examples. The folds share out the development examples, so each is scored once."""

    train: list[int]
    dev: list[int]
    test: list[int]

    def where(self, keep: Callable[[int], bool]) -> "Fold":
        return Fold(*([position for position in part if keep(position)] for part in self))


def make_folds(
    documents: Sequence[str],
    dev: Sequence[int] = (),
    test: Sequence[int] = (),
    folds: int | str | Path | None = None,
    seed: int = 0,
    tuning: bool = False,
) -> list[Fold]:
    """Folds of the examples, given the document of each and those set aside as `dev` and `test`.

    `folds` is their number or a folder of lists. With `tuning` and no development data, some is held out.
    """
    members: dict[str, list[int]] = {}
    aside = {*dev, *test}
    for position, name in enumerate(documents):
        if position not in aside:
            members.setdefault(name, []).append(position)
    if test and folds is not None:
        raise Error("give either a test corpus or folds, not both")

    lists = _read_lists(Path(folds), members) if isinstance(folds, str | Path) else {}
    dev = [*dev, *(position for name in lists.get("dev", []) for position in members[name])]
    given = {part: names for part, names in lists.items() if part not in ("train", "dev")}
    pool = sorted(lists.get("train") or [n for names in given.values() for n in names] if lists else members)
    random.Random(seed).shuffle(pool)
    if tuning and not dev:
        held_out = max(len(pool) // DEVELOPMENT_ONE_IN, 1)
        dev, pool = [position for name in pool[:held_out] for position in members[name]], pool[held_out:]

    used = set(dev)
    if test:
        parts = [list(test)]
    elif given:
        parts = [[p for name in names for p in members[name] if p not in used] for names in given.values()]
    else:
        count = folds if isinstance(folds, int) else min(FOLDS, len(pool))
        if not 1 <= count <= len(pool):
            left = f"there are {len(pool)} documents to test on" + " once some are kept for tuning" * tuning
            raise Error(f"cannot make {FOLDS if folds is None else folds} folds: {left}")
        parts = [[position for name in pool[k::count] for position in members[name]] for k in range(count)]
    everything = {position for name in pool for position in members[name]}.union(*parts)
    share = {name: k % len(parts) for k, name in enumerate(dict.fromkeys(documents[p] for p in sorted(dev)))}
    return [
        Fold(
            sorted(everything.difference(part)),
            sorted(position for position in dev if share[documents[position]] == k),
            sorted(part),
        )
        for k, part in enumerate(parts)
    ]


def _read_lists(folder: Path, members: dict[str, list[int]]) -> dict[str, list[str]]:
    """The documents of dev.txt, of train.txt, and of each fold: foldN.txt or test.txt."""
    with files.reporting(folder):
        found = [
            path for path in folder.iterdir() if re.fullmatch(r"(train|dev|test|fold.*)\.txt", path.name)
        ]
    if not any(path.stem not in ("train", "dev") for path in found):
        raise Error(f"{folder}: expected lists of documents named fold0.txt, fold1.txt, ... or test.txt")
    lists, homes = {}, dict[str, Path]()
    for path in sorted(found, key=lambda path: (len(path.name), path.name)):
        lists[path.stem] = sorted(read_names(path, members))
        for name in lists[path.stem]:
            if homes.setdefault(name, path) != path:
                raise Error(f"{path}: the document '{name}' is also in {homes[name].name}")
    if unlisted := len(members) - len(homes):
        logging.getLogger("cclm").warning(
            f"{folder}: {unlisted:,} documents are in no list, and are left out"
        )
    return lists
