import json
import re
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main

TAGS = ["O", "B-x y", "I-x y", "B-z", "I-z"]
TAGGING = f"""
set Tag = {{{", ".join(map(json.dumps, TAGS))}}}
set Token
potential score[Token, Tag]
var tag over score
maximize score @ tag
"""
ONE_TAG = "constraint one:\n for t in Token: sum(tag[t, z] for z in Tag) == 1\n"
BIO = """constraint bio:
 for t in Token:
  tag[t, "I-x y"] -> tag[t - 1, "B-x y"] or tag[t - 1, "I-x y"]
  tag[t, "I-z"] -> tag[t - 1, "B-z"] or tag[t - 1, "I-z"]
"""
LINKS = """
set Kind = {a, b, c}
set Role = {p, q}
set Span(start: int, end: int)
potential kind_score[Span, Kind]
potential link_score[Span, Role, Span]
var kind over kind_score
var link over link_score
maximize kind_score @ kind + link_score @ link
"""
GRAPH = "set Node\npotential score[Node, Node]\nvar edge over score\nmaximize score @ edge\n"
LABELS = """
set Label = {animal, mammal, dog, bird, plant}
potential score[Label]
var has over score
maximize score @ has
"""
ROTA = """
set Shift = {early, late, night}
set Nurse(junior: bool)
set Day
data away[Nurse, Day]
potential wish[Nurse, Day, Shift]
var works over wish
maximize wish @ works
"""


def rows(random, keys, mean=0.0):
    return [[*key, random.logistic(mean)] for key in keys]


def tokens(random):
    return {"Token": 6, "score": rows(random, product(range(6), TAGS))}


def spans(random):
    extents = [(0, 1), (0, 2), (1, 3), (3, 4), (4, 5), (6, 7)]
    pairs = [(s, r, t) for s, t in permutations(range(6), 2) for r in "pq"]
    return {
        "Span": [{"start": start, "end": end} for start, end in extents],
        "kind_score": rows(random, product(range(6), "abc"), -1),
        "link_score": rows(random, pairs, -2),
    }


def nodes(random, pairs=permutations):
    size = int(random.integers(4, 8))
    return {"Node": size, "score": rows(random, pairs(range(size), 2), -0.5)}


def labels(random):
    return {"score": rows(random, product(["animal", "mammal", "dog", "bird", "plant"]))}


def rota(random):
    return {
        "Nurse": [{"junior": bool(random.random() < 0.3)} for _ in range(4)],
        "Day": 4,
        "away": [[*key, 1] for key in product(range(4), range(4)) if random.random() < 0.15],
        "wish": rows(random, product(range(4), range(4), ["early", "late", "night"]), -1),
    }


def planted(text, make, count=150, seed=0):
    """Gold is the best answer under the rules, and the scores that are given have noise on top."""
    random, spec = np.random.default_rng(seed), cclm.parse(text)
    instances = [make(random) for _ in range(count)]
    for instance, answer in zip(instances, spec.solve_many(instances)):
        instance["gold"] = {name: list(keys) for name, keys in answer.values.items()}
        for name, table in spec.checked.tables.items():
            if table.kind == "potential":
                instance[name] = [[*row[:-1], row[-1] + random.normal()] for row in instance[name]]
    return instances


def statements(found):
    return [line for rule in found.rules for line in rule.body.splitlines() if "cases," in line]


