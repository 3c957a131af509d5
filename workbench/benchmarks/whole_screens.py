"""Whole Perturb-seq screens: speed, memory, and how many sure edges are true.

Run it as ``python -m workbench.benchmarks.whole_screens``. scanpy, illico and PyDESeq2 are
compared where they are installed.
"""

import argparse
import importlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from workbench.benchmarks.timing import learnt, timed
from workbench.causal.learn import learn_graph
from workbench.causal.settings import DEFAULTS
from workbench.files.table import read_table
from workbench.stats.arrays import Array, Index, membership

_GUIDES, _CONTROL_SHARE, _REPLICATES = 3, 0.1, 3
_WELL_EXPRESSED = 1.0
"""Counts in a typical cell."""
_CHUNK = 2000


@dataclass(frozen=True)
class DrawnScreen:
    """Negative binomial counts. Each target regulates some genes, and some other targets.

    Cells differ in depth, in a hidden state and by replicate. One in ten escapes its guide.
    """

    cells: int = 30_000
    genes: int = 6_000
    targets: int = 60
    seed: int = 0
    usual_count: float = 0.15

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index([f"GENE{number}X" for number in range(self.genes)], object)

    @cached_property
    def means(self) -> Array:
        """The targets, which come first, are well expressed."""
        rng = np.random.default_rng([self.seed, 0])
        means = rng.lognormal(np.log(self.usual_count), 1.5, self.genes).clip(max=100)
        means[: self.targets] = rng.uniform(1, 6, self.targets)
        return means

    @cached_property
    def weights(self) -> Array:
        """Targets × genes: the change in a gene's log for one in its cause's."""
        rng = np.random.default_rng([self.seed, 1])
        causes = rng.integers(self.targets, size=self.genes)
        regulated = (rng.random(self.genes) < 1 / 3) & (causes < np.arange(self.genes))
        weights, count = np.zeros((self.targets, self.genes)), regulated.sum()
        weights[causes[regulated], regulated] = rng.choice([-1, 1], count) * rng.uniform(
            0.2, 0.6, count
        )
        return weights

    @cached_property
    def shifts(self) -> Array:
        """Targets × genes: the change in each log when a target is knocked down to a fifth."""
        among = np.linalg.inv(np.eye(self.targets) - self.weights[:, : self.targets])
        return np.asarray(np.log(0.2) * (among @ self.weights + np.eye(self.targets, self.genes)))

    @cached_property
    def obs(self) -> pd.DataFrame:
        rng = np.random.default_rng([self.seed, 2])
        control = rng.random(self.cells) < _CONTROL_SHARE
        target = np.where(control, -1, rng.integers(self.targets, size=self.cells))
        number = np.where(
            control,
            rng.integers(4 * _GUIDES, size=self.cells),
            rng.integers(_GUIDES, size=self.cells),
        )
        genes = np.array([*self.names[: self.targets], "non-targeting"])[target]
        columns: dict[str, Any] = {
            "gene": genes,
            "guide": [f"{gene}_g{n}" for gene, n in zip(genes, number, strict=True)],
            "replicate": rng.choice([f"rep{n}" for n in range(_REPLICATES)], self.cells),
        }
        texts = {
            name: pd.Categorical(own, pd.Index(sorted(set(own)), object))
            for name, own in columns.items()
        }
        return pd.DataFrame(texts, pd.Index([f"cell{n}" for n in range(self.cells)], object))

    def chunks(self) -> Iterator[sparse.csr_matrix]:
        rng = np.random.default_rng([self.seed, 3])
        target: Index = self.names.get_indexer(self.obs["gene"])
        target[rng.random(self.cells) < 0.1] = -1
        folds = np.exp(np.vstack([self.shifts, np.zeros(self.genes)])).astype(np.float32)
        by_replicate = self.means * rng.lognormal(0, 0.1, (_REPLICATES, self.genes))
        loadings = rng.normal(0, 0.3, self.genes) * (rng.random(self.genes) < 0.2)
        states = np.exp(np.outer(rng.normal(size=50), loadings)).astype(np.float32)
        replicate = self.obs["replicate"].cat.codes.to_numpy()
        for own in np.array_split(np.arange(self.cells), -(-self.cells // _CHUNK)):
            rates = folds[target[own]] * by_replicate[replicate[own]].astype(np.float32)
            rates *= states[rng.integers(len(states), size=len(own))]
            rates *= rng.lognormal(0, 0.35, (len(own), 1)).astype(np.float32)
            rates *= rng.standard_gamma(5, rates.shape, np.float32) / 5
            yield sparse.csr_matrix(rng.poisson(rates), dtype=np.float32)

    def adata(self) -> Any:
        """As scanpy leaves it: logged values in X, and the counts in a layer."""
        counts = sparse.vstack(list(self.chunks()), format="csr")
        totals = np.asarray(counts.sum(axis=1)).ravel()
        logged = (sparse.diags((1e4 / totals).astype(np.float32)) @ counts).log1p()
        obs = self.obs.assign(total_counts=totals, n_genes_by_counts=counts.getnnz(axis=1))
        parts = {"layers": {"counts": counts}, "uns": {"log1p": {"base": None}}}
        return importlib.import_module("anndata").AnnData(
            logged, obs, pd.DataFrame(index=self.names), **parts
        )

    def write(self, path: Path) -> None:
        """An .h5ad of the counts, which are never all in memory."""
        import h5py

        io = importlib.import_module("anndata.io")
        with h5py.File(path, "w") as file, pd.option_context("future.infer_string", False):
            io.write_elem(file, "obs", self.obs)
            io.write_elem(file, "var", pd.DataFrame(index=self.names))
            chunks = self.chunks()
            io.write_elem(file, "X", next(chunks), dataset_kwargs={"indptr_dtype": "int64"})
            for chunk in chunks:
                io.sparse_dataset(file["X"]).append(chunk)

    def score(self, fit: Any) -> dict[str, float]:
        names, true = self.names, self.weights != 0
        sure = fit.edge_probabilities.loc[names[: self.targets], names].to_numpy() >= DEFAULTS.sure
        findable = true & (self.means >= _WELL_EXPRESSED)
        effects = fit.analysis.effects
        cells = np.ix_(names.get_indexer(effects.names), names.get_indexer(effects.variables))
        found = (effects.q < 0.05) & ~effects.targeted
        return {
            "sure edges": sure.sum(),
            "share that are true": true[sure].mean(),
            "share of well-expressed genes' edges that are sure": sure[findable].mean(),
            "false discoveries at q < 0.05": (self.shifts[cells][found] == 0).mean(),
        }


def beside_peers(screen: DrawnScreen) -> dict[str, float]:
    data = screen.adata()
    learn_graph(DrawnScreen(1000, 300, 4).adata()).edges  # noqa: B018  Keeps compilation out of the times.
    counts, members = (
        data.layers["counts"],
        membership(data.obs["guide"].cat.codes.to_numpy()).T.tocsr(),
    )
    figures = {
        "sparse sums, CPU s": timed(lambda: (members @ counts, members @ counts.power(2)))[1]
    }
    fit, figures["ours, CPU s"] = timed(lambda: learnt(data))
    if importlib.util.find_spec("scanpy"):
        rank = importlib.import_module("scanpy").tl.rank_genes_groups
        for method in ("t-test", "wilcoxon"):
            figures[f"scanpy's {method}, CPU s"] = timed(
                partial(rank, data, "gene", reference="non-targeting", method=method)
            )[1]
    if importlib.util.find_spec("illico"):
        test = importlib.import_module("illico").asymptotic_wilcoxon
        for own in (data[:2000].copy(), data):  # the first compiles it
            options = {"is_log1p": True, "group_keys": "gene", "reference": "non-targeting"}
            figures["illico, CPU s"] = timed(partial(test, own, **options))[1]
    if importlib.util.find_spec("pydeseq2"):
        figures |= _beside_deseq2(data, fit, screen.names[0])
    return figures | screen.score(fit)


def from_a_file(path: Path, screen: DrawnScreen) -> dict[str, float]:
    import resource

    fit, seconds = timed(lambda: learnt(path))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"CPU s": seconds, "memory, GB": memory} | screen.score(fit)


def in_halves(path: Path, seed: int) -> dict[str, float]:
    """A real screen's time, and how many sure edges of each half the other half finds likely."""
    table = read_table(path)
    fit, seconds = timed(lambda: learnt(table))
    order = np.random.default_rng(seed).permutation(len(table))
    first, second = (learn_graph(table.iloc[order[n::2]]).edge_probabilities for n in range(2))
    kept = np.r_[
        second[first >= DEFAULTS.sure].stack().dropna(),
        first[second >= DEFAULTS.sure].stack().dropna(),
    ]
    shuffled = learn_graph(
        table.assign(**{name: table[name].to_numpy()[order] for name in ("gene", "guide")})
    )
    return {
        "CPU s": seconds,
        "sure": (fit.edges.probability >= DEFAULTS.sure).sum(),
        "sure in one half": len(kept),
        "likely in the other": (kept > 0.5).mean(),
        "effects when shuffled": (shuffled.effects.q < 0.05).sum(),
        "sure when shuffled": (shuffled.edges.probability >= DEFAULTS.sure).sum(),
    }


def _beside_deseq2(data: Any, fit: Any, target: str) -> dict[str, float]:
    """One target against the controls, on the sums by guide and replicate."""
    own = data[data.obs["gene"].isin([target, "non-targeting"])]
    groups = own.obs.groupby(["gene", "guide", "replicate"], observed=True)
    sums = (membership(groups.ngroup().to_numpy()).T @ own.layers["counts"]).toarray()
    design = groups.size().reset_index().astype(str).rename(index=str)
    counts = pd.DataFrame(sums.astype(int), design.index, data.var_names)
    counts = counts.loc[:, counts.sum() >= own.n_obs * _WELL_EXPRESSED]
    model = importlib.import_module("pydeseq2.dds").DeseqDataSet(
        counts=counts, metadata=design, design="~replicate + gene", quiet=True, n_cpus=1
    )
    model.deseq2()
    test = importlib.import_module("pydeseq2.ds").DeseqStats(
        model, ["gene", target, "non-targeting"], quiet=True, n_cpus=1
    )
    test.summary()
    theirs, effects = test.results_df, fit.effects
    ours = effects[effects.perturbation == target].set_index("variable").loc[theirs.index]
    found = theirs.padj < 0.01
    return {
        "correlation with PyDESeq2's log2 fold changes": ours.log2_fold_change.corr(
            theirs.log2FoldChange
        ),
        "largest difference from them": (ours.log2_fold_change - theirs.log2FoldChange).abs().max(),
        "share of its discoveries that are ours": (ours.q[found] < 0.05).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in vars(DrawnScreen()).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument(
        "--file", type=Path, help="learn from this .h5ad, which is first written if it is missing"
    )
    options = vars(parser.parse_args())
    path, screen = options.pop("file"), DrawnScreen(**options)
    if path and not path.exists():
        screen.write(path)
        print("The file is written. Run this again, so that the memory is the learner's alone.")
        return
    figures = from_a_file(path, screen) if path else beside_peers(screen)
    print(pd.Series(figures).round(3).to_string())


if __name__ == "__main__":
    main()
