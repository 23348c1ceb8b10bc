"""The cookbook's removal of duplicates, beside HiGHS on the same problem and the usual ways to cluster."""

import contextlib
import io
import re
import runpy
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import LinearConstraint, milp
from scipy.spatial.distance import squareform
from sklearn.metrics import pair_confusion_matrix

import cclm
from benchmarks.measuring import ROOT, Data, Row, agree, cpu_timed, needs
from cclm import files

BARS = 0.45, 0.5, 0.55, 0.6, 0.65


def measure(data: Data) -> Iterator[Row | str]:
    needs("pandas")
    example, person = _run_example(data)
    spec, ids, pairs = cclm.load(data.scratch / "clusters.cclm"), example["records"].id, example["pairs"]

    def labelled(pairs: Any) -> tuple[cclm.Answer, list[int]]:
        answer = spec.solve({"Mention": ids, "score": pairs})
        return answer, cclm.clusters(answer["same"], ids)

    (answer, _), ours = cpu_timed(lambda: labelled(pairs), 3)
    scores, rows = _triangles(pairs, ids)
    options = {"integrality": 1, "bounds": (0, 1), "constraints": rows, "options": {"mip_rel_gap": 0}}
    found, theirs = cpu_timed(lambda: milp(-scores, **options), 3)
    agree("duplicates", [answer.objective], [-found.fun])
    yield Row(f"{len(ids):,} records, {len(pairs):,} pairs", ours, "HiGHS, solving only", theirs)

    def f1(labels: Any) -> float:
        (_, wrong), (missed, right) = pair_confusion_matrix(person, labels)
        return 2 * right / (2 * right + wrong + missed)

    alike = example["alike"]
    likeness, distances = (
        alike.data[pairs.index],
        squareform(1 - (alike + alike.T).toarray(), checks=False).clip(0),
    )
    by_bar = {"cclm": [f1(labelled(pairs.assign(score=likeness - bar))[1]) for bar in BARS]}
    for name, method in ("joining every pair above the bar", "single"), ("average linkage", "average"):
        tree = linkage(distances, method)
        by_bar[name] = [f1(fcluster(tree, 1 - bar, "distance")) for bar in BARS]
    ranges = "; ".join(
        f"{name}, {100 * min(each):.1f} to {100 * max(each):.1f}" for name, each in by_bar.items()
    )
    yield f"CPU time. F1 on pairs of records, with bars from {BARS[0]} to {BARS[-1]}: {ranges}."


def _run_example(data: Data) -> tuple[dict[str, Any], np.ndarray]:
    """The example's variables, and the person behind each record."""
    page = files.read_text(ROOT / "docs/guides/cookbook.md")
    for name, text in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', page, re.DOTALL):
        (data.scratch / name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(data.scratch))
    try:
        with contextlib.chdir(data.scratch), contextlib.redirect_stdout(io.StringIO()):
            return runpy.run_path("duplicates.py"), sys.modules.pop("people").person
    finally:
        sys.path.pop(0)


def _triangles(pairs: Any, ids: Any) -> tuple[np.ndarray, LinearConstraint]:
    """The pairs' scores, and the rows by which two sides of a triangle imply the third."""
    group = dict(zip(ids, cclm.clusters(pairs[pairs.score > 0], ids)))
    pairs = pairs[pairs.a.map(group) == pairs.b.map(group)]
    sides: dict[str, dict[str, int]] = defaultdict(dict)
    for column, (a, b) in enumerate(zip(pairs.a, pairs.b)):
        sides[a][b] = sides[b][a] = column
    absent = len(pairs)
    corners = [
        (own[a], own[c], sides[a].get(c, absent)) for own in sides.values() for a, c in combinations(own, 2)
    ]
    places = np.arange(len(corners)).repeat(3), np.ravel(corners)
    matrix = sparse.csc_array((np.tile([1, 1, -1], len(corners)), places), (len(corners), absent + 1))
    return pairs.score.to_numpy(), LinearConstraint(matrix[:, :absent], ub=1)
