"""Highlighting for Pygments, which finds this lexer by its entry point."""

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from cclm.language.names import FIELD_TYPES, FUNCTIONS

_NAME = r"(?:\w|[^\x00-\x7f\s])+"


class CclmLexer(RegexLexer):
    name = "cclm"
    aliases = ("cclm",)
    filenames = ("*.cclm",)

    tokens = {  # noqa: RUF012
        "root": [
            (r"#.*", Comment.Single),
            (r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""", String),
            (
                rf"^(constraint|def)( +)({_NAME})(?:( +)(penalty)\b)?",
                bygroups(Keyword, Whitespace, Name.Function, Whitespace, Keyword),
            ),
            (rf"^(set)( +)({_NAME})", bygroups(Keyword, Whitespace, Name.Class)),
            (
                rf"^(param|potential|data|var)( +)({_NAME})(?:( +)(over)\b)?",
                bygroups(Keyword, Whitespace, Name.Variable, Whitespace, Keyword),
            ),
            (r"^(?:extends|drop|maximize|minimize)\b", Keyword),
            (r"(?:for|if)\b", Keyword),
            (r"(\])( *)(symmetric)\b", bygroups(Punctuation, Whitespace, Keyword)),
            (r"(?:in|and|or|not)\b", Operator.Word),
            (r"(?:true|false)\b", Keyword.Constant),
            (words(FUNCTIONS, suffix=r"(?= *\()"), Name.Builtin),
            (words(FIELD_TYPES, prefix=r"(?:(?<=:)|(?<=: ))", suffix=r"\b"), Keyword.Type),
            (r"(?:\d+(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?", Number),
            (_NAME, Name),
            (r"<->|->|\.\.|[=!<>]=|[-+*/@<>=]", Operator),
            (r"[.,:()\[\]{}\\]", Punctuation),
            (r"\s+", Whitespace),
            (r".", Text),
        ]
    }
