"""Compiled joins: by equal keys through a hash index, and by ranges."""

from typing import NamedTuple

import numpy as np

from cclm.arrays import Floats, Ints, compiled


class Index(NamedTuple):
    """Groups the rows that agree on some axes. A group is known by its first row."""

    slots: Ints  # open addressing: a group, or -1
    following: Ints  # the next row of the same group, or -1
    counts: Ints  # the size of the group that starts at a row, else 0


@compiled(inline="always")
def _mix(code: int, value: int) -> int:
    return ((code + value) * 0x2545F491) & 0xFFFFFFFF


@compiled("(i8[:, ::1], i8[::1])")
def build_index(keys: Ints, axes: Ints) -> tuple[Ints, Ints, Ints]:
    rows = keys.shape[1]
    slots = np.full(2 * rows + 1, -1)
    following, counts = np.full(rows, -1), np.zeros(rows, np.int64)
    last = np.empty(rows, np.int64)
    group = -1
    for row in range(rows):
        # Tables are sorted, so a row often belongs with the one before it.
        same = row > 0
        for axis in axes:
            same = same and keys[axis, row] == keys[axis, row - 1]
        if not same:
            code = 0
            for axis in axes:
                code = _mix(code, keys[axis, row])
            slot = (code * len(slots)) >> 32
            while not same and slots[slot] >= 0:
                group, same = slots[slot], True
                for axis in axes:
                    same = same and keys[axis, row] == keys[axis, group]
                slot = slot + 1 if slot + 1 < len(slots) else 0
        if same:
            following[last[group]] = row
        else:
            slots[slot] = group = row
        last[group] = row
        counts[group] += 1
    return slots, following, counts


@compiled("(i8[:, ::1], i8[::1], i8[::1], i8[:, ::1])")
def find(keys: Ints, axes: Ints, slots: Ints, probes: Ints) -> Ints:
    """The first row that matches each probe, or -1."""
    found = np.full(probes.shape[1], -1)
    for probe in range(len(found)):
        code = 0
        for k in range(len(axes)):
            code = _mix(code, probes[k, probe])
        slot = (code * len(slots)) >> 32
        while slots[slot] >= 0:
            same = True
            for k in range(len(axes)):
                same = same and probes[k, probe] == keys[axes[k], slots[slot]]
            if same:
                found[probe] = slots[slot]
                break
            slot = slot + 1 if slot + 1 < len(slots) else 0
    return found


@compiled("(i8[::1], i8[::1], i8[::1], i8)")
def expand(groups: Ints, following: Ints, counts: Ints, limit: int) -> tuple[Ints, Ints, bool]:
    """Every (probe, row) pair for the groups that probes found, and whether they fit in `limit`."""
    total = 0
    for group in groups:
        total += counts[group] if group >= 0 else 0
    fits = total <= limit
    probes, rows = np.empty(total * fits, np.int64), np.empty(total * fits, np.int64)
    pair = 0
    for probe in range(len(groups) * fits):
        row = groups[probe]
        while row >= 0:
            probes[pair], rows[pair] = probe, row
            pair += 1
            row = following[row]
    return probes, rows, fits


@compiled("(f8[::1], f8[::1], i8[::1], i8[::1], f8[::1], f8[::1], i8)")
def range_join(
    lows: Floats, highs: Floats, starts: Ints, instance: Ints, ceilings: Floats, floors: Floats, limit: int
) -> tuple[Ints, Ints, bool]:
    """Every (probe, row) pair of one instance with `low <= ceiling` and `high >= floor`.

    Rows are sorted by instance, which `starts` delimits, and then by `lows`.
    """
    higher = np.empty(len(highs), np.int64)  # the nearest earlier row that reaches higher
    for k in range(len(starts) - 1):
        for row in range(starts[k], starts[k + 1]):
            earlier = row - 1
            while earlier >= starts[k] and highs[earlier] <= highs[row]:
                earlier = higher[earlier]
            higher[row] = earlier
    probes = rows = np.empty(0, np.int64)
    for filling in range(2):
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
                if filling:
                    probes[-pairs], rows[-pairs] = probe, row
                row -= 1
            if pairs > limit:
                return probes, rows, False
        if not filling:
            probes, rows = np.empty(pairs, np.int64), np.empty(pairs, np.int64)
    return probes, rows, True
