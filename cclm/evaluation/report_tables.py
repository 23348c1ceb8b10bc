"""An experiment's figures as tables, which every form of the report shares."""

from collections.abc import Iterator, Mapping
from typing import Any

from cclm.support.text_tables import Table, percent

Figures = Mapping[str, Any]  # a part of `Results.summary`
_METRICS_ACROSS = 3


def legend(summary: Figures) -> str:
    return (
        f"Scores are percentages over all test folds. Stars mark an F1 that differs from that of "
        f"{summary['model']}: *p<0.05, **p<0.005 (paired permutation test over documents)."
    )


def describe(setting: Figures) -> str:
    folds = f"{setting['folds']} folds" if setting["folds"] > 1 else "one fold"
    tuned = f"; {setting['dev']:,} more for tuning" if setting["dev"] else ""
    return f"{setting['test']:,} tested, from {setting['test_documents']:,} documents in {folds}{tuned}"


def families(metrics: list[str]) -> dict[str, dict[str, str]]:
    """Metrics by their first word, such as "overlap" and "exact", each with the rest of its name."""
    if not all(" " in metric for metric in metrics):
        return {"": {metric: metric for metric in metrics}}
    found: dict[str, dict[str, str]] = {}
    for metric in metrics:
        family, _, rest = metric.partition(" ")
        found.setdefault(family, {})[metric] = rest
    return found


def title_of(*parts: str) -> str:
    title = ", ".join(part for part in parts if part)
    return title[0].upper() + title[1:]


def _scores(title: str, systems: Figures, metrics: Mapping[str, str], columns: Mapping[str, str]) -> Table:
    rows, bold = [[name] for name in systems], set()
    for metric in metrics:
        scores = [system["scores"][metric] for system in systems.values()]
        best = max(score["f1"] for score in scores)
        for r, (row, score) in enumerate(zip(rows, scores)):
            row += [
                percent(score[key]) if score["predicted"] or key != "precision" else "-" for key in columns
            ]
            if score["f1"] == best > 0:
                bold.add((r, len(row) - 1))
            p = score.get("p", 1)
            row.append("*" * ((p < 0.05) + (p < 0.005)))
    groups = [
        (name, [*columns.values(), ""]) if len(columns) > 1 else ("", [name, ""]) for name in metrics.values()
    ]
    return Table(title, [("", [""]), *groups], rows, bold)


def score_tables(name: str, setting: Figures, brief: bool = False) -> Iterator[Table]:
    """The main system against its baselines, then against its variants. A brief table has only F1."""
    kinds = {system["kind"] for system in setting["systems"].values()}
    for kind in [""] if brief or len(kinds) == 1 else sorted(kinds - {"main"}):
        systems = {
            k: each for k, each in setting["systems"].items() if each["kind"] in (kind, "main") or not kind
        }
        for family, metrics in families(setting["metrics"]).items():
            if brief:
                yield _scores(title_of("F1", family, name), systems, metrics, {"f1": "F1"})
                continue
            listed = list(metrics.items())
            for start in range(0, len(listed), _METRICS_ACROSS):
                across = dict(listed[start : start + _METRICS_ACROSS])
                columns = {"precision": "P", "recall": "R", "f1": "F1"}
                yield _scores(title_of(f"{kind or 'score'}s", family, name), systems, across, columns)


def size_table(summary: Figures) -> Table:
    rows = [[name, f"{count:,}"] for name, count in summary["size"].items()]
    return Table(f"The corpus, {summary['corpus']}", [("", ["", "count"])], rows)


def detail_tables(name: str, setting: Figures) -> Iterator[Table]:
    main = list(setting["systems"].values())[-1]
    rows = [
        [metric, f"{main['scores'][metric]['gold']:,}", percent(recall)]
        for metric, recall in setting["candidate_recall"].items()
    ]
    yield Table(title_of("candidate recall", name), [("", ["", "gold", "recall"])], rows)
    if main["rules"]:
        kinds = {"hard": "a hard rule", "soft": "only soft rules", "outside": "not among the candidates"}
        rows = [
            [k, *(percent(each["rules"].get(kind, 0) / setting["test"]) for kind in kinds)]
            for k, each in setting["systems"].items()
        ]
        yield Table(title_of("outputs that break a rule", name), [("", ["", *kinds.values()])], rows)
    solved = {k: each for k, each in setting["systems"].items() if each["params"] or each["unsolved"]}
    names = list(dict.fromkeys(param for each in (main, *solved.values()) for param in each["params"]))
    rows = [
        [k, *(f"{each['params'][n]:g}" if n in each["params"] else "-" for n in names), str(each["unsolved"])]
        for k, each in solved.items()
    ]
    if rows:
        yield Table(title_of("params", name), [("", ["", *names, "no answer"])], rows)


def significance_tables(name: str, setting: Figures) -> Iterator[Table]:
    *others, (main_name, main) = setting["systems"].items()
    tests = {"p": "p", "p_t_test": "t-test"} if setting["folds"] > 1 else {"p": "p"}
    for family, metrics in families(setting["metrics"]).items() if others else ():
        rows = []
        for other, system in others:
            rows.append([other])
            for metric in metrics:
                score = system["scores"][metric]
                rows[-1].append(f"{100 * (main['scores'][metric]['f1'] - score['f1']):+.2f}")
                rows[-1] += [f"{score[test]:.4f}" if score[test] >= 1e-4 else "<0.0001" for test in tests]
        groups = [("", [""]), *((metric, ["gain", *tests.values()]) for metric in metrics.values())]
        yield Table(title_of(f"the gain in F1 of {main_name}", family, name), groups, rows)