PLANTED = {
    "bio": (TAGGING, ONE_TAG + BIO, tokens, 3),
    "signatures": (
        LINKS,
        """constraint rules:
 for s in Span: sum(kind[s, z] for z in Kind) <= 1
 for s in Span, t in Span if s < t and overlaps(s, t): sum(kind[s, z] + kind[t, z] for z in Kind) <= 1
 for s in Span, t in Span:
  link[s, p, t] -> kind[s, a] and kind[t, b]
  link[s, q, t] -> (kind[s, b] or kind[s, c]) and kind[t, c]
""",
        spans,
        6,
    ),
    "trees": (
        GRAPH,
        """constraint rules:
 for d in Node: sum(edge[h, d] for h in Node) == (d > 0)
 acyclic(edge[h, d] for (h, d) in edge)
""",
        nodes,
        2,
    ),
    "symmetry": (
        GRAPH,
        """constraint rules:
 for a in Node, b in Node: edge[a, b] -> edge[b, a]
 for a in Node: sum(edge[a, b] for b in Node) <= 2
""",
        nodes,
        2,
    ),
    "clusters": (
        GRAPH.replace("Node]", "Node] symmetric"),
        """constraint rules:
 for a in Node, b in Node, c in Node if a < c: edge[a, b] and edge[b, c] -> edge[a, c]
""",
        lambda random: nodes(random, combinations),
        1,
    ),
    "hierarchy": (
        LABELS,
        """constraint rules:
 has[dog] -> has[mammal]
 has[mammal] -> has[animal]
 not (has[animal] and has[plant])
""",
        labels,
        3,
    ),
    "rota": (
        ROTA,
        """constraint rules:
 for n in Nurse, d in Day:
  sum(works[n, d, s] for s in Shift) <= 1 - away[n, d]
  works[n, d, night] -> not n.junior and not works[n, d + 1, early]
 for d in Day: sum(works[n, d, late] for n in Nurse) <= 2
""",
        rota,
        5,
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_rules_are_found_and_no_others(name):
    base, rules, make, most = PLANTED[name]
    found = cclm.parse(base).suggest(
        planted(base + rules, make, 400 if name in ("hierarchy", "rota") else 150)
    )
    fresh = [make(np.random.default_rng(seed)) for seed in range(1000, 1060)]
    ours, theirs = (cclm.parse(text).solve_many(fresh) for text in (found.source, base + rules))
    assert [one.values for one in ours] == [one.values for one in theirs], found.text
    assert len(statements(found)) <= most, found.text
    assert not any(rule.exceptions or rule.penalty for rule in found.rules)


@pytest.mark.parametrize("count", [1, 20, 150])
@pytest.mark.parametrize("name", ["bio", "signatures", "trees", "hierarchy", "rota"])
def test_random_gold_gives_no_rule(name, count):
    base, _, make, _ = PLANTED[name]
    found = cclm.parse(base).suggest(planted(base, make, count))
    assert not found.rules, found.text
    assert "No rule stands out from chance." in found.notes


@pytest.mark.parametrize("rules", [ONE_TAG + BIO, ONE_TAG + BIO.replace("bio:", "bio penalty 1:")])
def test_the_specifications_own_rules_are_not_repeated(rules):
    assert not cclm.parse(TAGGING + rules).suggest(planted(TAGGING + ONE_TAG + BIO, tokens)).rules


def test_a_slow_machine_changes_nothing_without_a_time_limit_and_is_reported_with_one(monkeypatch):
    spec, instances = cclm.parse(TAGGING), planted(TAGGING + ONE_TAG + BIO, tokens)
    usual = spec.suggest(instances).text
    monkeypatch.setattr("time.process_time", iter(range(0, 10**9, 60)).__next__)
    assert spec.suggest(instances, time_limit=None).text == usual
    assert "another run may differ" in spec.suggest(instances).text and "may differ" not in usual


def noisy_bio():
    return planted(TAGGING + ONE_TAG + BIO, tokens, 300) + planted(TAGGING + ONE_TAG, tokens, 6, seed=1)


def test_a_rule_with_exceptions_is_soft_and_its_figures_are_right():
    instances, spec = noisy_bio(), cclm.parse(TAGGING + ONE_TAG)
    (rule,) = (found := spec.suggest(instances)).rules
    extended = cclm.parse(found.source)
    assert rule.exceptions == extended.check(instances).rules[rule.name].broken > 0
    assert rule.support == sum(z[0] == "I" for one in instances for _, z in one["gold"]["tag"])
    held = instances[4::5]
    old, new = ([set(one["tag"]) for one in each.solve_many(held)] for each in (spec, extended))
    assert rule.changed == sum(a != b for a, b in zip(old, new))
    for answers, f1 in (old, rule.before), (new, rule.after):
        right = sum(len(answer & set(one["gold"]["tag"])) for answer, one in zip(answers, held))
        assert f1 == pytest.approx(right / 6 / len(held))
    assert rule.after > rule.before


def test_a_penalty_is_in_the_units_of_the_scores():
    plain, scaled = (
        cclm.parse(TAGGING.replace("maximize", goal) + ONE_TAG).suggest(noisy_bio()).rules[0].penalty
        for goal in ("maximize", "minimize -100 *")
    )
    assert 2 < plain < 20
    assert scaled == pytest.approx(100 * plain)


def test_a_variable_is_judged_only_where_gold_gives_it():
    instances = planted(LINKS + PLANTED["signatures"][1], spans)
    for instance in instances[::2]:
        del instance["gold"]["kind"]
    del instances[1]["gold"]
    found = cclm.parse(LINKS).suggest(instances)
    assert re.search(r"link\[s, p, t\] -> kind\[s, a\] and kind\[t, b\] +# \d+ cases, no exc", found.text)
    for instance in instances[3::2]:
        del instance["gold"]["kind"]
    found = cclm.parse(LINKS).suggest(instances)
    assert "No rules are sought for kind" in found.text and "kind[" not in found.text


def test_a_right_key_that_is_no_candidate_is_no_exception():
    instances = planted(TAGGING + ONE_TAG, tokens)
    for instance in instances[::4]:
        instance["score"] = [row for row in instance["score"] if tuple(row[:2]) != instance["gold"]["tag"][0]]
    (rule,) = cclm.parse(TAGGING).suggest(instances).rules
    assert (rule.support, rule.exceptions) == (6 * (150 - 38), 0)


def test_gold_that_breaks_a_hard_rule_suggests_nothing_against_it():
    spec = cclm.parse(TAGGING + ONE_TAG + "constraint start: tag[0, O]\n")
    contrary = planted(TAGGING + ONE_TAG + 'constraint start: tag[0, "B-z"]\n', tokens)
    found = spec.suggest(contrary + planted(spec.source, tokens, 5))
    assert not found.rules and "breaks a hard constraint: 150." in found.text
    with pytest.raises(cclm.Error, match="every instance breaks a hard constraint"):
        spec.suggest(contrary)


def test_numeric_variables_are_passed_over():
    base = TAGGING + "var spare: int in 0..6\nconstraint left: spare == sum(tag[t, O] for t in Token)\n"
    instances = planted(base + ONE_TAG, tokens, 40)
    found = cclm.parse(base).suggest(instances)
    assert [rule.name for rule in found.rules] == ["tag_per_token"]
    assert "No rules are sought for spare" in found.text
    with pytest.raises(cclm.Error, match="only 0-1 variables"):
        cclm.parse(base).suggest([{**one, "gold": {"spare": one["gold"]["spare"]}} for one in instances])


def test_members_may_have_names_and_scores_may_say_nothing():
    instances = planted(TAGGING + ONE_TAG + BIO, tokens)
    for instance in instances:
        instance["Token"], instance["score"] = list("abcdef"), np.zeros((6, 5))
        instance["gold"] = {"tag": [("abcdef"[t], z) for t, z in instance["gold"]["tag"]]}
    found = cclm.parse(TAGGING).suggest(instances)
    assert [(rule.name, rule.changed) for rule in found.rules] == [
        ("tag_per_token", None),
        ("tag_needs_previous", None),
    ]


def test_no_declared_name_is_reused():
    taken = "param t = 1\ndef z = 2\nconstraint tag_per_token: true\n"
    found = cclm.parse(TAGGING + taken).suggest(planted(TAGGING + ONE_TAG, tokens))
    assert cclm.parse(found.source).constraints == ["tag_per_token", "tag_per_token_2"]


def test_the_command_writes_a_file_that_extends_the_specification(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tags.cclm").write_text("param unused = 1" + TAGGING + ONE_TAG + BIO)
    Path("out").mkdir()

    def run(instances, *options):
        Path("in.jsonl").write_text("".join(json.dumps(one) + "\n" for one in instances))
        return CliRunner().invoke(
            main, ["suggest", "tags.cclm", "in.jsonl", *options], catch_exceptions=False
        )

    instances = planted(TAGGING + ONE_TAG + BIO, tokens)
    result = run(instances, "--without", "bio", "--set", "unused=2", "-o", "out/more.cclm")
    assert "tag_needs_previous: changes" in result.stderr
    more = cclm.load("out/more.cclm")
    assert (more.constraints, more.params) == (["one", "tag_needs_previous"], {"unused": 2})
    written = Path("out/more.cclm").read_text()
    for given, options, cause in (
        (instances, ["-o", "tags.cclm"], "tags.cclm"),
        (instances, ["-o", "more.txt"], "must end in .cclm"),
        ([], ["-o", "out/more.cclm"], 'no instance has "gold"'),
        ([{**instances[0], "gold": None}], [], 'no instance has "gold"'),
        ([{**instances[0], "gold": {"tags": []}}], [], "did you mean 'tag'"),
    ):
        result = run(given, *options)
        assert result.exit_code == 2 and cause in result.stderr
    assert Path("out/more.cclm").read_text() == written


@pytest.mark.parametrize("options, value", [([], 1), (["--set", "bio=2"], 2)])
def test_leaving_a_constraint_out_keeps_what_else_has_its_name(tmp_path, monkeypatch, options, value):
    monkeypatch.chdir(tmp_path)
    Path("tags.cclm").write_text("param bio = 1" + TAGGING + ONE_TAG.replace("one:", "tag:") + BIO)
    instances = planted(TAGGING + ONE_TAG + BIO, tokens)[:3]
    Path("in.jsonl").write_text("".join(json.dumps(one) + "\n" for one in instances))
    options = ["--without", "bio", "--without", "tag", *options, "-o", "more.cclm"]
    assert CliRunner().invoke(main, ["suggest", "tags.cclm", "in.jsonl", *options]).exit_code == 0
    more = cclm.load("more.cclm")
    assert more.params == {"bio": value} and "tag" in more.checked.tables
    assert {"bio", "tag"}.isdisjoint(more.constraints)
