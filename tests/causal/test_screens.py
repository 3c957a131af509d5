"""Perturbation screens as they come: labels, counts, replicates, loops."""

from itertools import combinations

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import workbench as wb
from workbench import envs
from workbench.benchmarks import screens
from workbench.causal import knock_out_screen, validation_sentence

GENES = ["TP53", "MKI67", "RB1", "APC", "ATM", "BID"]


def crispr(seed=0, cells=60, fold=6.0):
    """Counts in which losing TP53 raises MKI67, and no guide changes its own gene's count."""
    rng = np.random.default_rng(seed)
    genes = np.repeat(["non-targeting", "non-targeting", "TP53", "RB1", "APC", "MLL2"], 3 * cells)
    depth = rng.lognormal(0, 0.6, len(genes))
    rates = np.outer(depth, [0.3, 0.5, 1, 2, 4, 8])
    rates[genes == "TP53", 1] *= fold
    guides = [f"{gene}_g{n % 3}" for n, gene in enumerate(genes)]
    table = pd.DataFrame(rng.poisson(rates), columns=GENES)
    return table.assign(guide=guides, gene=genes, total_umi=(5000 * depth).round())


def linear(weights, settings, rows=150, seed=0):
    """A linear system at equilibrium, loops allowed. Each setting maps variables to values."""
    rng, names = np.random.default_rng(seed), sorted({name for edge in weights for name in edge})
    parts = []
    for setting in settings:
        matrix = pd.DataFrame(0.0, names, names)
        for (cause, effect), weight in weights.items():
            matrix.at[cause, effect] = weight * (effect not in setting)
        noise = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=names).assign(**setting)
        values = noise.to_numpy() @ np.linalg.inv(np.eye(len(names)) - matrix.to_numpy())
        part = pd.DataFrame(values, columns=names)
        parts.append(part.assign(**setting, intervened="+".join(setting)))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def fit():
    return wb.learn_graph(crispr())


@pytest.fixture(scope="module")
def looped():
    weights = {("a", "b"): 0.8, ("b", "a"): -0.6, ("b", "c"): 0.9}
    return wb.learn_graph(linear(weights, [{}, {}, *({n: v} for n in "abc" for v in (-3, 3))]))


def test_the_perturbation_is_the_cause_though_its_count_stays(fit):
    (edge,) = fit.edges.itertuples()
    assert (edge.cause, edge.effect, edge.sign, edge.basis) == ("TP53", "MKI67", -1, "intervention")
    assert edge.probability >= 0.9
    assert edge.low < edge.weight < edge.high < 0
    assert set(fit.graph) == {*GENES, "MLL2"}
    assert all(
        word in " ".join(fit.notices) for word in ("'gene'", "'guide'", "'total_umi'", "MLL2")
    )


def test_effects_are_at_the_median_depth(fit):
    found = fit.effects[fit.effects.q < 0.05]
    assert found[["perturbation", "variable"]].to_numpy().tolist() == [["TP53", "MKI67"]]
    assert found.low.iloc[0] < 0.5 * (6 - 1) < found.high.iloc[0]


def test_a_prediction_by_label_or_by_value(fit):
    by_label, by_value = fit.predict("TP53"), fit.predict({"TP53": 0})
    for table in (by_label, by_value, fit.predict("TP53+RB1")):
        assert list(table) == ["mean", "effect", "low", "high"]
        assert table.at["MKI67", "mean"] == pytest.approx(3, rel=0.2)
        assert (table.low < table.high).all()
    with pytest.raises(wb.InputError, match=r"Unknown perturbation 'TP54'. Did you mean 'TP53'"):
        fit.predict("TP54")


def test_an_empty_graph_is_refuted_by_a_clear_response(fit):
    judged = fit.test(fit.propose({"edges": []}))
    assert judged.verdict == "refuted"
    assert "TP53 knock-out moves MKI67" in judged.reason
    assert "Never perturbed: ATM, BID and MKI67" in judged.reason


def test_a_screen_is_offered_knock_outs(fit):
    batch = fit.next_experiments(3)
    assert set(batch.variable) == {"MKI67", "ATM", "BID"}
    assert list(batch.experiment) == [f"knock out {gene}" for gene in batch.variable]


