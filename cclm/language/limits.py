"""How large a specification may be. Each limit is far above real use."""

MAX_BYTES = 1_000_000  # of a file and all that it extends
MAX_TOKENS = 200_000  # likewise
MAX_FILES = 50  # in one chain of `extends`
MAX_NAME = 200  # characters in a name or a symbol
MAX_AXES = 32  # of a table
MAX_DEPTH = 100  # operators, calls and loop clauses within each other; later stages recurse this deep
MAX_TERMS = 100_000  # once definitions are written out
MAX_BOUND = 1e12  # of a numeric variable, in size
MAX_PROBLEMS = 50  # reported at once

TOO_DEEP = f"this nests deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_TERMS = (
    f"with its definitions written out, the specification is over the limit of {MAX_TERMS:,} terms"
)
