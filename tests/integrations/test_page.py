"""The page and the notebook view, as Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from cclm.corpora import Relation, Sentence, Span, show, write_corpus

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=500,900"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# For each bar of the first sentence: its caption, the words above it, and its box.
BARS = """[...document.querySelector("article").querySelectorAll(".bar")].map((bar) => ({
    caption: bar.dataset.caption, lane: bar.style.gridRowStart, words: bar.closest(".cell").textContent,
    ...bar.getBoundingClientRect().toJSON() }))"""


@pytest.fixture
def browse(tmp_path):
    """The value of a JavaScript expression on a page, given as HTML or as sentences."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")

    def evaluate(content, expression):
        page = tmp_path / "page.html"
        if not isinstance(content, str):
            write_corpus(content, page)
            content = page.read_text("utf-8")
        probe = f"document.documentElement.textContent = JSON.stringify({expression})"
        page.write_text(f"{content}<script>onload = () => {probe}</script>", "utf-8-sig")
        command = [chromium, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        return json.loads(html.unescape(re.sub("<[^>]*>", "", dom)))

    return evaluate


def sentence(text, spans, relations=(), id="s"):
    found = [Span(at := text.index(words), at + len(words), z, {"score": p}) for words, z, p in spans]
    return Sentence(id, text, tuple(found), tuple(Relation(*each, {"score": 0.5}) for each in relations))


@pytest.mark.parametrize("render", [list, lambda each: show(each)._repr_html_()], ids=["page", "notebook"])
def test_text_stays_text(browse, render):
    label = '"><img src=x onerror=ran=1>'
    text = "\U0001f600 é <script>ran=1</script> &amp; </p><!-- sentences --> $x$ " + "y" * 200
    spans = [
        ("<script>ran=1</script>", label, "<u>"),
        ("ran=1</script> &amp;", "target", 1),
        ("y" * 200, "y", 1),
    ]
    found = browse(
        render([sentence(text, spans, [(0, 1, "<u>")], id="<i>")]),
        f"""({{ ran: "ran" in window, made: document.querySelectorAll("img, i, u, article script").length,
        text: document.querySelector("article p").textContent,
        id: document.querySelector("summary").textContent,
        wide: document.documentElement.scrollWidth > innerWidth, caption: {BARS}[0].caption }})""",
    )
    assert found == {"ran": False, "made": 0, "text": text, "id": "<i>", "wide": False, "caption": label}


def test_overlapping_spans_each_lie_under_their_words(browse):
    claim = "critics who hate the new plan are wrong about nearly everything that it does"
    spans = [("She", "holder", 1), ("said", "opinion", 0.9), (claim, "target", 1)]
    spans += [("critics", "holder", 1), ("hate the new", "opinion", 0.8), ("the new plan", "target", 1)]
    links = [(1, 0, "holder"), (1, 2, "target"), (4, 3, "holder"), (4, 5, "target")]
    bars = browse([sentence(f"She said that {claim}.", spans, links)], BARS)
    drawn, latest = [], {}
    for bar in bars:
        if "caption" in bar:
            latest[bar["lane"]] = [bar["caption"], ""]
            drawn.append(latest[bar["lane"]])
        latest[bar["lane"]][1] += bar["words"]
    assert drawn == [
        ["holder 0.50", "She"],
        ["opinion 0.90", "said"],
        ["target 0.50", claim],
        ["holder 0.50", "critics"],
        ["opinion 0.80", "hate the new"],
        ["target 0.50 of “hate the new”", "the new plan"],
    ]
    for k, a in enumerate(bars):
        assert a["width"] > 0 and a["height"] > 0
        for b in bars[:k]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 0.1


def test_marked_text_can_be_copied(browse):
    text = "She hates the plan."
    marked = sentence(text, [("She", "holder", 1), ("hates", "opinion", 1)], [(1, 0, "holder")])
    probe = "(getSelection().selectAllChildren(document.querySelector('article p')), `${getSelection()}`)"
    assert browse([marked], probe) == text


def test_filters_on_thousands_of_sentences(browse):
    sentences = [
        sentence(f"Zoë\r\nlikes n{k}.", [("likes", "opinion", k / 3000)] * (k % 2)) for k in range(3000)
    ]
    shown = browse(
        sentences,
        """[{}, {words: {value: "ZOË likes n29"}}, {marked: {checked: true}}, {least: {value: 0.99}}]
        .map((step) => {
            for (const [id, change] of Object.entries(step))
                Object.assign(document.getElementById(id), change)
                    .dispatchEvent(new Event("input", {bubbles: true}));
            const visible = [...document.querySelectorAll("article")].filter((a) => a.checkVisibility());
            return [visible.length, document.querySelector("output").value];
        })""",
    )
    assert shown == [[count, f"{count:,} of 3,000 sentences"] for count in (3000, 111, 56, 15)]


def test_the_summary_by_target_leads_to_its_sentences(browse):
    odd = "'\"><img src=x> <!-- sentences -->"
    said = [("The Soup", "negative"), (odd, "neutral"), ("soup", "Positive"), ("the\nsoup", "negative")]
    sentences = [
        Sentence(
            k,
            f"so {target}",
            (Span(0, 2, "opinion", {"polarity": polarity}), Span(3, 3 + len(target), "target")),
            (Relation(0, 1, "target"),),
        )
        for k, (target, polarity) in enumerate(said)
    ]
    found = browse(
        [*sentences, Sentence(4, "Nothing.")],
        """({ rows: [...document.querySelectorAll("tbody tr")].map((row) =>
            [...row.cells].slice(0, 5).map((cell) => cell.textContent)),
        bars: [...document.querySelectorAll(".bar[data-polarity]")].map((bar) =>
            [getComputedStyle(bar).backgroundColor, bar.dataset.caption]),
        first: document.querySelector(document.querySelector("tr + tr a").hash).textContent.slice(0, 6),
        shown: ["th a", "a[data-polarity=negative]", "tr + tr a", "button"].map((selector) => (
            document.querySelector(selector).click(),
            [...document.querySelectorAll("article")].flatMap((a, k) => a.checkVisibility() ? [k] : [])
        )) })""",
    )
    assert found["rows"] == [["soup", "1", "2", "", "3"], [odd, "", "", "1", "1"]]
    assert found["shown"] == [[0, 2, 3], [0, 3], [1], [0, 1, 2, 3, 4]] and found["first"] == f"so {odd[:3]}"
    assert all(len(set(part)) == 3 and part[0] == part[3] for part in zip(*found["bars"]))


def test_what_cannot_be_drawn_is_listed_and_the_size_stays_linear():
    def page(count):
        spans = tuple(Span(2 * k, 2 * count, "x") for k in range(0, count, count // 20))
        return Sentence(1, "a " * count, spans)._repr_html_()

    assert "too many overlaps" in page(100) and page(100).count("<li>") == 20
    assert len(page(4000)) < 5 * len(page(1000))


def test_a_notebook_shows_the_first_sentences_and_says_so():
    shown = show([None, *(Sentence(k, "text") for k in range(5))], limit=3)._repr_html_()
    assert shown.count("<article") == 2 and "no answer" in shown and "first 3 of 6" in shown
