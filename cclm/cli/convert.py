"""`cclm convert`."""

from dataclasses import replace

import click

from cclm import files
from cclm.errors import Error, did_you_mean
from cclm.support.terminal import tell


@click.command()
@click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("-o", "--output", type=click.Path(readable=False), help="Write here, not to standard output.")
@click.option(
    "--to",
    type=click.Choice(["jsonl", "csv", "tsv", "xlsx", "html", "docbin", "brat", "semeval"]),
    help="By default the output's name tells: .jsonl, .csv, .tsv, .xlsx, .html, .spacy, .ann or a folder/.",
)
@click.option("--only", metavar="LIST", multiple=True, help="Keep the documents named in this file.")
@click.option("--except", "excepted", metavar="LIST", multiple=True, help="Leave out those in this file.")
@click.option("--rename", metavar="OLD=NEW", multiple=True, help="Change a label of spans and relations.")
@click.option("--split", is_flag=True, help="Cut long texts into sentences, never through an annotation.")
@click.option(
    "--keep",
    multiple=True,
    type=click.Choice(["nested", "neighbours"]),
    help="Keep these links of MPQA, which the paper leaves out.",
)
def command(
    corpora: tuple[str, ...],
    output: str | None,
    to: str | None,
    only: tuple[str, ...],
    excepted: tuple[str, ...],
    rename: tuple[str, ...],
    split: bool,
    keep: tuple[str, ...],
) -> None:
    """Convert a corpus to JSON Lines, a spreadsheet, HTML, spaCy's DocBin, brat or SemEval 2022.

    CORPUS is JSON Lines, an export of Label Studio, doccano or Prodigy, brat, DocBin, CoNLL columns,
    SpERT, MPQA 2.0, ASTE triplets or SemEval 2022: a file, a folder or an archive.
    """
    from cclm.corpora import read_corpora, segmentation, write_corpus
    from cclm.corpora.documents import read_names

    files.refuse_to_replace(output, [*corpora, *only, *excepted])
    sentences = read_corpora(corpora, keep)
    known = {sentence.doc or str(sentence.id) for sentence in sentences}
    kept = set().union(*(read_names(path, known) for path in only)) if only else known
    kept = kept.difference(*(read_names(path, known) for path in excepted))
    present = {span.label for s in sentences for span in s.spans}
    present |= {relation.label for s in sentences for relation in s.relations}
    labels = _renaming(rename, present)
    sentences = [
        replace(
            sentence,
            spans=tuple(replace(each, label=labels[each.label]) for each in sentence.spans),
            relations=tuple(replace(each, label=labels[each.label]) for each in sentence.relations),
        )
        for sentence in sentences
        if (sentence.doc or str(sentence.id)) in kept
    ]
    if split:
        sentences = list(segmentation.split(sentences))
    write_corpus(sentences, output, to)
    if output not in (None, "-"):
        spans, relations = sum(len(s.spans) for s in sentences), sum(len(s.relations) for s in sentences)
        tell(f"Wrote {len(sentences):,} sentences, {spans:,} spans and {relations:,} relations.")


def _renaming(pairs: tuple[str, ...], known: set[str]) -> dict[str, str]:
    labels = {label: label for label in known}
    for old, _, new in (pair.partition("=") for pair in pairs):
        if not new:
            raise Error(f"--rename {old}: expected OLD=NEW, such as Aspect=target")
        if old not in known:
            raise Error(f"--rename {old}={new}: the corpus has no label '{old}'{did_you_mean(old, known)}")
        labels[old] = new
    return labels
