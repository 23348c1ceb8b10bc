"""Compiled joins: by equal keys through a hash index, and by ranges."""

import numpy as np

from cclm.errors import Error
from cclm.support.arrays import Floats, Ints, ints
from cclm.support.jit import compiled_for, inlined

MAX_BINDINGS = 10_000_000


class TooLarge(Error):
    """A loop has more bindings than `MAX_BINDINGS`."""


class Index:
    """Groups the rows of `keys` that agree on `axes`. A group is known by its first row."""

    def __init__(self, keys: Ints, axes: Ints) -> None:
        self._keys, self._axes = keys, axes
        rows = keys.shape[1]
        self._slots = ints(2 * rows + 1)  # open addressing: a group, or -1
        self._following = ints(rows)  # the next row of the same group, or -1
        self.counts = np.zeros(rows + 1, np.int64)  # of the group that starts at a row; the last is for -1
        _build(keys, axes, self._slots, self._following, self.counts, ints(rows))

    def find(self, probes: Ints) -> Ints:
        """The first row that matches each probe, or -1."""
        groups = ints(probes.shape[1])
        _find(self._keys, self._axes, self._slots, self.counts, probes, groups)
        return groups

    def join(self, probes: Ints, enough: float = np.inf) -> tuple[Ints, Ints]:
        """Every pair of a probe and a row that matches it, up to the probe that makes them `enough`."""
        groups = ints(probes.shape[1])
        count = _allowed(_find(self._keys, self._axes, self._slots, self.counts, probes, groups))
        if count > enough:
            running = self.counts[groups].cumsum()
            groups = groups[: running.searchsorted(enough) + 1]
            count = running[len(groups) - 1]
        pairs = ints(count), ints(count)
        _expand(groups, self._following, *pairs)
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
def _mix(code: int, value: int) -> int:
    return ((code + value) * 0x9E3779B1) & 0xFFFFFFFF


@compiled_for("(i8[:, ::1], i8[::1], i8[::1], i8[::1], i8[::1], i8[::1])")
def _build(keys: Ints, axes: Ints, slots: Ints, following: Ints, counts: Ints, last: Ints) -> None:
    for slot in range(len(slots)):
        slots[slot] = -1
    group = slot = -1
    for row in range(keys.shape[1]):
        # Tables are sorted, so a row often belongs with the one before it.
        same, code = row > 0, 0
        for k in range(len(axes)):
            same &= keys[axes[k], row] == keys[axes[k], row - 1]
            code = _mix(code, keys[axes[k], row])
        slot = (code * len(slots)) >> 32
        while not same and slots[slot] >= 0:
            group, same = slots[slot], True
            for k in range(len(axes)):
                same &= keys[axes[k], row] == keys[axes[k], group]
            slot = slot + 1 if slot + 1 < len(slots) else 0
        if same:
            following[last[group]] = row
        else:
            slots[slot] = group = row
        last[group], following[row] = row, -1
        counts[group] += 1


@compiled_for("(i8[:, ::1], i8[::1], i8[::1], i8[::1], i8[:, ::1], i8[::1])")
def _find(keys: Ints, axes: Ints, slots: Ints, counts: Ints, probes: Ints, groups: Ints) -> int:
    matches = 0
    for probe in range(len(groups)):
        code = 0
        for k in range(len(axes)):
            code = _mix(code, probes[k, probe])
        slot = (code * len(slots)) >> 32
        while slots[slot] >= 0:
            same = True
            for k in range(len(axes)):
                same &= probes[k, probe] == keys[axes[k], slots[slot]]
            if same:
                break
            slot = slot + 1 if slot + 1 < len(slots) else 0
        groups[probe] = slots[slot]
        matches += counts[slots[slot]]
    return matches


@compiled_for("(i8[::1], i8[::1], i8[::1], i8[::1])")
def _expand(groups: Ints, following: Ints, probes: Ints, rows: Ints) -> None:
    pair = 0
    for probe in range(len(groups)):
        row = groups[probe]
        while row >= 0:
            probes[pair], rows[pair] = probe, row
            pair += 1
            row = following[row]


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
