"""Bundled rules whose sets and facts a user has replaced, against enumeration of what they stand for."""

import itertools

import numpy as np
import pytest

import cclm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scored(rng, *sets):
    return {key: rng.normal() for key in itertools.product(*sets)}


def spans(count):
    return [{"start": k, "end": k + 1} for k in range(count)]


@pytest.mark.parametrize("seed", range(6))
def test_a_relation_takes_any_one_of_its_signatures(seed):
    rng, types = np.random.default_rng(seed), ["A", "B", "C"]
    listed = [key for key in itertools.product(["p", "q"], types, types) if rng.random() < 0.35]
    facts = ", ".join(f"({', '.join(key)})" for key in listed)
    spec = cclm.parse(
        'extends "relations"\nparam relation_bonus = 0\nparam relation_weight = 3\n'
        "set Type = {A, B, C}\nset Relation = {p, q, free}\n"
        f"data signature[Relation, Type, Type] = {{{facts}}}"
    )
    unsigned = {"p", "q", "free"} - {key[0] for key in listed}
    for _ in range(10):
        entity, link = scored(rng, range(2), types), scored(rng, [0], ["p", "q", "free"], [1])
        best = max(
            entity.get((0, a), 0) + entity.get((1, b), 0) + 3 * link.get((0, r, 1), 0)
            for a, b, r in itertools.product([*types, None], [*types, None], ["p", "q", "free", None])
            if r is None or r in unsigned or (r, a, b) in listed
        )
        answer = spec.solve({"Span": spans(2), "entity_score": entity, "relation_score": link})
        assert answer.objective == pytest.approx(best)


def test_a_reference_or_continuation_takes_any_one_of_its_roles(rng):
    spec = cclm.parse("""extends "roles"
set Core = {A, B}
set Role = {A, B, R, C}
data refers_to[Role, Core] = {(R, A), (R, B)}
data continues[Role, Core] = {(C, A), (C, B)}
""")
    allowed = [
        roles
        for roles in itertools.product("ABRC-", repeat=3)
        if max(map(roles.count, "AB")) <= 1
        and ("R" not in roles or {"A", "B"} & set(roles))
        and ("C" not in roles or {"A", "B"} & set(roles[: roles.index("C")]))
    ]
    for _ in range(20):
        scores = scored(rng, range(3), "ABRC")
        best = max(sum(scores.get(key, 0) for key in enumerate(roles)) for roles in allowed)
        assert spec.solve({"Phrase": spans(3), "role_score": scores}).objective == pytest.approx(best)


def test_a_cue_that_suggests_nothing_or_is_worth_0_costs_nothing():
    spec = cclm.parse("""extends "citations"
set Field = {author, editor, date}
set Cue = {punctuated, year, bold}
data suggests[Cue, Field] = {(year, date)}
""")
    instance = {"Token": 1, "score": np.array([[1, 0, 0]]), "cue": np.array([[0, 0, 1]])}
    assert spec.solve(instance).objective == 1


def test_events_may_be_compared_either_way_round(rng):
    spec, pairs = cclm.load("events"), [(0, 1), (2, 1), (2, 0)]
    names = {-1: "BEFORE", 0: "EQUAL", 1: "AFTER"}
    for _ in range(10):
        scores = {(a, name, b): rng.normal() for a, b in pairs for name in names.values()}
        best = max(
            sum(scores[a, names[np.sign(times[a] - times[b])], b] for a, b in pairs)
            for times in itertools.product(range(3), repeat=3)
        )
        answer = spec.solve({"Event": 3, "compared": dict.fromkeys(pairs, 1), "order_score": scores})
        assert answer.objective == pytest.approx(best)


@pytest.mark.parametrize(
    "name", ["opinion", "opinion-holders-only", "opinion-targets-only", "opinion-polarity"]
)
def test_a_new_role_is_scored_and_tied_to_its_label(name):
    spec = cclm.parse(f"""extends "{name}"
set Label = {{opinion, target, holder, time, none}}
set Role = {{target, holder, time}}
""")
    entity = {(0, "opinion"): 0.5, (0, "none"): 0, (1, "time"): 0, (1, "none"): 0.1}
    instance = {"Span": spans(2), "entity": entity, "relation": {(0, "time", 1): 9}, "implicit": []}
    answer = spec.solve(instance | {"sentiment": {(0, "neutral"): 1}})
    assert (answer["label"], answer["link"]) == ([(0, "opinion"), (1, "time")], [(0, "time", 1)])
