"""A network learns labels in a hierarchy: `python -m benchmarks.hierarchies FOLDER`."""

import graphlib
import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from sklearn.impute import SimpleImputer
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

import cclm
from benchmarks.training import epochs_of, report
from cclm.inference.batch import Batch

SPEC = cclm.load(Path(__file__).parents[1] / "examples" / "hierarchy.cclm")
UNSCORED = {"root", "GO0003674", "GO0005575", "GO0008150"}  # every gene has these
WIDTH = 512
BONUSES = -1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0


class Setting(NamedTuple):
    train: list[str]
    test: str
    epochs: int
    loss: str = "log_prob"
    one_path: bool = False
    dag: bool = False
    input_dropout: float = 0.0
    dropout: float = 0.3
    batch: int = 128
    rate: float = 0.003
    decay: float = 0.1


SETTINGS = {
    "Enron": Setting(["Enron_corr_trainvalid"], "Enron_corr_test", 15, input_dropout=0.3, dropout=0.5),
    "Diatoms": Setting(["Diatoms_train"], "Diatoms_test", 30, one_path=True, decay=1.0),
    "ImCLEF07A": Setting(["ImCLEF07A_Train"], "ImCLEF07A_Test", 20, one_path=True),
    "GO": Setting(
        ["cellcycle_GO.train", "cellcycle_GO.valid"], "cellcycle_GO.test", 2, "hinge", dag=True, rate=0.0003
    ),
}


class Data(NamedTuple):
    features: np.ndarray
    labels: np.ndarray  # with all their ancestors
    edges: list[tuple[int, int, int]]
    scored: list[bool]

    def part(self, rows: np.ndarray) -> "Data":
        return self._replace(features=self.features[rows], labels=self.labels[rows])


def parents_in(entries: list[str], dag: bool) -> dict[str, list[str]]:
    """An ARFF header lists a DAG as edges `parent/child`, and a tree as paths."""
    parents: dict[str, list[str]] = {}
    for entry in entries:
        above, _, last = entry.rpartition("/")
        parents.setdefault(last if dag else entry, []).extend([above] if above else [])
    return parents


def read(paths: list[Path], dag: bool) -> Data:
    lines = [
        line.strip() for path in paths for line in gzip.decompress(path.read_bytes()).decode().splitlines()
    ]
    header = next(line for line in lines if "hierarchical" in line.split())
    parents = parents_in(header.split()[-1].split(","), dag)
    number = {name: n for n, name in enumerate(graphlib.TopologicalSorter(parents).static_order())}
    edges = sorted({(number[child], number[each], 1) for child in parents for each in parents[child]})
    rows = [line.split(",") for line in lines if line and line[0] not in "@%"]
    labels = np.zeros((len(rows), len(number)), np.int8)
    for own, row in zip(labels, rows):
        own[[number[name] for name in row[-1].split("@")]] = 1
    for child, parent, _ in reversed(edges):
        labels[:, parent] |= labels[:, child]
    features = np.array([[cell.replace("?", "nan") for cell in row[:-1]] for row in rows], np.float32)
    return Data(features, labels, edges, [name not in UNSCORED for name in number])


def load(folder: Path, setting: Setting, dev: bool) -> tuple[Data, Data]:
    train = read([folder / f"{name}.arff.gz" for name in setting.train], setting.dag)
    if dev:
        held_out = np.random.default_rng(0).permutation(len(train.labels)) % 5 == 0
        return train.part(~held_out), train.part(held_out)
    return train, read([folder / f"{setting.test}.arff.gz"], setting.dag)


def fit(data: Data, setting: Setting) -> Callable[[np.ndarray], Tensor]:
    """A function from features to numbers that rank the labels."""
    scaler = make_pipeline(SimpleImputer(), StandardScaler())
    features, labels = torch.tensor(scaler.fit_transform(data.features)), torch.tensor(data.labels)
    network = nn.Sequential(
        nn.Dropout(setting.input_dropout),
        *(nn.Linear(features.shape[1], WIDTH), nn.ReLU(), nn.Dropout(setting.dropout)),
        *(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(setting.dropout)),
        nn.Linear(WIDTH, labels.shape[1]),
    )
    if setting.dag:  # nearly all of its labels are rare, so start from their frequencies
        network[-1].bias.data = labels.float().mean(0).logit(1 / len(labels))

    def batch(scores: Tensor) -> Batch:
        return SPEC.batch({"score": scores, "parent": data.edges}, {"one_path": int(setting.one_path)})

    def loss(chosen: Tensor) -> Tensor:
        scores, gold = network(features[chosen]), labels[chosen]
        if setting.loss == "local":
            return nn.functional.binary_cross_entropy_with_logits(scores, gold.float()) * gold.shape[1]
        if setting.loss == "hinge":
            return batch(scores).hinge({"has": gold}).mean()
        return -batch(scores).log_prob({"has": gold}).mean()

    @torch.no_grad()
    def predict(unseen: np.ndarray) -> Tensor:
        scores = network(torch.tensor(scaler.transform(unseen)))
        if setting.loss == "hinge":
            # A label's own score says nothing of its ancestors'. Rank it by how soon best answers take it.
            return sum(batch(scores + bonus).best()["has"] for bonus in BONUSES)
        return batch(scores).marginals()["has"] if setting.loss == "log_prob" else scores

    list(epochs_of(network, loss, len(labels), setting.epochs, setting.batch, setting.rate, setting.decay))
    return predict


def average_precision(data: Data, ranks: Tensor) -> float:
    return average_precision_score(data.labels[:, data.scored].ravel(), ranks[:, data.scored].ravel())


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(SETTINGS)))
@click.option("--seed", "seeds", type=int, multiple=True, default=[0, 1, 2])
@click.option("--dev", is_flag=True, help="Score on a fifth of the training set, and train on the rest.")
@click.option("--local", is_flag=True, help="Use no rules: binary cross-entropy for each label.")
def main(folder: Path, names: list[str], seeds: list[int], dev: bool, local: bool) -> None:
    """FOLDER holds the gzipped ARFF files."""
    torch.set_num_threads(1)
    for name in names or SETTINGS:
        setting = SETTINGS[name]._replace(loss="local") if local else SETTINGS[name]
        (train, test), scores, began = load(folder, setting, dev), [], time.process_time()
        for seed in seeds:
            torch.manual_seed(seed)
            scores.append(average_precision(test, fit(train, setting)(test.features)))
        seconds = (time.process_time() - began) / len(seeds)
        report(name, setting.loss, f"{seconds:.0f} s a run", scores=scores, digits=4)


if __name__ == "__main__":
    main()
