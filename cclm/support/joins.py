"""Compiled joins: by equal keys through an index, and by ranges."""

import numpy as np

from cclm.errors import Error
from cclm.support.arrays import Floats, Ints, ints, unsigned
from cclm.support.jit import allocating, called, compiled_for, inlined

MAX_BINDINGS = 10_000_000


class TooLarge(Error):
    """A loop has more bindings than `MAX_BINDINGS`."""


class Index:
    """Groups the rows of `keys` that agree on `axes`. A group is known by its first row."""

    def __init__(self, keys: Ints, axes: Ints) -> None:
        self._keys, self._table = keys, _build(keys, axes)

    @property
    def counts(self) -> Ints:
        """The size of the group that starts at each row, and last 0, for row -1."""
        rows = self._keys.shape[1]
        return self._table[rows : 2 * rows + 1]

    def find(self, probes: Ints) -> Ints:
        """The first row that matches each probe, or -1."""
        groups = ints(probes.shape[1])
        _find(self._keys, self._table, probes, groups)
        return groups

    def join(self, probes: Ints, enough: float = np.inf) -> tuple[Ints, Ints]:
        """Every pair of a probe and a row that matches it, up to the probe that makes them `enough`."""
        groups = ints(probes.shape[1])
        count = _allowed(_find(self._keys, self._table, probes, groups))
        if count > enough:
            running = self.counts[groups].cumsum()
            groups = groups[: running.searchsorted(enough) + 1]
            count = running[len(groups) - 1]
        pairs = ints(count), ints(count)
        _expand(groups, self._table, *pairs)
        return pairs


def range_join(
    lows: Floats, highs: Floats, starts: Ints, instance: Ints, ceilings: Floats, floors: Floats
) -> tuple[Ints, Ints]:
    """Every pair of a probe and a row of its instance with `low <= ceiling` and `high >= floor`.

    Rows are sorted by instance, which `starts` delimits, and then by `lows`.
    """
    arrays = lows, highs, starts, instance, ceilings, floors, ints(len(lows))
    count = _allowed(_in_range(*arrays, ints(0), ints(0)))
    pairs = ints(count), ints(count)
    _in_range(*arrays, *pairs)
    return pairs


def _allowed(pairs: int) -> int:
    if pairs > MAX_BINDINGS:
        raise TooLarge(f"has more than {MAX_BINDINGS:,} bindings, which is the limit")
    return pairs


@inlined
def _parts(table: Ints, rows: int, width: int) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """An index is one array, which is quick to pass.

    It holds the next row of the same group or -1; the counts; the axes; their extents, or zeros if keys
    are hashed; and the slots, each of which is a group or -1.
    """
    at = 2 * rows + 1
    slots = table[at + 2 * width :]
    return table[:rows], table[rows:at], table[at : at + width], table[at + width : at + 2 * width], slots


@inlined
def _slot(keys: Ints, axes: Ints, slots: Ints, probes: Ints, probe: int, own: bool) -> int:
    """By open addressing, where a key is or would be. `own` says that `probes` is `keys`."""
    code = 0
    for k in range(len(axes)):
        code = ((code + probes[axes[k] if own else k, probe]) * 0x9E3779B1) & 0xFFFFFFFF
    slot = (code * len(slots)) >> 32
    while slots[slot] >= 0:
        same = True
        for k in range(len(axes)):
            same &= probes[axes[k] if own else k, probe] == keys[axes[k], slots[slot]]
        if same:
            break
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@allocating
def _build(keys: Ints, axes: Ints) -> Ints:
    """Where few enough keys are possible, each has a slot of its own."""
    rows, possible, extents = keys.shape[1], 1.0, np.empty_like(axes)
    for k in range(len(axes)):
        highest = signs = 0
        for row in range(rows):
            highest, signs = max(highest, keys[axes[k], row]), signs | keys[axes[k], row]
        extents[k], possible = highest + 1, possible * (highest + 1.0) if signs >= 0 else np.inf
    direct = possible <= max(2 * rows, min(16 * rows + 256, 1 << 20))
    table = np.empty(2 * (rows + len(axes)) + 1 + (int(possible) if direct else 2 * rows + 1), np.int64)
    _fill(keys, axes, extents, direct, table)
    return table


