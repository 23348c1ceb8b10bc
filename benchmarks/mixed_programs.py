"""Mixed programs, each as a specification and as the matrix that one would write for a solver by hand."""

import itertools
import time
from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy import sparse


class Direct:
    """Minimise, with columns and rows in the order in which they are added."""

    def __init__(self) -> None:
        self.columns: list[tuple[float, float, bool]] = []  # cost, upper bound, whether integer
        self.rows: list[tuple[float, Any, Any, float]] = []  # lower bound, columns, weights, upper bound

    def add(self, costs: Any, high: Any, integer: bool = False) -> np.ndarray:
        first, (costs, high) = len(self.columns), np.broadcast_arrays(costs, high)
        self.columns += zip(costs.flat, high.flat, itertools.repeat(integer))
        return np.arange(first, len(self.columns)).reshape(costs.shape)

    def row(self, columns: Any, weights: Any, low: float = -np.inf, high: float = np.inf) -> None:
        self.rows.append((low, *np.broadcast_arrays(columns, weights), high))

    def arrays(self) -> tuple[Any, ...]:
        costs, ceilings, integer = np.array(self.columns, float).T.copy()
        lows, columns, weights, highs = zip(*self.rows)
        entries = np.concatenate(weights), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
        matrix = sparse.csr_array(entries, shape=(len(lows), len(costs)), dtype=float)
        return (
            costs,
            ceilings,
            integer.astype(np.uint8),
            matrix,
            np.array(lows, float),
            np.array(highs, float),
        )

    def by_highs(self) -> tuple[float, float]:
        """The optimum, and the CPU seconds from finished arrays."""
        costs, ceilings, integer, matrix, lows, highs = self.arrays()
        began, model, every = time.process_time(), highspy.Highs(), np.arange(len(costs))
        for name, value in {"output_flag": False, "mip_rel_gap": 0.0}.items():
            model.setOptionValue(name, value)
        model.addVars(len(costs), np.zeros(len(costs)), ceilings)
        model.changeColsCost(len(costs), every, costs)
        model.changeColsIntegrality(len(costs), every, integer)
        model.addRows(len(lows), lows, highs, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
        model.run()
        assert model.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return model.getObjectiveValue(), time.process_time() - began


class Mixed(NamedTuple):
    text: str
    instance: dict[str, Any]
    direct: Direct


def facilities(rng: np.random.Generator, sites: int) -> Mixed:
    text = """
    set Site
    set Client
    data rent[Site]
    data room[Site]
    data need[Client]
    data cost[Site, Client]
    var open[Site]
    var share[Site, Client]: float in 0..1
    minimize rent @ open + cost @ share
    constraint served:
        for c in Client: sum(share[s, c] for s in Site) == 1
    constraint capacity:
        for s in Site: sum(need[c] * share[s, c] for c in Client) <= room[s] * open[s]
    constraint only_if_open:
        for s in Site, c in Client: share[s, c] > 0 -> open[s]
    """
    clients, direct = 3 * sites, Direct()
    rent, room, need = (
        rng.integers(300, 700, sites),
        rng.integers(100, 260, sites),
        rng.integers(5, 36, clients),
    )
    cost = (10 * need * np.linalg.norm(rng.random((sites, 1, 2)) - rng.random((clients, 2)), axis=2)).round(2)
    opened, share = direct.add(rent, 1, True), direct.add(cost, 1)
    for c in range(clients):
        direct.row(share[:, c], 1, 1, 1)
    for s in range(sites):
        direct.row([opened[s], *share[s]], [-room[s], *need], high=0)
    for s, c in np.ndindex(sites, clients):
        direct.row([opened[s], share[s, c]], [-1, 1], high=0)
    tables = {"rent": rent, "room": room, "need": need, "cost": cost}
    return Mixed(text, {"Site": sites, "Client": clients, **tables}, direct)


def lots(rng: np.random.Generator, items: int) -> Mixed:
    text = """
    set Item
    set Week
    data need[Item, Week]
    data setup[Item]
    data hours[Week]
    var runs[Item, Week]
    var make[Item, Week]: float in 0..400
    var stock[Item, Week]: float in 0..1000
    minimize sum(setup[i] * runs[i, w] + stock[i, w] for i in Item, w in Week)
    constraint plan:
        for i in Item, w in Week:
            stock[i, w - 1] + make[i, w] == need[i, w] + stock[i, w]
            not runs[i, w] -> make[i, w] <= 0
        for w in Week: sum(make[i, w] for i in Item) <= hours[w]
    """
    weeks, direct = 12, Direct()
    need, setup, hours = (
        rng.integers(20, 100, (items, weeks)),
        rng.integers(100, 400, items),
        np.full(weeks, 110 * items),
    )
    runs = direct.add(setup[:, None] + 0 * need, 1, True)
    make, stock = direct.add(0 * need, 400), direct.add(0 * need + 1, 1000)
    for i, w in np.ndindex(items, weeks):
        columns = [make[i, w], stock[i, w], *stock[i, :w][-1:]]
        direct.row(columns, [1, -1, 1][: len(columns)], need[i, w], need[i, w])
    for i, w in np.ndindex(items, weeks):
        direct.row([runs[i, w], make[i, w]], [-400, 1], high=0)
    for w in range(weeks):
        direct.row(make[:, w], 1, high=hours[w])
    return Mixed(text, {"Item": items, "Week": weeks, "need": need, "setup": setup, "hours": hours}, direct)


def transport(rng: np.random.Generator, depots: int) -> Mixed:
    text = """
    set Depot
    set Shop
    data cost[Depot, Shop]
    data supply[Depot]
    data need[Shop]
    var ship over cost: float in 0..50
    minimize cost @ ship
    constraint flow:
        for d in Depot: sum(ship[d, s] for s in Shop) <= supply[d]
        for s in Shop: sum(ship[d, s] for d in Depot) == need[s]
    """
    shops, direct = 3 * depots, Direct()
    cost, supply, need = rng.random((depots, shops)), rng.uniform(90, 130, depots), rng.uniform(10, 50, shops)
    ship = direct.add(cost, 50)
    for d in range(depots):
        direct.row(ship[d], 1, high=supply[d])
    for s in range(shops):
        direct.row(ship[:, s], 1, need[s], need[s])
    return Mixed(text, {"Depot": depots, "Shop": shops, "cost": cost, "supply": supply, "need": need}, direct)


def shifts(rng: np.random.Generator, hours: int) -> Mixed:
    text = """
    set Hour
    set Shift
    data covers[Shift, Hour]
    data wage[Shift]
    data need[Hour]
    var staff[Shift]: int in 0..20
    def working(h) = sum(covers[s, h] * staff[s] for s in Shift)
    minimize wage @ staff + 9.5 * sum(max(0, need[h] - working(h)) for h in Hour)
    """
    direct, starts, lengths = Direct(), rng.integers(0, hours, 2 * hours), rng.integers(4, 10, 2 * hours)
    since = np.arange(hours) - starts[:, None]
    covers = (since >= 0) & (since <= lengths[:, None]) & (since != lengths[:, None] // 2)  # with a break
    wage, need = lengths * rng.integers(3, 6, len(starts)), rng.integers(3, 18, hours)
    staff, short = direct.add(wage, 20, True), direct.add(9.5, need)
    for h in range(hours):
        direct.row([*staff[covers[:, h]], short[h]], 1, need[h])
    tables = {
        "covers": dict.fromkeys(map(tuple, np.argwhere(covers).tolist()), 1),
        "wage": wage,
        "need": need,
    }
    return Mixed(text, {"Hour": hours, "Shift": len(starts), **tables}, direct)


def regression(rng: np.random.Generator, points: int) -> Mixed:
    text = """
    set Point
    set Feature
    data x[Point, Feature]
    data y[Point]
    var weight[Feature]: float in 0..4
    minimize sum(abs(y[p] - sum(x[p, f] * weight[f] for f in Feature)) for p in Point)
    constraint sparse:
        sum(weight[f] > 0 for f in Feature) <= 3
    """
    features, direct = 10, Direct()
    x = rng.normal(size=(points, features))
    y = x[:, :5] @ rng.uniform(0.5, 3, 5) + rng.normal(size=points)
    weight, error = direct.add(np.zeros(features), 4), direct.add(np.ones(points), np.inf)
    used = direct.add(np.zeros(features), 1, True)
    for p, sign in itertools.product(range(points), (1, -1)):
        direct.row([*weight, error[p]], [*sign * x[p], 1], sign * y[p])
    for f in range(features):
        direct.row([weight[f], used[f]], [1, -4], high=0)
    direct.row(used, 1, high=3)
    return Mixed(text, {"Point": points, "Feature": features, "x": x, "y": y}, direct)


def job_shop(rng: np.random.Generator, jobs: int) -> Mixed:
    text = """
    set Step(job: int, machine: int, takes: float)
    var start[Step]: float in 0..sum(s.takes for s in Step)
    def end(s) = start[s] + s.takes
    minimize max(end(s) for s in Step)
    constraint order:
        for s in Step, t in Step if s < t:
            if s + 1 == t and s.job == t.job: end(s) <= start[t]
            if s.machine == t.machine: end(s) <= start[t] or end(t) <= start[s]
    """
    machines, direct = 4, Direct()
    machine = np.concatenate([rng.permutation(machines) for _ in range(jobs)])
    takes = rng.integers(1, 30, len(machine))
    horizon = takes.sum()
    start, (last,) = direct.add(0 * takes, horizon), direct.add([1], np.inf)
    for s in range(len(takes)):
        direct.row([start[s], start[s + 1] if (s + 1) % machines else last], [1, -1], high=-takes[s])
    for s, t in itertools.combinations(range(len(takes)), 2):
        if machine[s] == machine[t]:
            (first,), reach = direct.add([0], 1, True), horizon + max(takes[s], takes[t])
            direct.row([start[s], start[t], first], [1, -1, reach], high=reach - takes[s])
            direct.row([start[t], start[s], first], [1, -1, -reach], high=-takes[t])
    steps = [{"job": s // machines, "machine": m, "takes": t} for s, (m, t) in enumerate(zip(machine, takes))]
    return Mixed(text, {"Step": steps}, direct)


def overtime(rng: np.random.Generator, workers: int) -> Mixed:
    text = """
    set Task
    set Worker
    data cost[Task, Worker]
    var does over cost
    var extra[Worker]: int in 0..3
    minimize cost @ does + 4 * sum(extra[w] for w in Worker)
    constraint loads:
        for t in Task: sum(does[t, w] for w in Worker) == 1
        for w in Worker: sum(does[t, w] for t in Task) <= 4 + extra[w]
    """
    tasks, direct = 5 * workers, Direct()
    cost = rng.integers(1, 100, (tasks, workers))
    does, extra = direct.add(cost, 1, True), direct.add(np.full(workers, 4), 3, True)
    for t in range(tasks):
        direct.row(does[t], 1, 1, 1)
    for w in range(workers):
        direct.row([*does[:, w], extra[w]], [1] * tasks + [-1], high=4)
    return Mixed(text, {"Task": tasks, "Worker": workers, "cost": cost}, direct)


# Each family, with its sizes and what they count.
FAMILIES = {
    "Facility location": (facilities, (10, 20), "sites"),
    "Lot sizing": (lots, (3, 6), "items"),
    "Transport, with no integer": (transport, (20, 150), "depots"),
    "Shifts, with a graded penalty": (shifts, (48, 500), "hours"),
    "Sparse least-deviation fit": (regression, (50, 300), "points"),
    "Assignment with overtime": (overtime, (10, 60), "workers"),
    "Job shop": (job_shop, (4, 6), "jobs"),
}