@pytest.mark.parametrize(
    "options",
    [
        {"intervened": "guide"},
        {"intervened": "gene", "control": "non-targeting", "covariates": ["total_umi"]},
        {"intervened": "guide", "control": ["non-targeting"], "targets": {"MLL2": None}},
    ],
)
def test_a_stated_design_gives_what_was_guessed(fit, options):
    pd.testing.assert_frame_equal(wb.learn_graph(crispr(), **options).effects, fit.effects)


@pytest.mark.filterwarnings("ignore:.*infer_string")
def test_anndata_gives_what_the_table_does(fit, tmp_path):
    table = crispr().rename(index=str)
    with pd.option_context("future.infer_string", False):  # anndata cannot write pandas 3's text
        obs = table[["guide", "gene", "total_umi"]].astype({"guide": object, "gene": object})
        data = anndata.AnnData(
            sparse.csr_matrix(table[GENES]),
            obs.set_axis(obs.index.astype(object)).assign(phase=1.5),
        )
        data.var_names = GENES
        data.write_h5ad(tmp_path / "screen.h5ad")
    stored = {"ledger": tmp_path / "work.db", "run": "screen"}
    fits = [wb.learn_graph(data), wb.learn_graph(tmp_path / "screen.h5ad", **stored)]
    for other in [*fits, wb.reopen(stored["ledger"], run="screen")]:
        pd.testing.assert_frame_equal(other.edges, fit.edges)
    two = wb.learn_graph(data, variables=["TP53", "MKI67"])
    assert (set(two.graph), list(two.graph.edges)) == (
        {"TP53", "MKI67", "MLL2"},
        [("TP53", "MKI67")],
    )


def test_labels_in_the_index_are_used(fit):
    indexed = crispr().drop(columns="guide").set_index("gene").rename_axis(None)
    assert list(wb.learn_graph(indexed).graph.edges) == [("TP53", "MKI67")]


@pytest.mark.parametrize(
    "control", ["non-targeting", "NT", "ctrl", "DMSO", "WT", "vehicle", "sgNTC_2"]
)
def test_usual_names_of_controls(control):
    table = linear({("a", "b"): 1}, [{}, {"a": -3}]).replace({"intervened": {"": control}})
    found = wb.learn_graph(table.rename(columns={"intervened": "perturbation"}))
    assert (list(found.graph), list(found.graph.edges)) == (["a", "b"], [("a", "b")])


def test_a_control_label_that_no_row_has_is_refused():
    with pytest.raises(
        wb.InputError, match=r"Unknown label of 'gene' 'nontargeting'. Did you mean"
    ):
        wb.learn_graph(crispr(), "gene", control="nontargeting")


@pytest.mark.parametrize("recorded", [True, False])
def test_genes_that_share_a_depth_get_no_edges(recorded):
    rng = np.random.default_rng(0)
    depth = rng.lognormal(0, 0.6, 2000)
    table = pd.DataFrame(rng.poisson(np.outer(depth, [1, 2, 4, 8, 16, 32])), columns=GENES)
    found = wb.learn_graph(table.assign(depth=depth) if recorded else table)
    assert (list(found.graph), list(found.graph.edges)) == (GENES, [])
    assert "depth" in " ".join(found.notices)


def test_a_covariate_is_adjusted_for():
    age, *noise = np.random.default_rng(0).normal(size=(3, 500))
    table = pd.DataFrame({"a": age + noise[0], "b": age + noise[1], "age": age})
    assert not wb.learn_graph(table, covariates="age").graph.edges
    assert wb.learn_graph(table, variables=["a", "b"]).graph.edges


def test_effects_match_welchs_test_on_plain_rows():
    table = linear({("a", "b"): 0.1}, [{}, {"a": 2}], rows=200)
    ours = wb.learn_graph(table).effects.set_index("variable").loc["b"]
    theirs = stats.ttest_ind(table.b[200:], table.b[:200], equal_var=False)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval(), abs=2e-3)
    assert ours.p == pytest.approx(theirs.pvalue, rel=0.05)


