"""`cclm evaluate`."""

from typing import Any

import click

from cclm.errors import Error, naming

ALL = "(all)"


@click.command()
@click.argument("gold", type=click.Path(readable=False))
@click.argument("predicted", type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with scores from 0 to 1 and their counts.")
@click.option("--graph", is_flag=True, help="Add the sentiment-graph F1 of SemEval 2022.")
@click.option("--total", is_flag=True, help="Add the scores of all labels together.")
def command(gold: str, predicted: str, as_json: bool, graph: bool, total: bool) -> None:
    """Score predicted spans and relations against gold ones, by overlap and by exact match.

    Both are corpora in any format that `convert` reads. Sentences pair up by id, or else by text.
    """
    import orjson

    from cclm.corpora import read_corpus
    from cclm.counts import summed
    from cclm.support.text_tables import Table, percent
    from cclm.text.metrics import MATCHES, evaluate

    truth, guess = read_corpus(gold), read_corpus(predicted)
    if not any(sentence.spans for sentence in truth):
        raise Error(f"{gold}: has no labelled spans to compare with")
    with naming(f"{predicted} does not match {gold}"):
        scores = evaluate(truth, guess)
    if graph:
        from cclm.tasks.opinion.graph_metrics import graph_score  # its package is slow to import

        tuples = graph_score(truth, guess)
    if total:
        kinds = dict.fromkeys(key[:2] for key in scores)
        scores |= {(*kind, ALL): summed(s for key, s in scores.items() if key[:2] == kind) for kind in kinds}
    if as_json:
        nested: dict[str, Any] = {match: {"entities": {}, "relations": {}} for match in MATCHES}
        for (match, kind, label), score in scores.items():
            nested[match]["entities" if kind == "span" else "relations"][label] = score.to_dict()
        if graph:
            nested["sentiment graph"] = tuples.to_dict()
        click.echo(orjson.dumps(nested, option=orjson.OPT_INDENT_2))
        return
    rows = []
    for (match, kind, label), score in scores.items():
        if match == MATCHES[0]:
            both = [scores[each, kind, label] for each in MATCHES]
            figures = [percent(value) for each in both for value in (each.precision, each.recall, each.f1)]
            rows.append([f"{label} {kind}s", str(score.gold), str(score.predicted), *figures])
    groups = [("", ["", "gold", "predicted"]), *((match, ["P", "R", "F1"]) for match in MATCHES)]
    click.echo(Table("", groups, rows).text())
    if graph:
        precision, recall, f1 = map(percent, (tuples.precision, tuples.recall, tuples.f1))
        click.echo(f"Sentiment graph: P {precision}, R {recall}, F1 {f1}")
