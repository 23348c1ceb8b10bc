"""The best flow in a network, by successive shortest paths."""

import heapq
import time
from typing import NamedTuple

import numpy as np

from cclm.support.arrays import Floats, Ints, starts_of, totals
from cclm.support.jit import allocating

_ARCS_AT_ONCE = 5_000_000  # between looks at the clock, and at Ctrl-C


class FlowNetwork(NamedTuple):
    """Each unit on an arc earns its gain. Node 0 gives or takes any amount, and the others pass it on."""

    tails: Ints
    heads: Ints
    gains: Floats
    lower: Ints
    upper: Ints


def best_flow(network: FlowNetwork, prices: Floats, seconds: Floats) -> tuple[Ints, Floats] | None:
    """Each arc's flow and reduced gain, or None if there is no flow or time runs out.

    `prices` has a first guess at each node's dual value, with 0 for node 0. The time spent is taken
    from `seconds`, an array of one.
    """
    tails, heads, gains, lower, upper = network
    reduced, ends = gains - prices[tails] + prices[heads], np.append(tails, heads)
    flow = np.select([reduced > 0, reduced < 0], [upper, lower], np.clip(0, lower, upper))
    excess = totals(ends, np.append(-1.0 * flow, flow), len(prices)).astype(np.int64)
    state = starts_of(np.bincount(ends, minlength=len(prices))), ends.argsort(kind="stable") % len(flow)
    node = _augment(network, *state, flow, excess, prices, 1)
    while 0 < node < len(prices) and seconds[0] > 0:  # the first call, which loads the loop, was not timed
        started, node = time.monotonic(), _augment(network, *state, flow, excess, prices, node)
        seconds -= time.monotonic() - started
    return (flow, gains - prices[tails] + prices[heads]) if node == len(prices) else None


@allocating
def _augment(
    network: FlowNetwork, starts: Ints, arcs: Ints, flow: Ints, excess: Ints, prices: Floats, source: int
) -> int:
    """Balance some nodes from `source` on. Returns the next one, or 0 if one cannot be balanced."""
    tails, heads, gains, lower, upper = network
    distance, via, work = np.full(len(prices), np.inf), np.zeros(len(prices), np.int64), 0
    while source < len(prices) and work < _ARCS_AT_ONCE:
        if excess[source] == 0:
            source += 1
            continue
        way = 1 if excess[source] > 0 else -1  # a lack is sent against the arcs
        queue, reached, end, farthest = [(0.0, source)], [source], -1, np.inf
        distance[source] = 0.0
        while queue and queue[0][0] < farthest:
            near, node = heapq.heappop(queue)
            if near > distance[node]:
                continue
            work += starts[node + 1] - starts[node]
            for k in range(starts[node], starts[node + 1]):
                arc = arcs[k]
                step, other = (way, heads[arc]) if tails[arc] == node else (-way, tails[arc])
                far = near + max(step * (prices[tails[arc]] - prices[heads[arc]] - gains[arc]), 0.0)
                if far < distance[other] and far < farthest and lower[arc] <= flow[arc] + step <= upper[arc]:
                    if distance[other] == np.inf:
                        reached.append(other)
                    distance[other], via[other] = far, arc
                    if other == 0 or way * excess[other] < 0:
                        end, farthest = other, far
                    else:
                        heapq.heappush(queue, (far, other))
        if end < 0:
            return 0
        for node in reached:
            prices[node] -= way * max(farthest - distance[node], 0.0)
            distance[node] = np.inf
        excess[source] -= way
        excess[end] += way
        while end != source:
            arc = via[end]
            flow[arc] += way if heads[arc] == end else -way
            end = tails[arc] + heads[arc] - end
    return source
