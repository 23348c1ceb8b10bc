"""Marginals from a cold start beside PySDD, and how far exact and approximate ones reach on opinions."""

import contextlib
import itertools
import time
from array import array
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np

import cclm
from benchmarks import task_programs
from benchmarks.formulations import Draft
from benchmarks.measuring import Data, Row, agree, cpu_timed
from cclm.inference import probabilities

RELATIONS, OPINIONS = 20, 200
MOST_SPANS = 6  # past which one sentence takes PySDD many seconds


def measure(data: Data) -> Iterator[Row | str]:
    instances = [each for each in data.instances_of("relations") if len(each["Span"]) <= MOST_SPANS]
    yield _beside_pysdd(instances[:: max(1, len(instances) // RELATIONS)][:RELATIONS])
    yield f"CPU time, compiling included, for sentences of up to {MOST_SPANS} spans, evenly spread."
    yield "PySDD's is the less of those with and without minimisation, from a balanced vtree."
    yield from _opinions(data)


def _beside_pysdd(instances: list[dict]) -> Row:
    spec, ours, theirs = cclm.load("relations"), 0.0, 0.0
    spec.marginals(instances[0])  # loads the loops
    for instance in instances:
        draft = task_programs.relations(instance)
        found, seconds = cpu_timed(partial(spec.marginals, instance), 1)
        chances = [found[name][tuple(key)] for name, *key in draft.scores]
        peers = [cpu_timed(partial(_pysdd, draft, minimise), 1) for minimise in (False, True)]
        agree("marginals", [found.log_partition, *chances], peers[0][0])
        ours, theirs = ours + seconds, theirs + min(own for _, own in peers)
    return Row(f"marginals of {len(instances)} `relations` instances", ours, "PySDD", theirs, goal=10)


def _pysdd(draft: Draft, minimise: bool) -> list[float]:
    """The log partition function and the marginals. Each row is "at most one", or an implication."""
    from pysdd.sdd import SddManager, Vtree

    manager = SddManager(vtree=Vtree(len(draft.scores), vtree_type="balanced"), auto_gc_and_minimize=minimise)
    numbers, formula = {column: k for k, column in enumerate(draft.scores, 1)}, manager.true()
    for terms, _, _ in draft.rows:
        literals = [manager.literal(-int(sign) * numbers[column]) for column, sign in terms]
        for one, other in itertools.combinations(literals, 2):
            formula &= one | other
    counter = formula.wmc(log_mode=True)
    counter.set_literal_weights_from_array(array("d", [0] * len(numbers) + list(draft.scores.values())))
    return [counter.propagate(), *(np.exp(counter.literal_pr(k)) for k in numbers.values())]


def _opinions(data: Data) -> Iterator[str]:
    spec, sentences, exact, seconds, answered = cclm.load("opinion"), data.sample(OPINIONS), [], [], []
    for sentence in sentences:
        began = time.process_time()
        with contextlib.suppress(cclm.Error):
            exact.append((sentence, spec.marginals(sentence)))
            answered.append(time.process_time() - began)
        seconds.append(time.process_time() - began)
    yield (
        f"Of {len(sentences)} of {data.source}, {len(exact)} get exact marginals. The median call takes "
        f"{1000 * np.median(seconds):.1f} ms ({1000 * np.median(answered):.1f} ms among those), and the "
        f"longest {max(seconds):.1f} s."
    )
    largest = sorted(exact, key=lambda each: len(each[0]["relation"]))[-len(exact) // 10 :]
    errors, partitions = [], []
    with mock.patch.object(probabilities, "exact", return_value=None):
        for sentence, truth in largest:
            found = spec.marginals(sentence, approximate=True)
            errors.append(
                [abs(found[n][key] - p) for n, own in truth.values.items() for key, p in own.items()]
            )
            partitions.append(abs(found.log_partition / truth.log_partition - 1))
    worst = [max(each) for each in errors]
    yield (
        f"Made to approximate the largest {len(largest)} of those, cclm is off by "
        f"{np.concatenate(errors).mean():.3f} on the mean marginal. A sentence's worst is off by "
        f"{np.median(worst):.3f} at the median and {max(worst):.3f} at most, and its log partition function "
        f"by {np.mean(partitions):.1%} on average."
    )
