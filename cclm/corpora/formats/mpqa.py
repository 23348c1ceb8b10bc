"""MPQA 2.0 as distributed, read as in section 4 of Yang and Cardie (2013)."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, cast

from cclm import files
from cclm.corpora.assembly import Link, Skipped, assemble
from cclm.corpora.neighbours import AFTER, BEFORE, with_neighbours
from cclm.corpora.offsets import Reading, counting, likeliest, trim
from cclm.corpora.types import Sentence, Span
from cclm.errors import Error

DOCUMENTS = "doclist.attitudeSubset"
_LEFT_OUT = "doclist.ula-luSubset"  # the paper's 482 documents are those with attitudes, less these 24
_LINE = re.compile(r"\S+\s+(\d{1,12}),(\d{1,12})\s+\S+\s+GATE_(\S+)(.*)")
_ATTRIBUTE = re.compile(r'(?<![\w-])([\w-]+)="([^"]*)"')
_KINDS = {"sentence", "direct-subjective", "agent", "attitude", "target"}
# From this offset on, the document's annotations stand this many characters too far to the right.
_ERRATA = {"xbank/wsj_0583": (2266, 3)}


class _Mark(NamedTuple):
    start: int
    end: int
    kind: str
    attributes: Mapping[str, str]

    def ids(self, attribute: str) -> list[str]:
        names = (name.strip() for name in self.attributes.get(attribute, "").split(","))
        return [name for name in names if name and name != "none"]


def belongs(name: str) -> bool:
    return bool(re.search(r"(^|/)(doclist\.|docs/|man_anns/)", name))


def read(
    source: str, contents: Mapping[str, bytes], skipped: Skipped, keep: Collection[str] = ()
) -> Iterator[Sentence]:
    root = next(name for name in contents if name.endswith(DOCUMENTS)).removesuffix(DOCUMENTS)

    def text_of(name: str) -> str:
        if root + name not in contents:
            raise Error(f"{source}: {root}{name} is missing; this is not the whole of MPQA 2.0")
        return files.decode(contents[root + name], f"{source}/{root}{name}")

    left_out = set(text_of(_LEFT_OUT).split()) if root + _LEFT_OUT in contents else set()
    for doc in sorted(set(text_of(DOCUMENTS).split()) - left_out):
        text = text_of(f"docs/{doc}")
        names = [f"man_anns/{doc}/{name}" for name in ("gatesentences.mpqa.2.0", "gateman.mpqa.lre.2.0")]
        marks = [mark for name in names for mark in _marks(f"{source}/{root}{name}", text_of(name))]
        sentences = _sentences(doc, *_aligned(doc, text, marks), skipped, keep)
        yield from with_neighbours(sentences) if "neighbours" in keep else sentences


def _marks(file: str, content: str) -> Iterator[_Mark]:
    for number, line in enumerate(map(str.strip, content.split("\n")), 1):
        if line and not line.startswith("#"):
            if not (match := _LINE.match(line)):
                raise Error(f"{file}:{number}: expected an id, 'start,end', a data type and a GATE_ name")
            if match[3] in _KINDS:
                yield _Mark(int(match[1]), int(match[2]), match[3], dict(_ATTRIBUTE.findall(match[4])))


def _aligned(doc: str, text: str, marks: list[_Mark]) -> tuple[str, list[_Mark]]:
    """The marks in characters. Offsets are meant to count bytes; the reading that cuts fewest words wins."""
    text = text.replace("\r\n", "\n")  # the release has none: a copy made on Windows gained them
    readings: list[Reading] = (
        [int] if text.isascii() else [counting(len(each.encode()) for each in text), int]
    )
    if doc in _ERRATA:
        first, excess = _ERRATA[doc]
        readings.append(lambda offset: offset - excess * (offset >= first))
    best = likeliest(text, [(mark.start, mark.end) for mark in marks], readings)
    return text, [_Mark(*trim(text, best(m.start), best(m.end)), m.kind, m.attributes) for m in marks]


def _sentences(
    doc: str, text: str, marks: list[_Mark], skipped: Skipped, keep: Collection[str]
) -> Iterator[Sentence]:
    by_kind: dict[str, list[_Mark]] = defaultdict(list)
    by_id: dict[tuple[str, str], list[_Mark]] = defaultdict(list)
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        by_kind[mark.kind].append(mark)
        by_id[mark.kind, mark.attributes.get("id", "").strip()].append(mark)

    def follow(mark: _Mark, kind: str) -> Iterator[_Mark]:
        """What a mark links to. Where an id was given twice, the nearer one is meant."""
        for name in mark.ids(f"{kind}-link"):
            if found := by_id.get((kind, name)):
                yield min(found, key=lambda other: _gap(mark, other))
            else:
                skipped["links to an id that does not exist"] += 1

    opinions = []
    for mark in by_kind["direct-subjective"]:
        # An implicit expression is often pinned to the first word of its sentence.
        if mark.attributes.get("implicit") == "true" or mark.start == mark.end:
            skipped["implicit or empty expressions"] += 1
        else:
            opinions.append(mark)

    sentences: list[_Mark] = []
    for listed in by_kind["sentence"]:
        start, end = trim(text, max(listed.start, sentences[-1].end if sentences else 0), listed.end)
        if start >= end:
            skipped["sentences that are empty or inside another"] += 1
        else:
            sentences.append(listed._replace(start=start, end=end))

    for number, sentence in enumerate(sentences, 1):
        start, end = sentence.start, sentence.end
        sides = {BEFORE: number - 2, AFTER: number} if "neighbours" in keep else {}
        beside = {side: sentences[at] for side, at in sides.items() if 0 <= at < len(sentences)}
        agents = [agent for agent in by_kind["agent"] if _within(agent, sentence)]
        spans, links = [], []
        for opinion in [opinion for opinion in opinions if _within(opinion, sentence)]:
            opinions.remove(opinion)
            spans.append(_span(text, opinion, sentence, "opinion"))
            if holder := _holder(opinion, agents):
                links.append(Link(spans[-1], "holder", _span(text, holder, sentence, "holder")))
            elif holder := _holder(
                opinion, [a for s in beside.values() for a in by_kind["agent"] if _within(a, s)]
            ):
                _note_beside(text, spans[-1], holder, "holder", beside)
            for target in [
                each for attitude in follow(opinion, "attitude") for each in follow(attitude, "target")
            ]:
                if _within(target, sentence):
                    links.append(Link(spans[-1], "target", _span(text, target, sentence, "target")))
                elif not _note_beside(text, spans[-1], target, "target", beside):
                    skipped["targets that are empty or in another sentence"] += 1
        links = links if "nested" in keep else _innermost(links, skipped)
        first = {(span.start, span.end): span for span in reversed(spans)}
        repeated = len(spans) - len(first)
        skipped["expressions on the same words as another, which takes their links"] += repeated
        links = [Link(first[each.head.start, each.head.end], each.label, each.child) for each in links]
        yield assemble(
            f"{doc}:{number}", text[start:end], first.values(), links, doc=doc, extra={"offset": start}
        )
    skipped["expressions outside every sentence"] += len(opinions)


def _note_beside(text: str, opinion: Span, mark: _Mark, role: str, beside: Mapping[str, _Mark]) -> bool:
    """Note the argument on its opinion, if it is in one of the sentences beside."""
    for side, sentence in beside.items():
        if _within(mark, sentence):
            argument = _span(text, mark, sentence, role)
            cast(dict, opinion.extra).setdefault(side, []).append((role, argument.start, argument.end))
            return True
    return False


def _gap(a: _Mark, b: _Mark) -> int:
    return max(a.start - b.end, b.start - a.end, 0)


def _within(mark: _Mark, sentence: _Mark) -> bool:
    """Whether most of the mark lies in the sentence. The sentences were split by a program, with slips."""
    return 2 * (min(mark.end, sentence.end) - max(mark.start, sentence.start)) > mark.end - mark.start


def _span(text: str, mark: _Mark, sentence: _Mark, label: str) -> Span:
    start, end = trim(text, max(mark.start, sentence.start), min(mark.end, sentence.end))
    polarity = mark.attributes.get("polarity") if label == "opinion" else None
    return Span(
        start - sentence.start, end - sentence.start, label, {"polarity": polarity} if polarity else {}
    )


def _holder(opinion: _Mark, agents: list[_Mark]) -> _Mark | None:
    """The nearest mention of the opinion's source: by the whole chain of sources, else by its last name."""
    source = opinion.ids("nested-source")
    if not source:
        return None
    mentions = [agent for agent in agents if agent.ids("nested-source") == source] or [
        agent for agent in agents if source[-1] in agent.ids("id") + agent.ids("nested-source")[-1:]
    ]
    return min(mentions, key=lambda agent: _gap(opinion, agent), default=None)


def _innermost(links: list[Link], skipped: Skipped) -> list[Link]:
    """The paper discards a relation whose argument contains another relation."""

    def nests(outer: Link, inner: Link) -> bool:
        around = outer.child
        return inner.head != outer.head and all(
            around.start <= span.start and span.end <= around.end for span in (inner.head, inner.child)
        )

    links = list(dict.fromkeys(links))
    kept = [outer for outer in links if not any(nests(outer, inner) for inner in links)]
    skipped["relations that contain another relation"] += len(links) - len(kept)
    return kept
