"""Training within the limits of Apple's GPU, and the choice of a device, on tiny untrained networks."""

import contextlib
import shutil

import numpy as np
import pytest

import cclm
from cclm.corpora import Relation, Sentence, Span
from cclm.model import Recipe
from cclm.potentials import Network

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from cclm.potentials.transformer.encoder import Encoder  # noqa: E402

SPEC = cclm.parse("set Item\npotential score[Item]\nvar pick over score\nmaximize score @ pick\n")
SPANS = Span(0, 1, "opinion"), Span(2, 3, "target")
SENTENCES = [Sentence(1, "a b", SPANS, (Relation(0, 1, "target"),))] * 2


class Float32Only(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert getattr(result, "dtype", None) != torch.float64, function
        return result


@pytest.fixture(scope="module")
def albert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("albert")
    sizes = {"embedding_size": 8, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    transformers.AlbertModel(
        transformers.AlbertConfig(vocab_size=8, num_hidden_layers=3, **sizes)
    ).save_pretrained(folder)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"]
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    return str(folder)


def network(**settings):
    supplier = Network(torch.nn.Linear(1, 1), lambda example, item: [example[item]], epochs=1, **settings)
    return cclm.Model(SPEC, {"Item": len, "score": supplier})


def transformer(encoder, **settings):
    options = {f"transformer.{k}": v for k, v in {"encoder": encoder, "epochs": 1, **settings}.items()}
    return Recipe.load("opinion-transformer", options).model().set_params(tune=None)


def test_training_needs_neither_float64_nor_foreach(albert, monkeypatch):
    for name in "_has_foreach_support", "_device_has_foreach_support":
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    with Float32Only():
        assert len(network().fit([[-1.0, 1.0]], [{"pick": [1]}]).cases([[0.5]])[0]["score"]) == 1
        assert transformer(albert).fit(SENTENCES).cases(["a b"])[0].tokens == ["a", "b"]


@pytest.mark.parametrize(("frozen", "trained"), [(0.33, True), (0.7, True), (1, False)])
def test_shared_layers_are_frozen_only_if_all_are(albert, frozen, trained):
    encoder = Encoder.pretrained(albert)
    encoder.freeze(frozen)
    assert {w.requires_grad for w in encoder.model.encoder.albert_layer_groups.parameters()} == {trained}
    assert not any(weight.requires_grad for weight in encoder.model.embeddings.parameters())


def test_the_device_setting_overrides_the_accelerator(albert, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("meta"))
    monkeypatch.setattr(torch.random, "fork_rng", contextlib.nullcontext)
    (step,) = transformer(albert, device="cpu").bind()
    monkeypatch.setattr("cclm.potentials.transformer.training.train", lambda *_: None)
    step.fit(step.task_.cases(step.spec_, step.task_.prepare(SENTENCES)))
    assert {weight.device.type for weight in step.networks_[0].parameters()} == {"cpu"}


def test_a_missing_device_stops_training_but_not_a_trained_model(albert, tmp_path, caplog):
    with pytest.raises(cclm.Error, match="the device 'cuda:99' cannot be used here"):
        transformer(albert, device="cuda:99").fit(SENTENCES)
    with pytest.raises(cclm.Error, match="the device 'gpu' cannot be used here"):
        network(device="gpu").fit([[-1.0, 1.0]], [{"pick": [1]}])
    model = network(device="cpu").fit([[-1.0, 1.0]], [{"pick": [1]}])
    model.save(tmp_path / "model")
    moved = cclm.Model.load(tmp_path / "model", network(device="cuda:99"))
    assert np.array_equal(*(each.cases([[0.5]])[0].tables["score"].values for each in (model, moved)))
    assert "runs on the default one" in caplog.text


def test_a_checkpoint_is_not_resumed_once_the_encoders_folder_has_changed(albert, tmp_path):
    for text in "one", "one", "two":
        shutil.copytree(albert, tmp_path / "encoder", dirs_exist_ok=True)
        (tmp_path / "encoder" / "added.txt").write_text(text)
        transformer(str(tmp_path / "encoder"), checkpoints=str(tmp_path / "saved")).fit(SENTENCES)
    assert len(list((tmp_path / "saved").iterdir())) == 2
