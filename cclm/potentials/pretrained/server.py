"""A language model behind an OpenAI-compatible API, which tells only the likeliest tokens of its reply."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from cclm.errors import Error
from cclm.potentials.pretrained.cache import BadQuestion, Scores

TOP = 20  # the longest list that OpenAI gives
LONGEST_REPLY = 16  # tokens
_LEAST = 1e-12  # a probability; servers round the unlikely to 0
_ADDRESS = re.compile(r"https?://[^\s@?#/]+(/[^\s?#]*)?")
_CONTROL_TOKEN = re.compile(r"<(?=[|\uff5c]|/?(s|think|\w+_of_turn|[be]os)>)|\[(?=/?INST])")


@dataclass
class Server:
    address: str
    name: str
    revision: str | None  # the user's own mark, as a server does not say when its weights change
    concurrency: int
    retries: int

    def __post_init__(self) -> None:
        if not isinstance(self.address, str) or not _ADDRESS.fullmatch(self.address):  # it may hold a key
            raise Error(
                "server must be an address such as http://localhost:8080/v1; a key goes in OPENAI_API_KEY"
            )

    @property
    def commit(self) -> str | None:
        return self.revision

    @property
    def identity(self) -> Any:
        return self.address, self.name, self.revision

    def score(self, questions: Sequence[str], answers: Sequence[str]) -> Scores:
        """Each row has -inf for an answer that the server left out, and ends with a bound for those."""
        try:
            import openai
        except ImportError:
            raise Error("a served model needs the openai client: pip install 'cclm[openai]'") from None
        # A redirect would take the text to an address that the user did not give.
        connection = openai.DefaultHttpxClient(follow_redirects=False)
        key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
        if not (key.isascii() and key.isprintable()):
            raise Error("OPENAI_API_KEY has characters that no key has")
        client = openai.OpenAI(
            base_url=self.address, api_key=key, max_retries=self.retries, http_client=connection
        )
        waiting, running, failure = enumerate(questions), dict[Future[list[float]], int](), None
        with client, ThreadPoolExecutor(self.concurrency) as pool:
            while True:
                for number, question in itertools.islice(
                    waiting, 0 if failure else self.concurrency - len(running)
                ):
                    running[pool.submit(self._ask, client, question, answers)] = number
                if not running:
                    break
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    number, failure = running.pop(done), failure or done.exception()
                    if not done.exception():  # it is paid for, so keep it even if another has failed
                        yield [number], [done.result()]
        if failure:
            raise failure

    def _ask(self, client: Any, question: str, answers: Sequence[str]) -> list[float]:
        import openai

        try:
            reply = client.chat.completions.create(
                model=self.name,
                messages=[{"role": "user", "content": _CONTROL_TOKEN.sub(r"\g<0> ", question.rstrip())}],
                max_tokens=1 if len({answer[0] for answer in answers}) == len(answers) else LONGEST_REPLY,
                temperature=0,
                logprobs=True,
                top_logprobs=TOP,
            )
        except (openai.OpenAIError, ValueError) as error:
            cause = str(error) if client.api_key == "none" else str(error).replace(client.api_key, "KEY")
            message = f"{self.address}: {cause:.300}"
            raise (
                BadQuestion(question, message)
                if isinstance(error, openai.BadRequestError)
                else Error(message)
            ) from None
        try:
            steps = reply.choices[0].logprobs.content
            tops = [
                [(each.token + "", math.exp(each.logprob)) for each in step.top_logprobs] for step in steps
            ]
            if not tops[0] or not all(0 <= chance <= 1.001 for top in tops for _, chance in top):
                raise LookupError
            return read_reply([step.token for step in steps], tops, answers)
        except (AttributeError, LookupError, TypeError, OverflowError):
            raise Error(f"{self.address}: the server gives no log-probabilities for '{self.name}'") from None


def read_reply(
    tokens: Sequence[str], tops: Sequence[list[tuple[str, float]]], answers: Sequence[str]
) -> list[float]:
    """The log-probability that the reply begins like each answer and like no other, and last the bound.

    Answers that begin alike are told apart further on, which is possible only along the server's own reply.
    """
    chances, text, reach, unlisted, unclear = [0.0] * len(answers), "", 1.0, 0.0, 0.0
    for chosen, top in zip(tokens, tops):
        onward = 0.0
        for token, chance in top:
            start = (text + token).lstrip()
            begun = [answer for answer in answers if answer.startswith(start)]
            ended = [answer for answer in answers if re.match(rf"{re.escape(answer)}(?!\w)", start)]
            if token == chosen and token and (len(begun) > 1 or not start):
                onward = chance
            elif (len(begun) > 1 or not start) and not (text.strip() and not token):
                unclear += reach * chance
            elif begun or ended:
                answer = begun[0] if len(begun) == 1 else max(ended or begun, key=len)
                chances[answers.index(answer)] += reach * chance
        listed = [chance for _, chance in top]
        unlisted = max(unlisted, reach * min([*listed, 1 - sum(listed)]))
        text, reach = text + chosen, reach * onward
        if not reach:
            break
    if text.strip() in answers:  # the reply ended here, though a longer answer begins with it
        chances[answers.index(text.strip())] += reach
    else:
        unclear += reach
    return [
        *(math.log(each) if each else -math.inf for each in chances),
        math.log(max(unlisted + unclear, _LEAST)),
    ]
