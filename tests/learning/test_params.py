import json

import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.learning import learn

RULES = """
param limit = {limit}
param crowding = {crowding}
set Item
potential gain[Item]
var take over gain
maximize gain @ take

constraint apart penalty crowding:
    for i in Item:
        not (take[i] and take[i + 1])

constraint ends penalty ({ends}):   # a plain number: no param names it
    take[0] -> take[5]
    take[5] -> take[0]

constraint few:
    sum(take[i] for i in Item) <= limit
"""


def rules(limit=6, crowding=1, ends=1):
    return RULES.format(limit=limit, crowding=crowding, ends=ends)


def generated(text, count=300, scale=1.0, noise=0.0):
    """Instances whose gold is the best answer under `text`, when the gains are seen through `noise`."""
    random = np.random.default_rng(0)
    gains = scale * random.normal(1, 2, (count, 6))
    blurred = gains + random.normal(0, noise, gains.shape)
    answers = cclm.parse(text).solve_many([{"Item": 6, "gain": row} for row in blurred])
    return [
        {"Item": 6, "gain": list(enumerate(row.tolist())), "gold": answer.values}
        for row, answer in zip(gains, answers)
    ]


@pytest.mark.parametrize(
    ("planted", "start", "scale"),
    [((0.4, 2.5), (1, 1), 1), ((2, 0.7), (0, 0), 1), ((1.5, 0.5), (100, 100), 1), ((150, 60), (1, 1), 100)],
)
def test_planted_penalties_are_recovered(planted, start, scale):
    instances = generated(rules(6, *planted), scale=scale)
    learned = learn(cclm.parse(rules(6, *start)), instances)
    assert (learned.params["crowding"], learned.params["ends_penalty"]) == pytest.approx(planted, rel=0.1)
    assert learned.before < 0.97 < 0.995 < learned.after


def test_planted_penalties_are_recovered_through_noise():
    learned = learn(cclm.parse(rules()), generated(rules(6, 0.5, 2), 600, noise=0.3), {"limit": 6})
    assert learned.params == pytest.approx({"crowding": 0.5, "ends_penalty": 2}, rel=0.25)


def test_a_limit_stays_whole():
    learned = learn(cclm.parse(rules(limit=1, crowding=2)), generated(rules(limit=3)))
    assert learned.params == pytest.approx({"limit": 3, "crowding": 1, "ends_penalty": 1}, rel=0.1)
    assert learned.params["limit"] == 3


@pytest.mark.parametrize("start", [0, 2])
def test_a_weight_can_turn_negative(start):
    text = "param b = {}\nset Item\npotential gain[Item]\nvar take over gain\n"
    text += "minimize -(gain @ take) - b * sum(take[i] for i in Item)"
    learned = learn(cclm.parse(text.format(start)), generated(text.format(-1.3)))
    assert learned.params["b"] == pytest.approx(-1.3, rel=0.05)


def run(folder, instances, *arguments):
    (folder / "gold.jsonl").write_text("".join(json.dumps(each) + "\n" for each in instances))
    return CliRunner().invoke(
        main, ["learn", str(folder / "rules.cclm"), str(folder / "gold.jsonl"), *arguments]
    )


def test_the_command_writes_a_file_that_extends_the_original(tmp_path):
    (tmp_path / "rules.cclm").write_text(rules())
    (tmp_path / "out").mkdir()
    instances, output = generated(rules(4, 0.3, 3), 100), tmp_path / "out/learned.cclm"
    assert run(tmp_path, instances, "--set", "limit=4", "-o", str(output)).exit_code == 0
    assert 'extends "../rules.cclm"' in output.read_text()
    spec = cclm.load(output)
    assert spec.params["limit"] == 4
    assert sum(a.values == each["gold"] for a, each in zip(spec.solve_many(instances), instances)) >= 98


def test_the_command_replaces_no_file_that_it_builds_on(tmp_path):
    (tmp_path / "base.cclm").write_text(rules())
    (tmp_path / "rules.cclm").write_text('extends "base.cclm"')
    result = run(tmp_path, generated(rules(), 3), "-o", str(tmp_path / "base.cclm"))
    assert (result.exit_code, (tmp_path / "base.cclm").read_text()) == (2, rules())
    assert "must end in .cclm" in run(tmp_path, [], "-o", str(tmp_path / "answers.jsonl")).stderr


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        (None, 'has no "gold"'),
        ({"tak": [[0]]}, "did you mean 'take'"),
        ({"take": [[9]]}, "position 9 is outside Item"),
        ([0], '"gold" must give'),
    ],
)
def test_bad_gold_is_named(tmp_path, gold, message):
    (tmp_path / "rules.cclm").write_text(rules())
    result = run(tmp_path, [{**generated(rules(), 1)[0], "gold": gold}], "-o", str(tmp_path / "new.cclm"))
    assert result.exit_code == 2
    assert "gold.jsonl:1" in result.stderr and message in result.stderr
    assert not (tmp_path / "new.cclm").exists()
