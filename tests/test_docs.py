"""Runs the examples in the docs, page by page.

A fence with `title="name"` is written to that file. Any other `cclm` fence must pass the checker.
`python` fences share one namespace, and are doctests if they hold `>>>`. In a `console` fence each
`$ command` must print the lines under it, where `...` matches anything, and exit with status 0,
or with N if it ends in the comment `# exit status N`.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cclm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def run_console(text):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, expected in COMMAND.findall(text):
        result = subprocess.run(
            command, shell=True, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        printed, marked = result.stdout, re.search(r"# exit status (\d+)$", command)
        assert result.returncode == (int(marked[1]) if marked else 0), f"$ {command}\n{printed}"
        assert "Traceback" not in printed, printed
        assert doctest.OutputChecker().check_output(expected, printed, LOOSE), f"$ {command}\n{printed}"


def run_python(text, page, namespace):
    if re.search(r"^(>>> )?import torch$", text, re.MULTILINE):
        pytest.importorskip("torch")
    if ">>>" not in text:
        exec(compile(text, page.name, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(text, namespace, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=LOOSE).run(test, clear_globs=False).failed == 0
    namespace.update(test.globs)


@each_page
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    namespace = {"__name__": "__main__"}
    for language, title, text in FENCE.findall(page.read_text(encoding="utf-8")):
        if language in ("console", "python") and re.search(r'predict opinion |Model.load\("opinion"', text):
            pytest.importorskip("en_core_web_sm")
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        elif language == "cclm":
            cclm.parse(text)
        elif language == "python":
            run_python(text, page, namespace)
        elif language == "console":
            run_console(text)


@each_page
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            text = linked.read_text(encoding="utf-8")
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            assert anchor in re.findall(r"^::: (.*)", text, re.MULTILINE) + [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    # The site's navigation is made from that list.
    manual = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    assert {ROOT / page for page in re.findall(r"\]\((docs/.*?)\)", manual)} == set(PAGES[1:])


@pytest.mark.parametrize("page", ["README.md", "docs/start/tutorial.md"])
def test_either_of_two_signatures_will_do(page):
    fences = FENCE.findall((ROOT / page).read_text(encoding="utf-8"))
    (text,) = (text for _, title, text in fences if title == "jobs.cclm")
    spec = cclm.parse(text.replace("{(person, org)}", "{(person, org), (person, person)}"))
    types = {(0, "person"): 5, (1, "person"): 5, (1, "org"): -5}
    assert spec.solve({"Mention": 2, "type_score": types, "job_score": {(0, 1): 8}}).objective == 18
