"""Tiny models with random weights, so that nothing is downloaded."""

import functools

import pytest

TEXT = "yes no Yes No New York is a city. Is it a person, a place or a firm? Ada works for Tessel in Vienna."
CHAT = "{% for m in messages %}<|user|>{{ m.content }}</s>{% endfor %}<|bot|>\n"
SPECIAL = ["<pad>", "</s>", "<|user|>", "<|bot|>"]
TAGS = ["I-PER", "O", "B-LOC", "B-PER", "I-LOC"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def make_tokenizer(pattern, chat):
    import tokenizers
    import transformers

    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = bytewise = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": SPECIAL, "initial_alphabet": bytewise.alphabet(), "show_progress": False}
    core.train_from_iterator([TEXT], tokenizers.trainers.BpeTrainer(vocab_size=300, **options))
    marks = [("<pad>", 0), ("</s>", 1)]
    core.post_processor = tokenizers.processors.TemplateProcessing(pattern, f"{pattern} $B:1 </s>:1", marks)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token="</s>", chat_template=chat
    )


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a model of some kind."""
    torch, hf = pytest.importorskip("torch"), pytest.importorskip("transformers")
    common = {"vocab_size": 300, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 0}
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    layers = {**common, **sizes, "intermediate_size": 32, "max_position_embeddings": 128}

    def bert(head, labels, **more):
        return head(hf.BertConfig(**layers, id2label=dict(enumerate(labels)), **more))

    t5 = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
    makers = {
        "t5": lambda: hf.T5ForConditionalGeneration(hf.T5Config(**common, **t5)),
        "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**common, **sizes, n_positions=128)),
        "chat": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**layers)),
        "alibi": lambda: hf.BloomForCausalLM(hf.BloomConfig(**common, **sizes)),
        "window": lambda: hf.MistralForCausalLM(
            hf.MistralConfig(**layers, num_key_value_heads=2, sliding_window=16)
        ),
        "tagger": lambda: bert(hf.BertForTokenClassification, TAGS),
        "topics": lambda: bert(hf.BertForSequenceClassification, ["SPORT", "OTHER", "ART"]),
        "multi": lambda: bert(
            hf.BertForSequenceClassification, ["sport", "art"], problem_type="multi_label_classification"
        ),
        "nli": lambda: bert(hf.BertForSequenceClassification, ["entailment", "neutral", "contradiction"]),
    }

    @functools.cache
    def folder(kind):
        torch.manual_seed(0)
        network, path = makers[kind](), tmp_path_factory.mktemp(kind)
        network.save_pretrained(path)
        pattern = {"t5": "$A </s>", "bert": "<pad> $A </s>"}.get(network.config.model_type, "$A")
        make_tokenizer(pattern, CHAT if kind == "chat" else None).save_pretrained(path)
        return str(path)

    return folder
