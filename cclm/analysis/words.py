"""Members and keys in the user's terms."""

from collections.abc import Sequence

from cclm.instances.instance import Instance
from cclm.language.typed import Set

MAX_CHARACTERS = 60


def words_of(instance: Instance, within: Set, member: int | str) -> str | None:
    """A member's own text, or else the `tokens` between its `start` and `end`."""
    if isinstance(member, str):
        return None
    if texts := (instance.texts or {}).get(within.name):
        return texts[member]
    tokens = instance.extra.get("tokens")
    if isinstance(tokens, list | tuple) and within.fields.get("start") == within.fields.get("end") == "int":
        start, end = (int(instance.fields[within.name, field][member]) for field in ("start", "end"))
        if 0 <= start < end <= len(tokens) and all(isinstance(token, str) for token in tokens[start:end]):
            return " ".join(tokens[start:end])
    return None


def with_words(member: int | str, words: str | None) -> str:
    if words is None:
        return str(member)
    if len(words) > MAX_CHARACTERS:
        words = f"{words[: MAX_CHARACTERS // 2]}...{words[3 - MAX_CHARACTERS // 2 :]}"
    return f'{member} "{words}"'


def spell_key(variable: str, key: Sequence[int | str], words: Sequence[str | None]) -> str:
    return f"{variable}[{', '.join(map(with_words, key, words))}]"