@pytest.mark.parametrize("crossed", [True, False])
def test_plates_are_the_replicates(crossed):
    """Each well has an offset of its own, so that treating cells as replicates finds effects."""
    rng, labels = np.random.default_rng(0), ["DMSO", *(f"drug{n}" for n in "ABCDEFG")]
    wells = pd.DataFrame(
        [(label, f"d{d}", f"p{p}") for label in labels for d in range(2) for p in range(3)],
        columns=["drug", "donor", "plate"],
    )
    if not crossed:
        wells["plate"] += wells.drug + wells.donor
    offsets = rng.normal(0, 0.5, (len(wells), 40)) + 3 * (wells.donor == "d1").to_numpy()[:, None]
    cells = pd.DataFrame(np.repeat(offsets, 20, axis=0) + rng.normal(size=(20 * len(wells), 40)))
    table = cells.join(wells.loc[wells.index.repeat(20)].reset_index(drop=True))
    found = wb.learn_graph(table, "drug", batch=["donor", "plate"], method="quick")
    assert 0.9 < ((found.effects.low < 0) & (found.effects.high > 0)).mean() < 0.99
    assert found.effects.q.min() > 0.05
    assert (found.edges.probability < 0.9).all()


def test_drugs_doses_and_ligands():
    rng = np.random.default_rng(0)
    labels = np.repeat(["DMSO", "egf", "mek_1uM", "mek_10uM", "mek_10uM+egf"], 120)
    inhibited = np.select([labels == "mek_1uM", np.char.startswith(labels, "mek_10")], [1, 3])
    mek = rng.normal(size=600) + 2 * np.char.endswith(labels, "egf") - inhibited
    table = pd.DataFrame({"MEK": mek, "ERK": mek + rng.normal(size=600), "treatment": labels})
    found = wb.learn_graph(table, targets={"egf": None})
    assert set(found.graph.edges) == {("egf", "MEK"), ("MEK", "ERK")}
    assert found.predict("mek_1uM+egf").at["ERK", "effect"] == pytest.approx(1, abs=0.6)
    assert not found.edge_probabilities["egf"].any()


def test_a_column_of_doses_is_no_variable():
    doses = np.tile([0, 1, 10], 100)
    noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"y": np.log1p(doses) + noise[0], "z": noise[1], "dose": doses})
    found = wb.learn_graph(table.assign(drug=np.where(doses, "statin", "vehicle")))
    assert list(found.graph.edges) == [("drug", "y")]
    assert set(found.effects.perturbation) == {"statin=1", "statin=10"}
    assert set(found.next_experiments().value) <= {1, 10}


def test_a_column_with_one_treatment_keeps_its_name_and_has_no_cause():
    age, noise = np.random.default_rng(0).normal(size=(2, 300))
    treated = np.arange(300) % 2 == 0
    table = pd.DataFrame({"age": age, "y": noise + 2 * treated})
    found = wb.learn_graph(table.assign(treatment=np.where(treated, "drug", "placebo")))
    assert list(found.graph.edges) == [("treatment", "y")]
    for setting in ("drug", {"treatment": "drug"}):
        assert found.predict(setting).at["y", "effect"] == pytest.approx(2, abs=0.3)


def test_a_new_pair_of_drugs_adds_up_on_a_reading_that_every_drug_lowers():
    rng, drugs = np.random.default_rng(0), list("ABCDEFGH")
    given = [*combinations(drugs, 1), *list(combinations(drugs, 2))[1:]]
    doses = pd.DataFrame([{drug: -1.0 * (drug in own) for drug in drugs} for own in given])
    slopes = pd.DataFrame(rng.normal(size=(8, 6)), drugs).add_prefix("p")
    slopes["p0"] = np.linspace(1, 3, 8)
    readings = doses @ slopes + rng.normal(0, 0.05, (len(given), 6))
    found = wb.learn_graph(readings.join(doses).assign(intervened=[",".join(g) for g in given]))
    predicted = found.predict({"A": -1, "B": -1}).loc[slopes.columns, "mean"]
    assert list(predicted) == pytest.approx(list(-slopes.loc["A"] - slopes.loc["B"]), abs=0.2)


