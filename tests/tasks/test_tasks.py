"""The five tasks on their samples: their imports, their optima, and the commands that a user runs."""

import ast
import functools
import importlib
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from benchmarks import peers, task_data, task_programs
from cclm.cli import main
from cclm.evaluation.cache import Cache
from cclm.evaluation.experiment import experiment
from cclm.model import Recipe
from cclm.support import bundled

TASKS = Path(cclm.__file__).parent / "tasks"
PUBLIC_MODULES = ("cclm.counts", "cclm.files", "cclm.tasks.relations", "cclm.tasks.relations_labels")
SAMPLES = task_data.samples()
each_task = pytest.mark.parametrize("task", SAMPLES)


def parts_of(task):
    code = TASKS / f"{task}.py"
    return bundled.locate(task, "constraints"), code, bundled.locate(task, "models")


@functools.cache
def trained(task):
    recipe = Recipe.load(task)
    return recipe.model().fit(recipe.task.read(SAMPLES[task].train))


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    "path",
    sorted(TASKS.rglob("*.py")),
    ids=lambda path: str(path.relative_to(TASKS)),
)
def test_tasks_import_only_public_names(path):
    own = f"cclm.tasks.{path.relative_to(TASKS).parts[0]}"
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if (
            isinstance(node, ast.ImportFrom)
            and node.module.startswith("cclm")
            and not node.module.startswith(own)
        ):
            module, names = importlib.import_module(node.module), {each.name for each in node.names}
            if node.module in PUBLIC_MODULES:
                assert not any(name.startswith("_") for name in names)
            else:
                assert hasattr(module, "__path__"), node.module
                assert names - {"files"} <= set(module.__all__)


@each_task
def test_answers_are_optima_of_the_plain_program(task):
    model, random = trained(task), np.random.default_rng(0)
    spec, bound = cclm.load(task), 0
    for case in model.cases(list(model.task_.read(SAMPLES[task].train))[:6]):
        instance = case.to_dict()
        for name in case.tables:  # noise makes the rules matter
            if spec.checked.tables[name].kind == "potential":
                instance[name] = [[*key, random.normal(-2, 3)] for *key, _ in instance[name]]
        answer, draft = spec.solve(instance), getattr(task_programs, task)(instance)
        assert answer.objective == pytest.approx(task_programs.solve(draft, peers.highs)[0])
        bound += spec.without(*spec.constraints[1:]).solve(instance).objective > answer.objective + 1e-6
        if task != "citations":  # whose program has columns that answers lack
            true = {(name, *key) for name, keys in answer.values.items() for key in keys}
            program = draft.program()
            loads = program.matrix @ np.array([column in true for column in draft.scores])
            assert (program.lower <= loads).all() and (loads <= program.upper).all()
        if task == "dependencies":
            assert nx.is_arborescence(nx.DiGraph(answer["arc"]))
    assert bound >= 3


@each_task
def test_a_copy_outside_the_package_predicts_the_same(task, tmp_path):
    rules, code, recipe = parts_of(task)
    (tmp_path / "mine.cclm").write_bytes(rules.read_bytes())
    (tmp_path / "mine.py").write_bytes(code.read_bytes())
    text = recipe.read_text().replace(f'spec = "{task}"', 'spec = "mine.cclm"')
    (tmp_path / "mine.toml").write_text(text.replace(f'task = "{task}"', 'task = "mine.py"'))
    train, test = SAMPLES[task]
    trained(task).save(tmp_path / "bundled")
    run("train", tmp_path / "mine.toml", train, "-o", tmp_path / "copy")
    predicted = run("predict", tmp_path / "copy", test, "--recipe", tmp_path / "mine.toml")
    assert predicted == run("predict", tmp_path / "bundled", test)
    assert len([*map(json.loads, predicted.splitlines())]) == len([*trained(task).task_.read(test)])


@each_task
def test_an_experiment_learns_and_keeps_the_rules(task, tmp_path):
    train, test = SAMPLES[task]
    results = experiment(Recipe.load(task), train, test=test, rules=True, cache=Cache(tmp_path))
    (setting,) = results.summary["settings"].values()
    joint = setting["systems"][task]
    assert set(joint["rules"]) <= {"kept", "soft"} and joint["unsolved"] == 0
    assert all(score["f1"] > 0.7 for score in joint["scores"].values())
    assert all(recall == 1 for recall in setting["candidate_recall"].values())
