from pathlib import Path

import pytest

from cclm.corpora import read_corpus
from cclm.model import Recipe


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def folder(tmp_path_factory, examples):
    """A trained opinion model."""
    folder = tmp_path_factory.mktemp("opinion") / "model"
    model = Recipe.load("opinion").model().set_params(tune=None)
    model.fit(read_corpus(examples / "opinions/train.jsonl")).save(folder)
    return folder
