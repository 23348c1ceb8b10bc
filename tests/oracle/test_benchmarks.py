"""The benchmarks' own parts: peers, readers, checks and tables. Nothing here asserts a time."""

import numpy as np
import pytest

import cclm
from benchmarks import formulations, measuring, opinions, orlib, peers, report
from benchmarks.__main__ import SECTIONS


@pytest.mark.parametrize(
    ("peer", "library"), [(peers.glpk, "swiglpk"), (peers.scip, "pyscipopt"), (peers.cvxpy, "cvxpy")]
)
def test_the_peers_agree(peer, library):
    pytest.importorskip(library)
    for sentence in opinions.generated(3, 8):
        expected, _ = peers.highs(formulations.paper(sentence, 0.4))
        assert peer(formulations.tightened(sentence, 0.4))[0] == pytest.approx(expected)


@pytest.mark.parametrize("found", [[1.0, 2.00001], [1.0, None], [1.0]])
def test_a_wrong_or_missing_optimum_stops_the_run(found):
    with pytest.raises(cclm.Error):
        measuring.agree("a solver", found, np.array([1.0, 2.0]))


def test_the_or_library_formats(tmp_path):
    (tmp_path / "mknap1.txt").write_text("1\n3 2 9\n5 4 3\n2 1 1\n1 1\n3\n3 4\n")
    (tmp_path / "scp0.txt").write_text("2 3\n1 5 2\n2\n1 2\n2\n2 3\n")
    problems = [problem for _, problem in orlib.read(tmp_path)]
    assert [problem.sign * peers.highs(problem.program)[0] for problem in problems] == [9, 3]


def test_a_table_replaces_only_what_is_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- benchmark: b -->\nkept\n<!-- end -->\n"
    page.write_text(f"prose\n<!-- benchmark: a -->\nstale\n<!-- end -->\n{other}")
    report.publish("a", report.table([measuring.Row("x", 0.0005, "peer", 1.5), "A note."]), tmp_path)
    text = page.read_text()
    assert "| x | 0.5 ms | 3,000 |\n\nA note.\n" in text
    assert text.startswith("prose\n") and text.endswith(other) and "stale" not in text


def test_a_table_has_a_column_for_each_of_a_few_peers():
    rows = [measuring.Row("x", 2, "a", 4), measuring.Row("x", 2, "b", 6), measuring.Row("y", 1, "b", 5)]
    head, _, *body = report.table(rows).splitlines()
    assert head == "| Measured | cclm | Speed-up (a) | Speed-up (b) |"
    assert body == ["| x | 2 s | 2 | 3 |", "| y | 1 s |  | 5 |"]
    rows += [measuring.Row("z", 1, "c", 7), measuring.Row("z", 1, "d", 8)]
    assert "| z | 1 s | d | 8 s | 8 |" in report.table(rows)


def test_every_section_has_a_place_in_the_docs():
    docs = "".join(page.read_text(encoding="utf-8") for page in (measuring.ROOT / "docs").rglob("*.md"))
    assert [name for name in SECTIONS if docs.count(f"<!-- benchmark: {name} -->") != 1] == []
