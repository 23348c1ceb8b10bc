"""The log-probability that a language model on this machine begins its reply with each answer."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cclm.errors import Error
from cclm.potentials.pretrained.cache import Scores
from cclm.potentials.pretrained.checkpoint import Checkpoint, by_length

Tokens = tuple[int, ...]
TREE_NODES = 384  # beyond a tree's first question; attention grows with the square of the whole


class LanguageModel(Checkpoint):
    """An encoder-decoder, causal or chat model."""

    def head(self, config: Any) -> str:
        if not config.is_encoder_decoder and not getattr(config, "is_decoder", True):
            raise ValueError("it is an encoder, which cannot answer questions")
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"

    def score(self, questions: Sequence[str], answers: Sequence[str]) -> Scores:
        asked, replies = list(map(self.question_tokens, questions)), list(map(self.answer_tokens, answers))
        room = 0 if self.loaded[1].config.is_encoder_decoder else max(map(len, replies)) - 1
        self.check_lengths(questions, [len(tokens) and len(tokens) + room for tokens in asked])
        for answer, reply in zip(answers, replies):
            if not reply or self.loaded[0].unk_token_id in reply:
                raise Error(f"{self.name} has no tokens for the answer {answer!r}")
        distinct = list(dict.fromkeys(replies))
        # Spellings that the model cannot tell apart share their probability.
        shares = np.log([replies.count(reply) for reply in replies])
        shared = self._reads_trees(room + max(map(len, asked)))
        for batch in _by_prefix(asked) if shared else by_length(list(map(len, asked))):
            scores = (self._as_tree if shared else self._as_rows)([asked[n] for n in batch], distinct)
            yield batch, _exclusive(scores, distinct)[:, list(map(distinct.index, replies))] - shares

    def question_tokens(self, question: str) -> Tokens:
        tokenizer, text = self.loaded[0], self.as_text(question.rstrip())
        if not self._chats:
            return tuple(tokenizer.encode(text))
        turns = [{"role": "user", "content": text}]
        options = {"add_generation_prompt": True, "enable_thinking": False, "return_dict": False}
        return tuple(tokenizer.apply_chat_template(turns, **options))

    def answer_tokens(self, answer: str) -> Tokens:
        """A word's tokens depend on what stands before it."""
        tokenizer, network = self.loaded
        before, space = (
            ("", "") if network.config.is_encoder_decoder else ("\n", "") if self._chats else ("a", " ")
        )
        start, whole = (
            tokenizer.encode(text, add_special_tokens=False) for text in (before, before + space + answer)
        )
        return tuple(whole[len(start) :])

    @property
    def _chats(self) -> bool:
        return bool(self.loaded[0].chat_template) and not self.loaded[1].config.is_encoder_decoder

    def _as_rows(self, questions: Sequence[Tokens], answers: Sequence[Tokens]) -> np.ndarray:
        """One pass serves all answers that differ only in their last token. An encoder reads just once."""
        import torch

        network, scores = self.loaded[1], np.zeros((len(questions), len(answers)))
        with torch.inference_mode():
            if network.config.is_encoder_decoder:
                mask = self.padded([[1] * len(question) for question in questions], 0)
                encoded = network.get_encoder()(input_ids=self.padded(questions), attention_mask=mask)
                given = {"encoder_outputs": encoded, "attention_mask": mask, "use_cache": False}
                settings = network.generation_config
                opening = [
                    t
                    for t in (settings.decoder_start_token_id, settings.forced_bos_token_id)
                    if t is not None
                ]
            waiting = sorted(range(len(answers)), key=lambda number: -len(answers[number]))
            while waiting:
                stem = answers[waiting[0]][:-1]
                if network.config.is_encoder_decoder:
                    replies = self.padded([[*opening, *stem]] * len(questions))
                    logits = network(decoder_input_ids=replies, **given).logits[:, len(opening) - 1 :]
                else:
                    logits = network(self.padded([each + stem for each in questions]), use_cache=False).logits
                    logits = torch.stack(
                        [row[len(q) - 1 : len(q) + len(stem)] for row, q in zip(logits, questions)]
                    )
                steps = logits.log_softmax(2).cpu().numpy()
                for number in [n for n in waiting if _begins(answers[n][:-1], stem)]:
                    scores[:, number] = steps[:, range(len(answers[number])), answers[number]].sum(1)
                    waiting.remove(number)
        return scores

    def _as_tree(self, questions: Sequence[Tokens], answers: Sequence[Tokens]) -> np.ndarray:
        """One pass over a prefix tree, where a token sees only its ancestors. A passage is read once."""
        import torch

        nodes: dict[tuple[int, int], int] = {}  # by parent and token

        def path(node: int, tokens: Tokens) -> list[int]:
            return [node, *((node := nodes.setdefault((node, token), len(nodes))) for token in tokens)]

        ends = [path(-1, question)[-1] for question in questions]
        paths = [path(end, answer[:-1]) for end in ends for answer in answers]
        sees = np.eye(len(nodes), dtype=bool)
        for (parent, _), node in nodes.items():
            sees[node] |= sees[parent] & (parent >= 0)
        network, needed = self.loaded[1], np.unique(np.concatenate(paths))
        with torch.inference_mode():
            mask = torch.where(torch.from_numpy(sees), 0, torch.finfo(torch.float32).min)
            logits = network(
                self.padded([[token for _, token in nodes]]),
                attention_mask=mask[None, None].to(network.device),
                position_ids=self.padded([(sees.sum(1) - 1).tolist()]),
                logits_to_keep=self.padded([needed.tolist()])[0],
                use_cache=False,
            ).logits
        steps = logits[0].log_softmax(1).cpu().numpy()
        scores = [
            steps[needed.searchsorted(each), answer].sum()
            for each, answer in zip(paths, [*answers] * len(ends))
        ]
        return np.array(scores, float).reshape(len(questions), len(answers))

    def _reads_trees(self, length: int) -> bool:
        config = self.loaded[1].config.get_text_config()
        windows = (
            getattr(config, name, None) for name in ("sliding_window", "window_size", "attention_chunk_size")
        )
        # A window may count places in the whole tree, which is longer than any question.
        fits = all(2 * length + TREE_NODES < window for window in windows if window)
        return not config.is_encoder_decoder and fits and self._tree_agrees

    @functools.cached_property
    def _tree_agrees(self) -> bool:
        """Recurrent layers ignore a mask, and ALiBi ignores positions, so try it."""
        questions = [self.question_tokens(text) for text in ("a b c d e f g h", "a b x y", "z")]
        answers = [questions[0][-2:], questions[1][:1]]
        try:
            return np.allclose(self._as_tree(questions, answers), self._as_rows(questions, answers), 0, 2e-4)
        except Exception:  # each architecture refuses in its own way
            return False


def _by_prefix(questions: Sequence[Tokens]) -> Iterator[list[int]]:
    """Batches of questions that begin alike."""
    batch: list[int] = []
    room = 0
    for number in sorted(range(len(questions)), key=questions.__getitem__):
        tokens, last = questions[number], questions[batch[-1]] if batch else ()
        room -= len(tokens) - next((k for k, (a, b) in enumerate(zip(tokens, last)) if a != b), len(last))
        if room < 0:
            yield from [batch] if batch else []
            batch, room = [], max(TREE_NODES, len(tokens))
        batch.append(number)
    yield batch


def _begins(start: Tokens, whole: Tokens) -> bool:
    return whole[: len(start)] == start


def _exclusive(scores: np.ndarray, answers: Sequence[Tokens]) -> np.ndarray:
    """The answer "New" does not count the replies that go on to the answer "New York"."""
    for short in sorted(range(len(answers)), key=lambda number: -len(answers[number])):
        longer = [k for k, answer in enumerate(answers) if k != short and _begins(answers[short], answer)]
        scores[:, short] += np.log(
            np.maximum(1 - np.exp(scores[:, longer] - scores[:, [short]]).sum(1), 1e-7)
        )
    return scores