def test_a_few_conditions_without_controls_support_nothing():
    table = linear({("a", "b"): 1, ("b", "c"): 1}, [{name: 3} for name in "abc"])
    found = wb.learn_graph(table)
    upstream = found.effects.query("perturbation == 'c' and variable != 'c'")
    assert (upstream.q > 0.05).all()
    assert set(found.graph.edges) == {("a", "b"), ("b", "c")}
    assert found.test(found.hypothesis).verdict == "inconclusive"


def test_a_loop_is_found_and_a_dag_is_not_supported(looped):
    assert looped.loops == [["a", "b"]]
    assert nx.is_directed_acyclic_graph(looped.graph)
    edges = looped.edges.set_index(["cause", "effect"])
    assert edges.kind.to_dict() == {("a", "b"): "loop", ("b", "a"): "loop", ("b", "c"): "directed"}
    assert edges.weight.sort_index().tolist() == pytest.approx([0.8, -0.6, 0.9], abs=0.12)
    assert (edges.probability > 0.9).all()
    assert looped.test(looped.hypothesis).verdict == "refuted"
    assert looped.test(looped.propose({"edges": list(looped.network.edges)})).verdict == "supported"


def test_a_saved_network_keeps_its_attributes(looped, tmp_path):
    loaded = wb.load_graph(looped.save(tmp_path / "network.json"))
    assert dict(loaded.edges) == dict(looped.network.edges)
    assert wb.compare_graphs(loaded, looped).average_precision == 1


def test_validation_credits_a_network_only_where_it_predicts(fit, looped):
    errors = looped.validate().error
    assert errors["network"] < 0.1 < min(errors["no change"], errors["mean response"])
    assert "does not beat" in validation_sentence(fit.validate())


def test_one_row_for_each_knock_out_and_no_controls():
    circuit = envs.GeneCircuit(30, 0, envs.Budget())
    table = knock_out_screen(circuit, 1, 1).iloc[1:]
    found, truth = wb.learn_graph(table), circuit.reveal()
    peer = wb.compare_graphs(truth, screens.z_scores(table)).average_precision
    assert wb.compare_graphs(truth, found).average_precision > peer > 0.3
    assert "median" in " ".join(found.notices)


def test_noise_that_travels_down_a_path_makes_no_loop():
    rng, names = np.random.default_rng(0), [f"g{n}" for n in range(120)]
    weights = np.triu(rng.random((120, 120)) < 0.025, 1) * rng.choice([-0.9, 0.6], (120, 120))
    rows = []
    for held in np.eye(120, dtype=bool):
        noise = np.where(held, -3, rng.normal(0, 0.1, 120))
        rows.append(np.linalg.solve(np.eye(120) - (weights * ~held).T, noise))
    assert wb.learn_graph(pd.DataFrame(rows, columns=names).assign(intervened=names)).loops == []


def test_discover_on_a_gene_circuit():
    run = wb.discover(envs.GeneCircuit(6, 1))
    assert wb.compare_graphs(run.truth, run).average_precision > 0.85
    assert nx.is_directed_acyclic_graph(run.graph)
    assert set(run.edges.cause) <= set(run.network)
    assert len(run.effects) == 6 * run.effects.perturbation.nunique()


def test_the_plot_names_each_edge(looped):
    drawn = {part.get_gid() for axes in looped.plot().axes for part in axes.get_children()}
    assert drawn - {None} == {"a → b (raises)", "b → a (lowers)", "b → c (raises)"}
    assert "a → b → a" in looped.summary()


def test_other_peoples_screens(reference_data):
    found = screens.tables(
        screens.measure(reference_data, [0], ["dream4", "crop_seq", "melanoma"], 1)
    )
    assert (found["Melanoma drugs"]["ours"] <= found["Melanoma drugs"]["ridge"]).all()
    dream, crop = found["DREAM4"], found["CROP-seq"].iloc[0]
    assert (dream["average precision"] > 1.25 * dream["z-score's"]).all()
    assert (dream["sure and true"] >= 0.85 * dream["sure"]).all()
    assert crop["P(TP53 → MKI67)"] >= 0.9
    assert crop["sure when shuffled"] == 0


def test_a_first_knock_out_says_which_edges_it_would_settle(fit):
    first = fit.next_experiments(1, manipulable=["MKI67"]).iloc[0]
    assert first.experiment == "knock out MKI67"
    assert "Tells most about MKI67 →" in first.why
