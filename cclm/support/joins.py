"""Compiled joins: by equal keys through an index, and by ranges."""

import numpy as np

from cclm.errors import Error
from cclm.support.arrays import Floats, Ints, floats, ints, unsigned
from cclm.support.jit import allocating, called, compiled_for, inlined, jitable

MAX_BINDINGS = 10_000_000
_GOLDEN = unsigned(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing


class TooLarge(Error):
    """A loop has more bindings than `MAX_BINDINGS`."""


class Index:
    """Groups the rows of `keys` that agree on `axes`. A group is known by its first row."""

    def __init__(self, keys: Ints, axes: Ints, probes: int = 0) -> None:
        """`probes` is how many are expected."""
        self._keys, self._table = keys, _build(keys, axes, probes)

    @property
    def counts(self) -> Ints:
        """The size of the group that starts at each row, and last 0, for row -1."""
        return _counts(self._table, self._keys.shape[1])

    def find(self, probes: Ints) -> Ints:
        """The first row that matches each probe, or -1."""
        groups = ints(probes.shape[1])
        _find(self._keys, self._table, probes, groups)
        return groups

    def join(self, probes: Ints, enough: float = np.inf) -> tuple[Ints, Ints]:
        """Every pair of a probe and a row that matches it, up to the probe that makes them `enough`."""
        return _allowed(*_join(self._keys, self._table, probes, float(enough), MAX_BINDINGS))


def range_join(
    lows: Floats,
    highs: Floats,
    starts: Ints,
    order: Ints,
    instance: Ints,
    ceilings: Floats,
    floors: Floats,
    strict: tuple[bool, bool],
) -> tuple[Ints, Ints]:
    """Every pair of a probe and a row of its instance with `low <= ceiling` and `high >= floor`.

    `order` sorts the rows by instance, which `starts` delimits, and then by `lows`. A test may be `strict`.
    """
    return _allowed(
        *_range_join(lows, highs, starts, order, instance, ceilings, floors, *strict, MAX_BINDINGS)
    )


def within_limit(bindings: int) -> int:
    if bindings > MAX_BINDINGS:
        raise TooLarge(f"has more than {MAX_BINDINGS:,} bindings, which is the limit")
    return bindings


def _allowed(count: int, pairs: Ints) -> tuple[Ints, Ints]:
    within_limit(count)
    return pairs[0], pairs[1]


@jitable
def _counts(table: Ints, rows: int) -> Ints:
    return table[rows : 2 * rows + 1]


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
    code, half = unsigned(0), unsigned(32)
    for k in range(len(axes)):  # the shift keeps keys that differ in an early axis from clustering
        code = ((code ^ code >> half) + unsigned(probes[axes[k] if own else k, probe])) * _GOLDEN
    slot = int(np.int64((code >> half) * unsigned(len(slots)) >> half))
    while slots[slot] >= 0:
        same = True
        for k in range(len(axes)):
            same &= probes[axes[k] if own else k, probe] == keys[axes[k], slots[slot]]
        if same:
            break
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@allocating
def _build(keys: Ints, axes: Ints, probes: int) -> Ints:
    """Where few enough keys are possible, each has a slot of its own."""
    rows, possible, extents = keys.shape[1], 1.0, np.empty_like(axes)
    for k in range(len(axes)):
        highest = signs = 0
        for row in range(rows):
            highest, signs = max(highest, keys[axes[k], row]), signs | keys[axes[k], row]
        extents[k], possible = highest + 1, possible * (highest + 1.0) if signs >= 0 else np.inf
    direct = possible <= max(2 * rows, 2 * probes, min(16 * rows + 256, 1 << 20))
    table = ints(2 * (rows + len(axes)) + 1 + (int(possible) if direct else 2 * rows + 1))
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


@compiled_for("(i8[:, ::1], i8[::1], i8[:, ::1], f8, i8)", allocates=True)
def _join(keys: Ints, table: Ints, probes: Ints, enough: float, most: int) -> tuple[int, Ints]:
    """Count the pairs, and list them unless there are over `most`."""
    groups, counts = ints(probes.shape[1]), _counts(table, keys.shape[1])
    count = listed = _find(keys, table, probes, groups)
    if count > min(enough, most):
        listed = used = 0
        while listed < enough and count <= most:
            listed, used = listed + counts[groups[used]], used + 1
        groups = groups[:used]
    pairs = ints((2, listed))  # one array is quicker to return than two
    _expand(groups, table, pairs[0], pairs[1])
    return count, pairs


@called
def _expand(groups: Ints, following: Ints, probes: Ints, rows: Ints) -> None:
    pair = 0
    for probe in range(len(groups)):
        row = groups[probe]
        while row >= 0:
            probes[unsigned(pair)], rows[unsigned(pair)] = probe, row
            pair += 1
            row = following[unsigned(row)]


@compiled_for("(f8[::1], f8[::1], i8[::1], i8[::1], i8[::1], f8[::1], f8[::1], b1, b1, i8)", allocates=True)
def _range_join(
    lows: Floats,
    highs: Floats,
    starts: Ints,
    order: Ints,
    instance: Ints,
    ceilings: Floats,
    floors: Floats,
    below: bool,
    above: bool,
    most: int,
) -> tuple[int, Ints]:
    """Count the pairs, and list them unless there are over `most`."""
    members = floats(len(order)), floats(len(order)), starts, order, ints(len(order))
    for k in range(len(order)):
        members[0][k], members[1][k] = lows[order[k]], highs[order[k]]
    limits, pairs = (instance, ceilings, floors, below, above), ints((2, 0))
    count = _in_range(members, limits, most, pairs[0], pairs[1])
    if count <= most:
        pairs = ints((2, count))
        _in_range(members, limits, most, pairs[0], pairs[1])
    return count, pairs


@called
def _in_range(members: tuple, limits: tuple, most: int, probes: Ints, rows: Ints) -> int:
    """Count the pairs, and list them if there is room."""
    lows, highs, starts, order, higher = members
    instance, ceilings, floors, below, above = limits
    for k in range(len(starts) - 1):
        for row in range(starts[k], starts[k + 1]):
            earlier = row - 1
            while earlier >= starts[k] and highs[earlier] <= highs[row]:
                earlier = higher[earlier]
            higher[row] = earlier  # the nearest earlier row that reaches higher
    pairs = 0
    for probe in range(len(instance) - 1, -1, -1):
        first = row = starts[instance[probe]]
        end, ceiling, floor = starts[instance[probe] + 1], ceilings[probe], floors[probe]
        while row < end:
            middle = (row + end) >> 1
            fits = lows[middle] < ceiling if below else lows[middle] <= ceiling
            row, end = (middle + 1, end) if fits else (row, middle)
        row -= 1
        while row >= first:
            if not (highs[row] > floor if above else highs[row] >= floor):
                row = higher[row]
                continue
            pairs += 1
            if len(rows):
                probes[-pairs], rows[-pairs] = probe, order[row]
            row -= 1
        if pairs > most:
            break
    return pairs
