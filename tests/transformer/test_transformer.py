"""The potential with a real encoder. Most tests train only its first layer, which is six times as fast."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.corpora import Sentence, Span, read_corpus, write_corpus
from cclm.corpora.assembly import Link, assemble
from cclm.counts import mean_f1, total
from cclm.model import Recipe

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from cclm.potentials.pretrained.checkpoint import windows  # noqa: E402
from cclm.potentials.transformer import training  # noqa: E402
from cclm.potentials.transformer.encoder import Encoder  # noqa: E402

SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"
VERBS = {"loves": "positive", "hates": "negative", "praised": "positive", "attacked": "negative"}
NAMES, THINGS = ["Ann", "Bo", "The mayor", "Our team"], ["tea", "the new bridge", "old films", "the plan"]


def sentence(holder, verb, target, before=""):
    text = f"{before}{holder} {verb} {target}."

    def span(words, label, **extra):
        return Span(text.rindex(words), text.rindex(words) + len(words), label, extra)

    opinion = span(verb, "opinion", polarity=VERBS[verb])
    links = [
        Link(opinion, role, span(words, role)) for role, words in (("holder", holder), ("target", target))
    ]
    return assemble(text, text, [], links)


EVERY = [sentence(name, verb, thing) for name in NAMES for verb in VERBS for thing in THINGS]
TRAIN, TEST = [s for i, s in enumerate(EVERY) if i % 7], EVERY[::7]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def model_of(recipe, encoder, **settings):
    settings = {"encoder": str(encoder), "epochs": 1, **settings}
    options = {f"transformer.{name}": value for name, value in settings.items()}
    return Recipe.load(recipe, options).model().set_params(tune=None)


@pytest.fixture(scope="module")
def real():
    try:
        transformers.AutoConfig.from_pretrained(SMALLEST)
    except OSError:
        pytest.skip(f"{SMALLEST} cannot be downloaded")
    return Encoder.pretrained(SMALLEST).eval()


@pytest.fixture(scope="module")
def encoder(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    transformers.AutoModel.from_pretrained(SMALLEST, num_hidden_layers=1).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALLEST).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    work = tmp_path_factory.mktemp("trained")
    write_corpus(TRAIN, work / "train.json", "semeval")
    shutil.copytree(encoder, work / "encoder")
    options = ["--option", f"transformer.encoder={work / 'encoder'}", "--option", "transformer.epochs=5"]
    result = run("train", "opinion-polarity-transformer", work / "train.json", *options, "-o", work / "model")
    assert result.exit_code == 0, result.output
    shutil.rmtree(work / "encoder")  # a trained model needs it no longer
    return work / "model"


@pytest.fixture(scope="module")
def model(folder):
    return cclm.Model.load(folder)


def test_it_learns_spans_links_and_polarity(folder, tmp_path):
    write_corpus(TEST, tmp_path / "gold.jsonl")
    assert run("predict", folder, tmp_path / "gold.jsonl", "-o", tmp_path / "found.jsonl").exit_code == 0
    scores = json.loads(
        run("evaluate", tmp_path / "gold.jsonl", tmp_path / "found.jsonl", "--json", "--graph").stdout
    )
    assert scores["sentiment graph"]["f1"] > 0.9
    assert all(
        0.3 < link.extra["score"] <= 1 for s in read_corpus(tmp_path / "found.jsonl") for link in s.relations
    )
    assert sorted(path.suffix for path in folder.iterdir()) == [".cclm", ".json", ".npz", ".safetensors"]


def test_the_released_name_of_the_task_still_loads(folder, model, tmp_path):
    manifest = shutil.copytree(folder, tmp_path / "old") / "cclm-model.json"
    text = manifest.read_text()
    assert '"task": "opinion_transformer"' in text
    manifest.write_text(text.replace('"task": "opinion_transformer"', '"task": "sentiment"'))
    assert cclm.Model.load(manifest.parent).predict(TEST[:5]) == model.predict(TEST[:5])
    (recipe := tmp_path / "old.toml").write_text('spec = "opinion"\ntask = "sentiment"\n[supply]')
    assert type(Recipe.load(recipe).task) is type(model.task_)


def test_greedy_decoding_agrees_where_the_scores_are_clear(model):
    greedy = model.recipe_.baselines["Greedy 0.3"]
    assert mean_f1(total(model.task_.counts(case, greedy(case)) for case in model.cases(TEST))) > 0.9


def test_candidate_recall_counts_the_right_polarity(model):
    counts = total(model.task_.count_candidates(case) for case in model.cases(TEST))
    assert counts["sentiment graph"][2:] == [len(TEST)] * 2


def test_scores_depend_neither_on_the_batch_nor_on_the_process(model):
    texts = [
        "",
        "Bo hates [SEP] tea.",
        "\u200b",
        "Ann loves the plan, and the mayor attacked old films too.",
        " ",
    ]
    for together, text in zip(pickle.loads(pickle.dumps(model)).cases(texts), texts):
        (alone,) = model.cases([text])
        for table in "entity", "relation", "implicit", "sentiment":
            assert together[table] == pytest.approx(alone[table], abs=1e-4)
    assert model.predict([""])[0].spans == ()


def test_workers_predict_the_same(folder, tmp_path):
    write_corpus(TEST, tmp_path / "gold.jsonl")
    one, two = (run("predict", folder, tmp_path / "gold.jsonl", "--jobs", n).stdout for n in (1, 2))
    assert one == two != ""


def test_the_end_of_a_long_text_is_read_and_a_longer_one_is_refused(model):
    text = "0x1f2e3d4c5b6a79880x1f2e3d4c5b6a7988 " * 30 + ". Ann loves tea."
    assert len(model.steps_[0].networks_[0].encoder.tokenizer.encode(text)) > 600
    (found,) = model.predict([text])
    assert "loves" in [found.text_of(span) for span in found.spans if span.label == "opinion"]
    with pytest.raises(cclm.Error, match="example 1: it has 5,001 words, over the limit"):
        model.cases(["a " * 5001])  # `predict` would cut it


def test_windows_cover_every_piece_once_with_context():
    for length in range(60):
        found = windows(length, 8)
        assert [piece for _, first, last in found for piece in range(first, last)] == list(range(length))
        for start, first, last in found:
            assert start <= max(first - 2, 0) and min(last + 2, length) <= start + 8


def test_a_word_is_the_mean_of_its_pieces_as_the_library_encodes_them(real):
    words = ["Unquestionably", "good", "!"]
    inputs = transformers.AutoTokenizer.from_pretrained(SMALLEST)(
        words, is_split_into_words=True, return_tensors="pt"
    )
    with torch.no_grad():
        pieces, ((found, _), _) = real.model(**inputs).last_hidden_state[0], real([words, ["padding"] * 9])
    for word in range(3):
        own = [position for position, each in enumerate(inputs.word_ids()) if each == word]
        assert torch.allclose(found[word, :384], pieces[own].mean(0), atol=1e-4)


def test_attention_between_words_is_the_mean_over_their_pieces(real):
    words = ["Unquestionably", "good", "hyperbolically", "!"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALLEST)
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        maps = torch.cat(real.model(**inputs, output_attentions=True).attentions, 1)[0]
        grid = real.summary((30 * maps).log1p().permute(1, 2, 0))
        found = real([["padding"] * 20, words])[1][1].around((0, 2), 4)
    owners = inputs.word_ids()
    head, half = [at for at, word in enumerate(owners) if word in (0, 1)], grid.shape[2] // 2
    for word in range(4):
        own = [at for at, each in enumerate(owners) if each == word]
        expected = [grid[head][:, own, :half].mean((0, 1)), grid[own][:, head, half:].mean((0, 1))]
        assert torch.allclose(found[word], torch.cat(expected), atol=1e-4)


def test_a_late_span_is_read_in_a_window_that_holds_its_neighbours(real):
    with torch.no_grad():
        found = real([["word"] * 600])[1][0].around((590, 591), 600)
    assert found.any(1).nonzero().ravel().tolist() == list(range(600 - real.window, 600))


def test_frozen_layers_stay_as_they_were(real):
    model = model_of("opinion-transformer", SMALLEST, frozen=0.5).fit(TRAIN[:2])
    before, after = real.model.state_dict(), model.steps_[0].networks_[0].encoder.model.state_dict()
    changed = {name.split(".")[2] for name in before if not torch.equal(before[name], after[name].cpu())}
    assert changed == {"3", "4", "5"}


def test_a_stopped_run_resumes_to_the_same_weights(encoder, tmp_path, monkeypatch):
    def weights(examples=TRAIN[:16], **settings):
        return (
            model_of("opinion-transformer", encoder, epochs=2, **settings)
            .fit(examples)
            .steps_[0]
            .networks_[0]
            .state_dict()
        )

    def save_and_stop(path, *arguments, save=training._save):
        save(path, *arguments)
        saved.append(arguments[-1])
        if len(saved) == 1:
            raise KeyboardInterrupt

    saved, straight = [], weights()
    monkeypatch.setattr(training, "_save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        weights(checkpoints=str(tmp_path))
    resumed = weights(checkpoints=str(tmp_path))
    assert saved == [1, 2]
    assert all(torch.allclose(resumed[name], straight[name], atol=1e-5) for name in straight)

    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    with pytest.raises(cclm.Error, match="the checkpoint is damaged"):
        weights(checkpoints=str(tmp_path))
    weights(TRAIN[:2], checkpoints=str(tmp_path))  # other data starts afresh
    assert saved == [1, 2, 1, 2]


def test_an_ensemble_averages_what_its_networks_believe_alone(encoder, tmp_path):
    def trained(**settings):
        return model_of("opinion-polarity-transformer", encoder, floor=0.001, **settings).fit(TRAIN[:16])

    alone = [each.cases(TEST[:1])[0] for each in (trained(seed=3), trained(seed=4, epochs=2))]
    trained(seed=3, ensemble=[{}, {"epochs": 2}]).save(tmp_path)
    (both,) = cclm.Model.load(tmp_path).cases(TEST[:1])
    for table in "entity", "relation", "implicit":
        shared = [key for key in both[table] if all(key in case[table] for case in alone)]
        scores = np.array([[case[table][key] for key in shared] for case in (both, *alone)])
        assert scores[0] == pytest.approx(scores[1:].mean(0), abs=1e-5)
        assert scores[1] != pytest.approx(scores[2], abs=1e-3)


@pytest.mark.parametrize(
    ("ensemble", "message"),
    [
        (3, "ensemble must be a list of tables"),
        ([{}, {"epoch": 2}], "network 2 of the ensemble: 'epoch' is not .* did you mean 'epochs'"),
        ([{"links": "x"}], "'links' is not a setting of one network; it may set encoder"),
        ([{"frozen": 2}], "network 1 of the ensemble: frozen must be a number from 0 to 1"),
        ([{}, {"encoder": "./absent"}], "no such folder"),
    ],
)
def test_a_wrong_ensemble_is_refused_before_any_training(encoder, ensemble, message, monkeypatch):
    monkeypatch.setattr(training, "train", None)
    with pytest.raises(cclm.Error, match=message):
        model_of("opinion-transformer", encoder, ensemble=ensemble).fit(TRAIN[:2])


def test_the_same_potential_finds_entities_and_relations(encoder):
    recipe = model_of("relations-transformer", encoder, epochs=8, batch_size=4, learning_rate=2e-4)
    examples = list(recipe.task.read(Path(__file__).parents[2] / "examples/tasks/relations-train.json"))[:12]
    model = recipe.fit(examples)
    greedy = total(
        model.task_.counts(case, model.recipe_.baselines["Greedy 0.3"](case))
        for case in model.cases(examples)
    )
    assert model.score(examples) > 0.7
    assert mean_f1(greedy) > 0.6


def test_an_argument_is_found_in_the_sentence_before(encoder, tmp_path):
    def example(name, verb, thing):
        each = sentence(name, verb, thing)
        text = f"{name} spoke. Someone {verb} {thing}. It rained."
        moved = [Span(at := text.index(each.text_of(s)), at + s.end - s.start, s.label) for s in each.spans]
        return Sentence(
            text, text, tuple(moved), each.relations, extra={"focus": [len(name) + 8, len(text) - 11]}
        )

    examples = [example(name, verb, thing) for name in NAMES for verb in VERBS for thing in THINGS[:2]]
    model = model_of("opinion-neighbours-transformer", encoder, epochs=4, batch_size=4).fit(examples)
    (tmp_path / "new.txt").write_text("Bo spoke. Someone hates tea. It rained.")
    found = model.predict(model.task_.read_new(tmp_path / "new.txt"))
    assert [[(s.text_of(o), role, s.text_of(a)) for o, role, a in s.links()] for s in found] == [
        [],
        [("hates", "holder", "Bo"), ("hates", "target", "tea")],
        [],
    ]


def test_neither_code_nor_pickles_are_loaded(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    config |= {
        "auto_map": {"AutoModel": "own.Model", "AutoConfig": "own.Config"},
        "attn_implementation": "own",
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    loaded = Encoder.pretrained(str(tmp_path))
    assert Encoder({**loaded.description, "config": config}).model.config._attn_implementation == "eager"
    for change, message in ({"model_type": "own"}, "own code"), ({"num_hidden_layers": 2}, "weights lack"):
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(cclm.Error, match=message):
            Encoder.pretrained(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").unlink()
    torch.save(loaded.model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(cclm.Error, match="safetensors"):
        Encoder.pretrained(str(tmp_path))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(cclm.Error, match="no such folder"):
        Encoder.pretrained(str(tmp_path / "absent"))


def test_words_get_the_pieces_that_they_have_in_running_text(real):
    from tokenizers import ByteLevelBPETokenizer

    tokenizer, text = ByteLevelBPETokenizer(), " Ann loves old films"  # as ModernBERT's, it adds no space
    tokenizer.train_from_iterator([text], min_frequency=1, show_progress=False)
    encoder = Encoder({**real.description, "tokenizer": tokenizer.to_str()}, real.model)
    pieces = encoder.split(text.split())
    assert (pieces.ids, pieces.word_ids) == (tokenizer.encode(text).ids, [0, 1, 2, 3])


def test_another_kind_of_model_leaves_no_weights_behind(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.safetensors").write_text("mine")
    cclm.Model(cclm.parse("set S\nvar x[S]"), {"S": len}).save(tmp_path)
    assert [path.name for path in tmp_path.glob("*.safetensors")] == ["mine.safetensors"]


def test_damaged_weights_are_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.glob("*.safetensors")
    np.fromfile(path, np.uint8)[:-1].tofile(path)
    with pytest.raises(cclm.Error, match=r"safetensors: the model is damaged"):
        cclm.Model.load(tmp_path)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"epochs": 0}, "epochs must be a whole number"),
        ({"learning_rate": 2.0}, "learning_rate must be a number from 0 to 1"),
        ({"epoch": 3}, "epochs"),
        ({"links": "implicit"}, "'implicit' must be a table over"),
        ({"trait": "sentiments"}, "no table called 'sentiments'"),
        ({"heads": ["opinions"]}, "a head is 'opinions', which is not a label"),
    ],
)
def test_wrong_settings_are_named(setting, message):
    with pytest.raises(cclm.Error, match=message):
        model_of("opinion-polarity-transformer", "unused", **setting)


def test_polarity_is_not_guessed_from_a_corpus_that_has_none():
    plain = Sentence("1", "Bad.", (Span(0, 3, "opinion"),))
    with pytest.raises(cclm.Error, match="no example says which of positive, negative, neutral"):
        model_of("opinion-polarity-transformer", "unused").fit([plain])
