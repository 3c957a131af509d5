"""An edge is sure only when a comparison bears it out."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from workbench import envs
from workbench.benchmarks.causal import Task
from workbench.benchmarks.drawn_screens import NUISANCES, confident_claims, drawn_screen
from workbench.causal import survey


def noise(count, rows, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


def sure(fit):
    return fit.edges.query("probability >= 0.9").set_index(["cause", "effect"])


def signs(fit):
    return fit.edges.query("probability > 0.5").set_index(["cause", "effect"]).sign.to_dict()


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_null_screen_has_no_sure_edge(nuisance):
    seed = list(NUISANCES).index(nuisance)
    table, _ = drawn_screen(seed, planted=False, nuisances=[nuisance, "cell size"])
    fit = wb.learn_graph(table)
    assert sure(fit).empty
    assert fit.graph.number_of_edges() == 0 or fit.test(fit.hypothesis).verdict != "supported"


def test_planted_edges_are_sure_and_sure_edges_are_true():
    totals = pd.DataFrame([confident_claims(seed, planted=True) for seed in range(900, 906)]).sum()
    assert totals["sure and true"] >= 0.9 * totals["sure"]
    assert totals["of those, sure"] >= 0.5 * totals["edges of perturbed genes"]


@pytest.mark.parametrize(("method", "targets"), [("rows", 3), ("responses", 5)])
def test_the_basis_of_a_sure_edge_is_in_the_effects(method, targets):
    world = envs.CausalWorld(6, 3, envs.Budget(), mechanism="linear")
    fit = wb.learn_graph(survey(world, 900, world.variables[:targets]), method=method)
    assert (fit.learner, f'method="{method}"' in fit.summary()) == (method, True)
    moved = fit.effects.query("q < 0.05")
    moved = set(zip(moved.perturbation.str[:6], moved.variable, strict=True))
    assert len(sure(fit)) >= 3
    for (cause, effect), basis in sure(fit).basis.items():
        upstream = nx.ancestors(fit.network, cause) | {cause}
        shown = any({(k, cause), (k, effect)} <= moved for k in upstream)
        assert (
            (cause, effect) in moved if basis == "intervention" else basis == "instrument" and shown
        )


def test_a_drug_with_unknown_targets_makes_no_edge_between_proteins_sure():
    drug, (a, b, c) = np.repeat([0, 1], 200), noise(3, 400)
    table = pd.DataFrame({"a": a + 3 * drug, "b": a + b + 3 * drug, "c": a + b + c + 3 * drug})
    table["treatment"] = np.where(drug, "ruxo", "DMSO")
    unknown = wb.learn_graph(table)
    assert sure(unknown).basis.to_dict() == {("treatment", "a"): "intervention"}
    assert "No experiment bears out" in unknown.test(unknown.hypothesis).reason
    known = wb.learn_graph(table, targets={"ruxo": "a"})
    assert sure(known).basis.to_dict() == {("a", "b"): "intervention", ("b", "c"): "instrument"}
    assert set(sure(wb.learn_graph(table, hidden_causes=False)).index) >= {("a", "b"), ("b", "c")}


def test_a_system_can_vouch_that_no_cause_is_hidden():
    def rows(n, a=None):
        first, second, e, f = np.random.default_rng(n).normal(size=(4, n))
        first = first if a is None else np.full(n, a)
        return np.column_stack([first, second, first + second + e / 2, f])

    def edges(**options):
        rig = envs.CausalSystem(
            list("abcd"),
            rows,
            lambda _, x, n: rows(n, x),
            {"a": (-2, 2)},
            envs.Budget(2, 600),
            **options,
        )
        return set(sure(wb.discover(rig)).index)

    assert edges() == {("a", "c")}
    assert edges(hidden_causes=False) == {("a", "c"), ("b", "c")}


def test_a_response_with_no_path_is_no_edge():
    label, (a, b) = np.repeat(["control", "A"], 100), noise(2, 200)
    table = pd.DataFrame({"A": a - 4 * (label == "A"), "B": b + 2 * (label == "A"), "guide": label})
    fit = wb.learn_graph(table, forbidden=[("A", "B"), ("B", "A")])
    assert fit.edges.empty
    assert fit.unexplained[["perturbation", "variable"]].values.tolist() == [["A", "B"]]
    assert "A knock-out moves B" in fit.test(fit.hypothesis).reason


@pytest.mark.parametrize(
    ("label", "reading", "options", "sign"),
    [
        ("AKT inhibitor", 2, {}, 1),
        ("AKTi", 2, {}, 1),
        ("AKT_KO", 0, {}, 1),
        ("AKT agonist", -2, {}, -1),
        ("AKT_OE", 2, {}, -1),
        ("sgAKT", 0, {"actions": {"sgAKT": "up"}}, -1),
        ("sgAKT", 0, {"actions": "up"}, -1),
        ("mk2206", 2, {"targets": {"mk2206": "AKT"}, "actions": {"mk2206": "down"}}, 1),
    ],
)
def test_a_sign_is_what_more_activity_does(label, reading, options, sign):
    given, (akt, gsk, erk) = np.repeat([0, 1], 60), 5 + noise(3, 120) * 0.4
    table = pd.DataFrame({"AKT": akt + reading * given, "GSK3": gsk - 2 * given, "ERK": erk})
    fit = wb.learn_graph(table.assign(treatment=np.where(given, label, "DMSO")), **options)
    assert signs(fit) == {("AKT", "GSK3"): sign}


@pytest.mark.parametrize(
    ("column", "control", "label", "sign"),
    [
        ("x", "NT_g1", "SMAD4_g1", 1),
        ("x", "non-targeting", "SMAD4", 1),
        ("gene", "control", "SMAD4", 1),
        ("x", "WT", "SMAD4_KO", 1),
        ("x", "NT", "sgSMAD4", 1),
        ("x", "NT", "SMAD4_OE", -1),
    ],
)
def test_the_sign_from_a_gene_that_was_not_measured(column, control, label, sign):
    given, (fn1, other) = np.repeat([0, 1], 60), 5 + noise(2, 120) * 0.4
    table = pd.DataFrame(
        {"FN1": fn1 - 2 * given, "ACTB": other, column: np.where(given, label, control)}
    )
    fit = wb.learn_graph(table, column)
    assert signs(fit) == {("SMAD4", "FN1"): sign}
    assert fit.predict({"SMAD4": 1 - sign}).at["FN1", "effect"] == pytest.approx(-2, abs=0.3)
    repeats = fit.next_experiments(5).query("variable == 'SMAD4'").experiment
    assert repeats.str.startswith("repeat SMAD4").tolist() == [True]


def test_an_action_must_name_a_label_and_a_direction():
    table = drawn_screen(0, planted=False, nuisances=[])[0]
    with pytest.raises(wb.InputError, match="Unknown label in actions= 'GENEZ'"):
        wb.learn_graph(table, actions={"GENEZ": "up"})
    with pytest.raises(wb.InputError, match="Unknown action 'more'"):
        wb.learn_graph(table, actions="more")


@pytest.mark.parametrize("blank", [None, "", "unassigned"])
def test_cells_without_a_label_are_not_controls(blank):
    table = drawn_screen(0, planted=True, nuisances=[])[0]
    lost = np.random.default_rng(0).random(len(table)) < 0.4
    fit = wb.learn_graph(table.assign(guide=table.guide.mask(lost, blank)))
    pd.testing.assert_frame_equal(fit.effects, wb.learn_graph(table[~lost]).effects)
    assert f"{lost.sum()} rows with no label were left out" in " ".join(fit.notices)


def test_a_treatment_that_cannot_be_told_from_its_well_claims_nothing():
    well, offsets = np.repeat(range(6), 50), noise(6, 8, seed=1)
    table = pd.DataFrame(noise(300, 8) + offsets[well]).assign(well=[f"W{n}" for n in well])
    fit = wb.learn_graph(table.assign(drug=np.array(["DMSO", *"ABCDE"])[well]))
    assert (fit.effects.q.min(), fit.effects.high.min(), len(sure(fit))) == (1, np.inf, 0)
    assert "confounded with its plate or well" in " ".join(fit.notices)


@pytest.mark.parametrize("seed", range(3))
def test_filling_gaps_joins_no_more_than_the_complete_rows_do(seed):
    rng = np.random.default_rng(seed)
    a, b, c = np.logical_xor.accumulate(rng.random((3, 1500)) < [[0.5], [0.15], [0.15]])
    table = pd.DataFrame({"a": a, "b": b, "c": c}).astype(float).mask(rng.random((1500, 3)) < 0.2)
    filled, complete = (wb.learn_graph(rows).edge_probabilities for rows in (table, table.dropna()))
    assert (filled + filled.T).at["a", "c"] < (complete + complete.T).at["a", "c"] + 0.25
    assert (filled + filled.T).at["a", "b"] > 0.7


def test_unseen_pairs_of_drugs_are_predicted_as_well_as_by_ridge():
    rng = np.random.default_rng(0)
    drug, ligand = np.divmod(np.repeat(np.arange(24), 12), 6)
    means = rng.normal(size=(4, 10))[drug] + rng.normal(size=(6, 10))[ligand]
    table = pd.DataFrame(
        means + 0.4 * rng.normal(size=(24, 10))[drug * 6 + ligand] + noise(288, 10)
    )
    table["inhibitor"] = np.array(["DMSO", "i1", "i2", "i3"])[drug]
    table["stimulus"] = np.array(["PBS", "egf", "hgf", "igf", "fgf", "nrg"])[ligand]
    errors = wb.learn_graph(table).validate().error
    assert errors["network"] < 1.05 * errors["ridge"] < 0.5 * errors["no change"]


def test_linear_equations_find_a_loop_and_a_hidden_cause():
    options = {"mechanism": "linear", "loops": 1, "hidden_causes": 1, "edges_per_node": 1.2}
    world = envs.CausalWorld(7, 1, envs.Budget(), **options)
    fit, truth = wb.learn_graph(survey(world, 1200)), world.reveal()
    assert set(fit.network.edges) == set(truth.edges)
    assert (fit.learner, fit.confounded) == ("rows", truth.graph["confounded"])
    clamps = dict.fromkeys(world.variables[:2], 1.0)
    true = world.population(clamps).mean()
    assert list(fit.predict(clamps)["mean"]) == pytest.approx(list(true), abs=0.15)


def test_the_interferon_receptors_raise_their_targets(reference_data):
    fit = wb.learn_graph(reference_data / "screens" / "eccite_seq.csv.gz")
    assert sure(fit).sign[:3].tolist() == [1, 1, 1]
    assert {"IFNGR1", "IFNGR2", "JAK2", "STAT1"} <= set(fit.groups[0])


def test_a_table_of_logs_has_no_fold_changes():
    table = pd.DataFrame(noise(200, 3), columns=list("abc")).add([0, 0, 10])
    effects = wb.learn_graph(table.assign(drug=["DMSO", "x"] * 100)).effects
    assert effects.log2_fold_change.isna().all()
    positive = wb.learn_graph((table + 10).assign(drug=["DMSO", "x"] * 100)).effects
    assert list(positive.log2_fold_change) == pytest.approx([0, 0, 0], abs=0.1)


def test_an_edge_that_an_instrument_earned_gives_its_opposite_no_share():
    a, b, c, d = noise(4, 1800)
    targets = np.repeat(["", "a", "d"], 600)
    a, d = a - 3 * (targets == "a"), d - 3 * (targets == "d")
    table = pd.DataFrame({"a": a, "b": a + b, "c": a + b + c, "d": d, "intervened": targets})
    fit = wb.learn_graph(table, method="responses")
    edges = fit.edges.set_index(["cause", "effect"])
    for cause, effect in edges.index[edges.probability >= 0.9]:
        assert fit.edge_probabilities.at[effect, cause] < 0.1
    earned = edges.index[edges.basis.isin(["instrument", "intervention"])]
    assert len(earned)
    assert not {edge[::-1] for edge in earned} & set(edges.index[edges.kind == "undirected"])


@pytest.mark.parametrize("seed", range(2))
def test_a_chain_of_knock_outs_gets_no_short_cut(seed):
    labels = np.repeat(["control", "A", "B", "C"], [120, 40, 40, 40])
    table, level = pd.DataFrame({"intervened": labels}), 5
    for name, own in zip("ABC", noise(3, 240, seed=seed), strict=True):
        table[name] = level = np.where(labels == name, own / 10, level + own)
    assert set(wb.learn_graph(table).graph.edges) == {("A", "B"), ("B", "C")}


def test_a_strong_response_does_not_hide_a_modest_one_of_the_same_gene():
    rng = np.random.default_rng(0)
    means = {"NT": [10] * 6, "A": [30, 60, 90], "B": [7] * 3, "C": [10] * 3, "D": [10] * 3}
    guides = {f"{gene}_g{n}": mean for gene, own in means.items() for n, mean in enumerate(own)}
    table = pd.DataFrame({"guide": np.repeat(list(guides), 50)})
    table["y"] = rng.gamma(6, np.repeat(list(guides.values()), 50) / 6)
    effects = wb.learn_graph(table.assign(z=noise(1, len(table))[0])).effects
    found = effects.set_index(["perturbation", "variable"]).loc["B", "y"]
    welch = stats.ttest_ind(table.y[450:600], table.y[:300], equal_var=False).confidence_interval()
    assert found.q < 0.001
    assert found.high - found.low < 1.5 * (welch.high - welch.low)


def test_a_perturbation_that_moves_many_unperturbed_genes_is_sure_of_no_direct_edge():
    label, levels = np.repeat(["control", "A_KO"], 100), noise(8, 200) / 4
    table = pd.DataFrame((5 + levels - 3 * (label == "A_KO")).T, columns=list("ABCDEFGH"))
    fit = wb.learn_graph(table.assign(guide=label), method="responses")
    assert (fit.effects.q < 1e-6).all()
    assert sure(fit).empty


def test_conditions_that_drift_are_no_instruments():
    world = envs.CausalWorld(7, 0, envs.Budget(), mechanism="linear", batch_effects=0.7)
    fit = wb.learn_graph(survey(world, 1400, world.variables[:4]), method="rows")
    assert "offset" in " ".join(fit.notices)
    assert wb.shd(world.reveal(), fit.graph) <= 2
    assert "instrument" not in set(fit.edges.basis)


def test_a_new_target_is_expected_to_do_what_the_others_share():
    labels = np.repeat(["NT", *(f"G{n}_KO" for n in range(8))], 40)
    table = pd.DataFrame(5 + noise(360, 10) / 4, columns=[*(f"G{n}" for n in range(9)), "stress"])
    table["stress"] += 2 * (labels != "NT")
    for n in range(8):
        table.loc[labels == f"G{n}_KO", f"G{n}"] -= 4
    errors = wb.learn_graph(table.assign(guide=labels)).validate().error
    assert errors["network"] < errors["mean response"] + 0.05 < 0.1


def mediated(seed, *, measurement_noise):
    """A → M → B and A → C, of which only A is perturbed."""
    label, (a, m, b, c) = np.repeat(["control", "A_KO"], 400), noise(4, 800, seed)
    a = a - 4 * (label == "A_KO")
    table = pd.DataFrame({"A": a, "M": a + m, "B": a + m + b, "C": a + c})
    return table + measurement_noise * noise(800, 4, seed + 10) + 20, label


@pytest.mark.parametrize("seed", range(3))
def test_an_edge_that_may_skip_an_unperturbed_gene_is_not_sure(seed):
    table, label = mediated(seed, measurement_noise=4)
    fit = wb.learn_graph(table.assign(guide=label))
    assert fit.learner == "responses"
    assert fit.effects.query("variable == 'B'").q.item() < 1e-6
    assert ("A", "B") not in sure(fit).index


def test_covariation_within_conditions_tells_a_mediator_from_a_sibling():
    tables = [drawn_screen(seed, planted=True, nuisances=[]) for seed in range(4)]

    def precision(table, truth):
        return wb.compare_graphs(truth, wb.learn_graph(table, method="responses")).average_precision

    def shuffled(table):
        genes, rng = list(table.filter(like="GENE")), np.random.default_rng(0)
        return table.assign(**table.groupby("guide")[genes].transform(rng.permutation))

    whole = np.mean([precision(table, truth) for table, truth in tables])
    assert whole > np.mean([precision(shuffled(table), truth) for table, truth in tables]) + 0.01


def test_rows_that_mispredict_the_responses_are_not_learnt_from():
    circuit = envs.GeneCircuit(12, 0, envs.Budget())
    parts = [circuit.observe(150).assign(intervened="")]
    for gene in circuit.variables[:8]:
        parts.append(circuit.do_intervention(gene, 2.0, 60).assign(intervened=gene))
    fit = wb.learn_graph(pd.concat(parts))
    assert fit.learner == "responses"
    assert len(set(sure(fit).index) - set(circuit.reveal().edges)) <= 1 < len(sure(fit))


@pytest.mark.parametrize("name", ["Gene_G", "inhibitor", "KO_level"])
def test_a_value_that_is_set_is_no_knock_out(name):
    (a, b), held = noise(2, 200), np.repeat([False, True], 100)
    a = np.where(held, 2, a)
    table = pd.DataFrame({name: a, "b": a + b, "intervened": np.where(held, f"{name}=2", "")})
    fit = wb.learn_graph(table)
    assert (fit.learner, signs(fit)) == ("rows", {(name, "b"): 1})
    assert fit.next_experiments(5).experiment.str.match("set |repeat ").all()


def test_noisy_readings_do_not_turn_a_chain_round():
    labels = np.repeat(["control", "A", "B"], 2000)
    a, b, c = noise(3, 6000)
    a = np.where(labels == "A", 2, a)
    b = np.where(labels == "B", 2, a + b)
    table = pd.DataFrame({"A": a, "B": b, "C": b + c}) + 0.6 * noise(6000, 3, seed=1)
    fit = wb.learn_graph(table.assign(intervened=labels), method="rows")
    assert set(sure(fit).index) == {("A", "B"), ("B", "C")}
    assert "as when readings are noisy" in " ".join(fit.notices)


@pytest.mark.parametrize("seed", range(2))
def test_sure_edges_are_true_in_a_world_with_noisy_readings(seed):
    world = envs.CausalWorld(10, seed, envs.Budget(), mechanism="linear", measurement_noise=0.6)
    parts = [world.observe(400).assign(intervened="")]
    parts += [world.do_intervention(v, 2, 100).assign(intervened=v) for v in world.variables]
    found = set(sure(wb.learn_graph(pd.concat(parts))).index)
    assert len(found) >= 5
    assert found <= set(world.reveal().edges)


@pytest.mark.parametrize(
    ("labels", "edges"),
    [
        ([f"G{n}_KO" for n in range(8)], 0),
        ([f"G{n}_KO" for n in range(3)], 3),
        ([f"drug{letter}" for letter in "abcdef"], 6),
    ],
)
def test_only_what_many_guides_all_do_is_no_edge(labels, edges):
    given = np.repeat(["control", *labels], 60)
    table = pd.DataFrame({"y": 2.0 * (given != "control"), "z": 0}) + noise(len(given), 2) / 2
    fit = wb.learn_graph(table.assign(intervened=given), method="responses")
    assert (len(sure(fit)), len(fit.unexplained)) == (edges, len(labels) - edges)


def test_one_missed_response_does_not_discard_the_rows():
    table, truth = Task("soft interventions", 7102).load()
    assert wb.shd(truth, wb.learn_graph(table).graph) == 0


def test_a_few_rows_that_forecast_too_much_are_still_learnt_from():
    run = wb.discover(envs.CausalWorld(4, 1000), "random", seed=1000)
    assert run.score.shd == 0
