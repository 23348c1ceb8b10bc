"""`cclm lsp` as a process of its own, driven by pygls's client."""

import asyncio
import sys

import pytest

pytest.importorskip("pygls")

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from cclm.support import bundled

HEAD = 'extends "opinion"\nset Tag = {O, "B-😀"}\nset Token(word: str)\nvar tag[Token, Tag]\n'
RULE = HEAD + "constraint c:\n    "


class Editor:
    def __init__(self, runner, folder):
        self.folder, self.client = folder, LanguageClient("test", "1")
        self.uri = (folder / "my règles.cclm").as_uri()
        self._runner, self._published = runner, asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda p: self._published.put_nowait(p))

    def call(self, method, *arguments):
        async def run():
            result = method(*arguments)
            return await asyncio.wait_for(result, 60) if asyncio.iscoroutine(result) else result

        return self._runner.run(run())

    def diagnostics(self):
        published = self.call(self._published.get)
        assert published.uri == self.uri
        return list(published.diagnostics)

    def type(self, text):
        change = types.TextDocumentContentChangeWholeDocument(text)
        params = types.DidChangeTextDocumentParams(
            types.VersionedTextDocumentIdentifier(1, self.uri), [change]
        )
        self.call(self.client.text_document_did_change, params)
        return self.diagnostics()

    def ask(self, request, params, marked):
        """Type a text, and make a request at its `§`."""
        self.type(marked.replace("§", ""))
        lines = marked.split("§")[0].split("\n")
        position = types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        method = getattr(self.client, f"text_document_{request}_async")
        return self.call(
            method, params(text_document=types.TextDocumentIdentifier(self.uri), position=position)
        )


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with asyncio.Runner() as runner:
        editor = Editor(runner, tmp_path_factory.mktemp("project"))
        client = editor.client
        editor.call(client.start_io, sys.executable, "-m", "cclm", "lsp")
        editor.call(client.initialize_async, types.InitializeParams(types.ClientCapabilities()))
        opened = types.TextDocumentItem(editor.uri, "cclm", 0, "maximise 1")
        editor.call(client.text_document_did_open, types.DidOpenTextDocumentParams(opened))
        assert "did you mean 'maximize'" in editor.diagnostics()[0].message
        yield editor
        editor.call(client.shutdown_async, None)
        editor.call(client.exit, None)
        editor.call(client.stop)


def test_problems_come_and_go_as_you_type(editor):
    (problem,) = editor.type((RULE + 'tag[0, "B-😀"] -> lable[0, none]').replace("\n", "\r\n"))
    assert problem.message == "'lable' is not declared; did you mean 'label'?"
    assert problem.range == types.Range(types.Position(5, 22), types.Position(5, 27))
    assert editor.type(RULE + 'tag[0, "B-😀"] -> label[0, none]') == []


def test_a_problem_in_an_inherited_file_stands_on_extends_until_that_file_is_saved(editor):
    base = editor.folder / "base.cclm"
    base.write_text("\nmaximize k")
    (problem,) = editor.type('extends "base"')
    assert problem.message.endswith("base.cclm:2:10: 'k' is not declared")
    assert problem.range == types.Range(types.Position(0, 8), types.Position(0, 14))
    base.write_text("maximize 1")
    saved = types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(base.as_uri()))
    editor.call(editor.client.text_document_did_save, saved)
    assert editor.diagnostics() == []


@pytest.mark.parametrize(
    ("marked", "offered", "withheld"),
    [
        ("§", "extends param", "sum"),
        (RULE + "tag[0, O]\ncons§", "constraint", "tag"),
        ('extends "op§"', '"opinion"', "param"),
        (HEAD + "drop §", "uniqueness link", "holder"),
        (HEAD + "var z §", "over", "entity"),
        (HEAD + "var z over §", "entity", "label Span"),
        (HEAD + "data z[Span, §", "Role", "entity"),
        (HEAD + "set Z(n: §)", "int Span", "entity"),
        (HEAD + "maximize §", "entity_weight sum", "param"),
        (HEAD + "def f(u, v) = §", "u v label", "param"),
        (RULE + "for t in §", "Token link", "holder sum"),
        (RULE + "for t in Token: tag[max(t, 1), §", 't O "B-😀"', "holder Token"),
        (RULE + "for (o, r, a) in link:\n        link[o, ho§]", "r holder target", "none"),
        (RULE + "for t in Token, (s, r) in implicit if s.§", "start end", "word"),
        (RULE + "sum(t.§ for t in Token)", "word", "start"),
        (RULE + "tag[0, O]  # a comment §", "", "tag sum"),
        (HEAD + "potential near[Token, Token] §", "symmetric", "Token"),
        (HEAD + "var n[Token]: §", "int float", "bool str Token"),
        (HEAD + "param most = 3\nvar n: int in 0..§", "most", "tag int"),
    ],
)
def test_completion_fits_the_place(editor, marked, offered, withheld):
    labels = {item.label for item in editor.ask("completion", types.CompletionParams, marked)}
    assert labels >= set(offered.split())
    assert not labels & set(withheld.split())


def test_completion_replaces_what_was_typed_with_its_quotes(editor):
    items = editor.ask("completion", types.CompletionParams, RULE + 'tag[0, "B-§"]')
    edit = next(item.text_edit for item in items if item.label.startswith('"B'))
    assert (edit.range.start.character, edit.range.end.character, edit.new_text) == (11, 15, '"B-😀"')


@pytest.mark.parametrize(
    ("marked", "line", "column"),
    [
        (RULE + 'tag[0, "B-😀"] or §tag[0, O]', 3, 4),
        (RULE + "tag§[0, O] or", 3, 4),
        (RULE + 'tag[0, "B§-😀"]', 1, 14),
        (RULE + "any(tag[t, O] for t in Token) or any(tag[§t, O] for t in Token)", 5, 55),
        (RULE + 'for t in Token: t.wo§rd == "a"', 2, 10),
        (HEAD + "def f(u) = §u", 4, 6),
    ],
)
def test_definition_in_the_same_file(editor, marked, line, column):
    location = editor.ask("definition", types.DefinitionParams, marked)
    assert (location.uri, location.range.start) == (editor.uri, types.Position(line, column))


def test_definition_and_hover_reach_into_an_inherited_file(editor):
    path = bundled.locate("opinion", "constraints").resolve()
    location = editor.ask("definition", types.DefinitionParams, RULE + "li§nk[0, holder, 1]")
    assert location.uri == path.as_uri()
    assert path.read_text().split("\n")[location.range.start.line] == "var link over relation"
    hover = editor.ask("hover", types.HoverParams, RULE + "li§nk[0, holder, 1]")
    assert hover.contents.value == "var link over relation"
    assert editor.ask("definition", types.DefinitionParams, 'extends "opi§nion"').uri == path.as_uri()
    assert editor.ask("definition", types.DefinitionParams, RULE + "1 <= §2") is None
