"""Makes docs/results/reviews.md: `python -m benchmarks.reviews DATA OUT`. Finished runs in OUT are kept."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import orjson
from matplotlib.figure import Figure

from cclm.counts import mean_f1, total
from cclm.evaluation.plots import bars
from cclm.model import Case, Recipe
from cclm.tasks.reviews.features import KINDS
from cclm.tasks.reviews.joint import sample_jointly

CORPORA = {
    "14lap": "aste_v2/14lap/{}_triplets.txt",
    "14res": "aste_v2/14res/{}_triplets.txt",
    "opener_en": "semeval22/opener_en/{}.json",
}
RECIPES = "review-factor-graph", "review-joint"
SWEEPS = 1, 10, 100, 1000
TEMPERATURE = 2.0


def cclm(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "cclm", *map(str, arguments)], check=True)


def cross_validate(data: Path, out: Path, corpus: str, recipe: str) -> dict:
    """Each system's figures, over ten folds of all but the development part."""
    sentences, results = out / f"{corpus}.jsonl", out / f"{corpus}-{recipe}" / "results.json"
    if not sentences.exists():
        cclm("convert", *(data / CORPORA[corpus].format(part) for part in ("train", "test")), "-o", sentences)
    if not results.exists():
        cclm("experiment", recipe, sentences, "--brief", "-o", results.parent)
    return orjson.loads(results.read_bytes())["settings"]["all sentences"]["systems"]


def plot(systems: dict[str, dict], path: Path) -> None:
    """A column for each corpus, and a row for each kind of span."""
    figure = Figure((10, 1.6 + 0.45 * len(systems["14lap"])), dpi=90, layout="constrained")
    for row, kind in zip(figure.subplots(len(KINDS), len(systems), sharey="row"), KINDS):
        for axes, (corpus, every) in zip(row, systems.items()):
            bars(
                axes,
                {k: v for k, v in every.items() if v["scores"][f"exact {kind}"]["predicted"]},
                kind,
                "exact",
                "partial",
            )
            axes.set_title(f"{corpus}: {kind}s")
    figure.savefig(path)


def exact_against_mcmc(data: Path, out: Path, corpus: str) -> None:
    """On the development part, with the weights and candidates of one joint model."""
    recipe = Recipe.load("review-joint")
    model = recipe.model().fit(recipe.task.read(out / f"{corpus}.jsonl"))
    cases = model.cases(recipe.task.read(data / CORPORA[corpus].format("dev")))
    optima = np.array([answer.objective for answer in model.solve(cases)])
    sample_jointly(cases, 1, TEMPERATURE)  # so that neither timing includes loading code
    for sweeps in (None, *SWEEPS):
        started = time.process_time()
        if sweeps:
            values, objectives = sample_jointly(cases, sweeps, TEMPERATURE)
        else:
            values, objectives = list(map(Case.values, cases, model.solve(cases))), optima
        milliseconds = 1000 * (time.process_time() - started) / len(cases)
        f1 = mean_f1(total(map(recipe.task.counts, cases, values)), recipe.task.headline)
        below, above = (objectives < optima - 1e-6).sum(), (objectives > optima + 1e-6).sum()
        print(
            corpus,
            f"{sweeps} sweeps:" if sweeps else "exact:",
            f"{milliseconds:.2f} ms, F1 {f1:.1%};",
            end=" ",
        )
        print(f"of {len(cases)}, {below} below the optimum and {above} above")


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    published, joint = (
        {corpus: cross_validate(data, out, corpus, recipe) for corpus in CORPORA} for recipe in RECIPES
    )
    experiments, ablation = {}, {}
    for corpus, systems in published.items():
        whole = {name: system for name, system in systems.items() if ", no " not in name}
        experiments[corpus] = {
            "opinions first": whole.pop(RECIPES[0]),
            **whole,
            "joint": joint[corpus][RECIPES[1]],
        }
        experiments[corpus]["opinions first"]["kind"] = "baseline"
        ablation[corpus] = {name: systems[name] for name in sorted(systems) if "known" in name}
    plot(experiments, out / "reviews.png")
    plot(ablation, out / "reviews-ablation.png")
    for corpus in CORPORA:
        exact_against_mcmc(data, out, corpus)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
