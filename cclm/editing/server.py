"""The language server: problems as you type, completion, hover and go to definition."""

import itertools
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from cclm.editing.completion import completions
from cclm.editing.document import Document, token_at
from cclm.language.typed import Place

_KINDS = {
    "a keyword": types.CompletionItemKind.Keyword,
    "a function": types.CompletionItemKind.Function,
    "a definition": types.CompletionItemKind.Function,
    "a param": types.CompletionItemKind.Constant,
    "a set": types.CompletionItemKind.Class,
    "a type": types.CompletionItemKind.Class,
    "a symbol": types.CompletionItemKind.EnumMember,
    "a field": types.CompletionItemKind.Field,
    "a bundled file": types.CompletionItemKind.File,
}

server = LanguageServer("cclm", version("cclm"), text_document_sync_kind=types.TextDocumentSyncKind.Full)


def _document(uri: str) -> Document:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Document(server.workspace.get_text_document(uri).source, Path(path) if path else None)


def _place(document: Document, position: types.Position) -> Place:
    """Editors count from 0, in the units agreed at the start; places count characters from 1."""
    text = document.place(position.line + 1, 1).text
    units = itertools.accumulate(map(server.workspace.position_codec.client_num_units, text))
    return document.place(position.line + 1, 1 + sum(end <= position.character for end in units))


def _range(place: Place, end: int | None = None) -> types.Range:
    """From `place` to the column `end`, or to the end of the token there."""
    if end is None:
        token = token_at(place)
        end = place.column + (len(token.text) if token and token.place == place else 1)
    units = server.workspace.position_codec.client_num_units
    start, stop = (types.Position(place.line - 1, units(place.text[: at - 1])) for at in (place.column, end))
    return types.Range(start, stop)


def _publish(uri: str) -> None:
    diagnostics = [
        types.Diagnostic(_range(one.place), one.cause, types.DiagnosticSeverity.Error, source="cclm")
        for one in _document(uri).diagnostics()
    ]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    _publish(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    for uri in server.workspace.text_documents:  # any of them may extend the saved one
        _publish(server.workspace.get_text_document(uri).uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "["]))
def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    document = _document(params.text_document.uri)
    cursor = _place(document, params.position)
    start, choices = completions(document, cursor)
    # An editor that pairs quotes has already typed the closing one.
    quote = cursor.text[start - 1 : cursor.column - 1][:1]
    paired = quote in ("'", '"') and cursor.text.startswith(quote, cursor.column - 1)
    typed = _range(document.place(cursor.line, start), cursor.column + paired)
    return [
        types.CompletionItem(
            label=text,
            detail=what,
            kind=_KINDS.get(what, types.CompletionItemKind.Variable),
            text_edit=types.TextEdit(typed, text),
        )
        for text, what in choices.items()
    ]


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    document = _document(params.text_document.uri)
    if (place := document.definition(_place(document, params.position))) is None:
        return None
    uri = params.text_document.uri if place.file == document.name else Path(place.file).resolve().as_uri()
    return types.Location(uri, _range(place))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    document = _document(params.text_document.uri)
    place = document.definition(_place(document, params.position))
    if place is None or not place.text:
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, place.text.strip()))
