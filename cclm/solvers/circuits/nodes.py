"""The nodes of a circuit as they are made, and the cache that lets them be shared.

Node `c` below `leaves` stands for column `c` being true. Column 0 never is, so its node is the empty
product. Node `leaves` is the empty sum, and every later one is a sum of products of two earlier ones.
"""

from typing import NamedTuple

import numpy as np

from cclm.support.arrays import Ints, places, unsigned
from cclm.support.jit import compiled, inlined

ONE = 0
MADE, CACHED = range(2)  # the places in `Nodes.counters`
_PRODUCT = 2**30  # as a position in the cache
_HEAD_START = 2**18  # edges or entries, below which room costs less than growing does


class Nodes(NamedTuple):
    leaves: int
    margin: int  # the most nodes, edges or entries of the cache that one step of the search adds
    counters: Ints
    starts: Ints  # of the edges of each node from `leaves` on
    edges: Ints  # the two factors of each
    cache: Ints  # open addressing: a key, and then a position and a node in one number


def new_nodes(leaves: int, margin: int) -> Nodes:
    empty = Nodes(leaves, margin, np.array([1, 0]), np.zeros(2, np.uint32), *np.zeros((2, 0, 2), np.int64))
    return grown(empty)


def grown(nodes: Nodes) -> Nodes:
    made = nodes.counters[MADE]
    used = int(nodes.starts[made])
    size = 2 * (used + nodes.margin + nodes.leaves) + _HEAD_START
    starts, edges, cache = places(size + 2), places(2 * size).reshape(size, 2), nodes.cache
    starts[: made + 1], edges[:used] = nodes.starts[: made + 1], nodes.edges[:used]
    if (wanted := 3 * int(nodes.counters[CACHED] + nodes.margin)) > len(cache):
        cache = np.zeros((max(1 << wanted.bit_length() + (wanted < _HEAD_START), 4096), 2), np.int64)
        _refill(cache, nodes.cache)
    return nodes._replace(starts=starts, edges=edges, cache=cache)


@inlined
def has_room(nodes: Nodes) -> bool:
    fits = nodes.starts[nodes.counters[MADE]] + nodes.margin < len(nodes.edges)
    return fits and 2 * (nodes.counters[CACHED] + nodes.margin) < len(nodes.cache)


@inlined
def mix(number: int) -> int:
    """The finaliser of SplitMix64. It is unsigned, as numba assumes that a signed product cannot overflow."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@inlined
def _slot(cache: Ints, at: int, key: int) -> int:
    """Keys are hashes. Their order is that of their slots, so a larger cache is filled in one sweep."""
    slot = (unsigned(key) >> unsigned(32)) * unsigned(len(cache)) >> unsigned(32)
    while cache[slot, 1] and (cache[slot, 0] != key or cache[slot, 1] >> 32 != at):
        slot = (slot + unsigned(1)) & unsigned(len(cache) - 1)
    return slot


@compiled
def _refill(cache: Ints, old: Ints) -> None:
    for k in range(len(old)):
        if old[k, 1]:
            slot = _slot(cache, old[k, 1] >> 32, old[k, 0])
            cache[slot, 0], cache[slot, 1] = old[k, 0], old[k, 1]


@inlined
def find(nodes: Nodes, at: int, key: int) -> int:
    """The node for a key at a position, or -1."""
    return (nodes.cache[_slot(nodes.cache, at, key), 1] & (2**32 - 1)) - 1


@inlined
def remember(nodes: Nodes, at: int, key: int, node: int) -> None:
    slot = _slot(nodes.cache, at, key)
    nodes.cache[slot, 0], nodes.cache[slot, 1] = key, at << 32 | node + 1
    nodes.counters[CACHED] += 1


@inlined
def _close(nodes: Nodes, edges: int) -> int:
    made = nodes.counters[MADE]
    nodes.starts[made + 1], nodes.counters[MADE] = nodes.starts[made] + edges, made + 1
    return nodes.leaves + made


@inlined
def times(nodes: Nodes, left: int, right: int) -> int:
    if left == ONE or right == nodes.leaves:
        return right
    if right == ONE or left == nodes.leaves:
        return left
    key = mix(left << 32 | right)
    node = find(nodes, _PRODUCT, key)
    if node < 0:
        edge = nodes.starts[nodes.counters[MADE]]
        nodes.edges[edge, 0], nodes.edges[edge, 1], node = left, right, _close(nodes, 1)
        remember(nodes, _PRODUCT, key, node)
    return node


@inlined
def add_node(nodes: Nodes, terms: Ints, first: int, last: int) -> int:
    """The sum of the products `terms[first:last]`."""
    if last - first < 2:
        return times(nodes, terms[first, 0], terms[first, 1]) if last > first else nodes.leaves
    edge = nodes.starts[nodes.counters[MADE]] - first
    for k in range(first, last):
        nodes.edges[edge + k, 0], nodes.edges[edge + k, 1] = terms[k, 0], terms[k, 1]
    return _close(nodes, last - first)
