"""Random specifications as padded arrays, beside what enumeration says of them."""

import random

import numpy as np

from tests.oracle.generator import random_case


def random_cases(count, first=0):
    return (random_case(random.Random(seed)) for seed in range(first, first + count))


def index(oracle, name, key):
    sets = oracle.spec.tables[name].sets
    return tuple(list(oracle.members[within]).index(part) for within, part in zip(sets, key))


def padded(case):
    """Absent keys are masked, and the padding holds what must never be read."""
    spec, oracles = case.spec, case.oracles
    arrays = {name: [instance[name] for instance in case.instances] for name in spec.given}
    for name, table in spec.tables.items():
        if table.kind != "var" and not table.facts:
            shape = [max(len(o.members[s]) for o in oracles) + (s in spec.given) for s in table.sets]
            arrays[name] = np.ma.array(np.full((len(oracles), *shape), np.nan), mask=True)
            for number, (instance, oracle) in enumerate(zip(case.instances, oracles)):
                for *key, value in instance[name]:
                    arrays[name][number, *index(oracle, name, key)] = value
    return arrays


def columns(oracle, result, number):
    """What a result says of each of the oracle's columns, or NaN for one that it does not show."""
    return np.array(
        [
            result[name][number][index(oracle, name, key)] if name in result else np.nan
            for name, key in oracle.columns
        ]
    )


def bits(oracle):
    return oracle.assignments[:, None] >> np.arange(len(oracle.columns)) & 1


def gains(oracle):
    return np.where(oracle.feasible, oracle.sign * oracle.objectives, -np.inf)


def partial_gold(case, like, rng):
    """Part of a feasible answer for each instance: as arrays, and as each oracle's 0, 1 or -1 by column."""
    gold, labels = {name: np.zeros(like[name].shape) for name in like}, []
    for number, oracle in enumerate(case.oracles):
        hidden = (rng.random(len(oracle.columns)) < 0.4) | np.bool_(
            [n not in like for n, _ in oracle.columns]
        )
        labels.append(np.where(hidden, -1, bits(oracle)[rng.choice(oracle.feasible.nonzero()[0])]))
        for (name, key), label in zip(oracle.columns, labels[-1]):
            for each in {key, (key[-1], *key[1:-1], key[0])} if case.spec.tables[name].symmetric else [key]:
                if name in gold:
                    gold[name][number][index(oracle, name, each)] = label
    return gold, labels
