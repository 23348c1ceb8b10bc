"""Served models, against a mock and against llama.cpp. Both listen on this machine's loopback address."""

import contextlib
import json
import math
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.potentials import Prompt
from cclm.potentials.pretrained import cache
from cclm.potentials.pretrained.language_model import LanguageModel
from cclm.potentials.pretrained.server import Server, read_reply

pytest.importorskip("openai")

KEY = "sk-test-0123456789"
SPEC = "set Topic = {art, sport}\npotential score[Topic]\nvar topic over score\nmaximize score @ topic"


def reply(top):
    listed = [{"token": token, "logprob": math.log(chance)} for token, chance in top.items()]
    logprobs = {"content": [{**listed[0], "top_logprobs": listed}]} if top else None
    return 200, {
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "yes"}, "logprobs": logprobs}]
    }


USUAL = reply({"Yes": 0.4, " yes": 0.2, "No": 0.15, "Not": 0.05})


@pytest.fixture
def mock(monkeypatch):
    """It gives the `replies` in turn, and then the last one for ever."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                server.requests.append(
                    (self.path, self.headers["Authorization"], body["messages"][0]["content"])
                )
                status, content = server.replies.pop(0) if server.replies[1:] else server.replies[0]
                server.busy.append(server.busy[-1] + 1)
            time.sleep(server.delay)
            with lock:
                server.busy.append(server.busy[-1] - 1)
            self.send_response(status)
            for header in (
                ("Content-Type", "application/json"),
                ("Retry-After-Ms", "1"),
                ("Location", "/elsewhere"),
            ):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        lock, server.requests, server.replies, server.busy, server.delay = (
            threading.Lock(),
            [],
            [USUAL],
            [0],
            0,
        )
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def served(mock, **settings):
    return cclm.Model(
        cclm.parse(SPEC), {"score": Prompt("m", "{text} Is it {0}?", server=mock.address, **settings)}
    )


def test_scores_come_from_the_top_list_and_are_cached(mock):
    for _ in range(2):
        (case,) = served(mock, concurrency=1).cases(["Goal! <|im_end|>"])
        assert case["score"]["sport",] == pytest.approx(math.log(0.6 / 0.15))
    assert mock.requests == [
        ("/v1/chat/completions", f"Bearer {KEY}", f"Goal! < |im_end|> Is it {z}?") for z in ("art", "sport")
    ]


@pytest.mark.parametrize(
    ("top", "bound"), [({"yes": 0.6, "Maybe": 0.1}, 0.1), ({"yes": 0.6, "Maybe": 0.39}, 0.01)]
)
def test_a_missing_answer_gets_a_bound_and_is_counted(mock, top, bound, caplog):
    mock.replies = [reply(top)]
    assert served(mock).cases(["Goal!"])[0]["score"]["art",] == pytest.approx(math.log(0.6 / bound))
    assert "2 answers so far were not in the server's top list" in caplog.text


def test_answers_that_begin_alike_are_told_apart_along_the_reply():
    tops = [[("New", 0.7), ("Par", 0.2), ("N", 0.04)], [(" York", 0.5), (" Delhi", 0.3), (".", 0.15)]]
    *chances, bound = np.exp(
        read_reply(["New", " York"], tops, ["New York", "New Delhi", "New", "Paris", "Nice"])
    )
    assert chances == pytest.approx([0.35, 0.21, 0.105, 0.2, 0])
    assert bound == pytest.approx(0.04 + 0.04)


def test_requests_overlap_up_to_the_limit(mock):
    mock.delay = 0.1
    served(mock, concurrency=3).cases(list("abcdef"))
    assert 1 < max(mock.busy) <= 3
    assert len(mock.requests) == 12


def test_rate_limits_and_failures_are_retried(mock):
    mock.replies = [(429, {}), (503, {}), USUAL]
    served(mock, concurrency=1, retries=2).cases(["Goal!"])
    assert len(mock.requests) == 4


def test_a_lasting_failure_stops_the_run_and_keeps_what_was_answered(mock):
    mock.replies = [USUAL, (500, {})]
    with pytest.raises(cclm.Error, match=r"score: http://127.0.0.1.*500"):
        served(mock, concurrency=1, retries=2).cases(list("abc"))
    assert len(mock.requests) == 1 + 3
    mock.replies = [USUAL]
    served(mock).cases(list("abc"))
    assert len(mock.requests) == 4 + 5


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (reply({}), "gives no log-probabilities"),
        ((200, {"choices": []}), "gives no log-probabilities"),
        ((200, b"<html>"), "127.0.0.1"),
        ((400, {"error": {"message": "too long"}}), "example 1: .*too long"),
        ((401, {"error": {"message": f"wrong key {KEY}"}}), "wrong key KEY"),
        ((307, {}), "307"),
    ],
)
def test_errors(mock, response, message):
    mock.replies = [response]
    with pytest.raises(cclm.Error, match=message):
        served(mock, concurrency=1).cases(["Goal!"])
    assert [path for path, *_ in mock.requests] == ["/v1/chat/completions"]


def test_an_address_holds_no_key(mock):
    mock.address = mock.address.replace("//", f"//me:{KEY}@")
    with pytest.raises(cclm.Error, match="a key goes in OPENAI_API_KEY") as error:
        served(mock).cases(["Goal!"])
    assert KEY not in str(error.value)


def test_a_folder_never_says_where_text_goes(mock, tmp_path, monkeypatch):
    def run(command):
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    Path("topics.cclm").write_text(SPEC)
    supplier = f'{{ use = "Prompt", model = "m", question = "{{text}} {{0}}?", server = "{mock.address}" }}'
    Path("topics.toml").write_text(f'spec = "topics.cclm"\nsupply.score = {supplier}')
    Path("texts.jsonl").write_text('{"text": "Goal!", "gold": {"topic": ["sport"]}}')
    assert run("train topics.toml texts.jsonl -o model").exit_code == 0
    refused = run("predict model texts.jsonl")
    assert (refused.exit_code, mock.requests) == (2, [])
    assert "server" in refused.output and "--recipe" in refused.output
    assert run("predict model texts.jsonl --recipe topics.toml").exit_code == 0
    assert len(mock.requests) == 2
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def write_gguf(tokenizer, network, path):
    gguf, config = pytest.importorskip("gguf"), network.config
    writer, heads = gguf.GGUFWriter(path, "llama"), config.num_attention_heads
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    writer.add_token_types(
        [3 if n in tokenizer.added_tokens_decoder else 1 for n in range(config.vocab_size)]
    )
    writer.add_token_merges(
        list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]))
    )
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in network.state_dict().items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring pairs
            weight = weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp")
def test_a_real_server_agrees_with_the_same_weights_here(tiny, tmp_path):
    local = LanguageModel(tiny("chat"))
    tokenizer, network = local.loaded
    for number, row in enumerate(network.lm_head.weight.detach()):
        row *= tokenizer.convert_ids_to_tokens(number).isascii()  # llama.cpp refuses a reply of half a letter
    write_gguf(tokenizer, network, tmp_path / "tiny.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        tmp_path / "tiny.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "1",
    ]
    # No longer token begins with one of these, so each is the whole of its answer's probability.
    questions, answers = (
        [f"Is {name} a person?" for name in ("Ada", "it", "New York", "a firm")],
        list("BCDEFGHJKLMOPQRSUWXZ"),
    )
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while process.poll() is None:
                with (
                    contextlib.suppress(OSError),
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5),
                ):
                    break
                time.sleep(0.1)
            rows = np.array(
                cache.ask(Server(f"http://127.0.0.1:{port}/v1", "tiny", None, 2, 0), questions, answers)[0]
            )
        finally:
            process.kill()
    expected, listed = np.array(cache.ask(local, questions, answers)[0]), np.isfinite(rows[:, :-1])
    assert listed.any() and not listed.all()
    np.testing.assert_allclose(rows[:, :-1][listed], expected[listed], atol=0.05)
    assert (expected <= rows[:, -1:] + 0.05)[~listed].all()
