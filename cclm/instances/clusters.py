"""Cluster labels from chosen pairs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cclm.errors import Error, naming
from cclm.instances.data_frames import is_frame, key_rows
from cclm.instances.listed import only_words
from cclm.instances.members import Members, read_set
from cclm.instances.scalars import brief
from cclm.language.typed import Set


def clusters(pairs: Iterable[Sequence[Any]], members: Any) -> list[int]:
    """A label for each member, in their order: the same for those that a chain of `pairs` joins.

    `pairs` may be the first two columns of a data frame, and `members` is the set as the instance gave it.
    Labels count from 0, in order of first appearance.
    """
    within = Set("the members")
    with naming("members"):
        size, _, listed = read_set(members, within)
        listed = listed or Members(within, range(size))
    pairs = key_rows(pairs, 2) if is_frame(pairs) else list(pairs)
    if listed.named:
        firsts = [
            (within.name, pair[0], False) for pair in pairs[:1] if isinstance(pair, tuple | list) and pair
        ]
        if firsts and only_words({within.name: members}, {within.name: listed}, firsts):
            listed = listed.by_position()
    if flaw := listed.flaw():
        raise Error(f"members: {flaw}")
    ends: list[int] = []
    for pair in pairs:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise Error(f'expected pairs of members, such as answer["same"], but one is {brief(pair)}')
        ends += map(listed.position, pair)
    first, second = np.array(ends, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first)), (first, second)), (size, size))
    return connected_components(graph, directed=False)[1].tolist()