@called
def _fill(keys: Ints, given_axes: Ints, given_extents: Ints, direct: bool, table: Ints) -> None:
    following, counts, axes, extents, slots = _parts(table, keys.shape[1], len(given_axes))
    for slot in range(len(slots)):
        slots[slot] = -1
    for row in range(len(counts)):
        counts[row] = 0
    for k in range(len(axes)):
        axes[k], extents[k] = given_axes[k], given_extents[k] * direct
        for row in range(len(following) if direct else 0):
            following[row] = (following[row] * extents[k] if k else 0) + keys[axes[k], row]
    for row in range(len(following) - 1, -1, -1):
        slot = following[row] * (len(axes) > 0) if direct else _slot(keys, axes, slots, keys, row, True)
        later, slots[unsigned(slot)] = slots[unsigned(slot)], row
        following[row], counts[row], counts[later] = later, counts[later] + 1, 0


@compiled_for("(i8[:, ::1], i8[::1], i8[:, ::1], i8[::1])")
def _find(keys: Ints, table: Ints, probes: Ints, groups: Ints) -> int:
    _, counts, axes, extents, slots = _parts(table, keys.shape[1], len(probes))
    direct, matches = len(axes) == 0 or extents[0] > 0, 0
    for probe in range(len(groups)):
        groups[probe] = 0
    for k in range(len(axes) if direct else 0):
        for probe in range(len(groups)):
            inside = (unsigned(probes[k, probe]) < unsigned(extents[k])) & (groups[probe] >= 0)
            groups[probe] = groups[probe] * extents[k] + probes[k, probe] if inside else -1
    for probe in range(len(groups)):
        slot = groups[probe] if direct else _slot(keys, axes, slots, probes, probe, False)
        groups[probe] = group = slots[slot] | (slot >> 63)
        matches += counts[group]
    return matches


@compiled_for("(i8[::1], i8[::1], i8[::1], i8[::1])")
def _expand(groups: Ints, following: Ints, probes: Ints, rows: Ints) -> None:
    pair = 0
    for probe in range(len(groups)):
        row = groups[probe]
        while row >= 0:
            probes[unsigned(pair)], rows[unsigned(pair)] = probe, row
            pair += 1
            row = following[unsigned(row)]


@compiled_for("(f8[::1], f8[::1], i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], i8[::1], i8[::1])")
def _in_range(
    lows: Floats,
    highs: Floats,
    starts: Ints,
    instance: Ints,
    ceilings: Floats,
    floors: Floats,
    higher: Ints,
    probes: Ints,
    rows: Ints,
) -> int:
    """Count the pairs, and list them if there is room."""
    for k in range(len(starts) - 1):
        for row in range(starts[k], starts[k + 1]):
            earlier = row - 1
            while earlier >= starts[k] and highs[earlier] <= highs[row]:
                earlier = higher[earlier]
            higher[row] = earlier  # the nearest earlier row that reaches higher
    pairs = 0
    for probe in range(len(instance) - 1, -1, -1):
        first = row = starts[instance[probe]]
        end = starts[instance[probe] + 1]
        while row < end:
            middle = (row + end) >> 1
            row, end = (middle + 1, end) if lows[middle] <= ceilings[probe] else (row, middle)
        row -= 1
        while row >= first:
            if highs[row] < floors[probe]:
                row = higher[row]
                continue
            pairs += 1
            if len(rows):
                probes[-pairs], rows[-pairs] = probe, row
            row -= 1
        if pairs > MAX_BINDINGS:
            break
    return pairs
