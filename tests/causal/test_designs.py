"""The ways in which people write down what was done to each row."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb


def pathway(labels, jak, stat=0.0):
    """JAK2 → STAT1 → IRF1, with the first two shifted in each row."""
    noise = np.random.default_rng(0).normal(size=(3, len(labels)))
    first = noise[0] + jak
    second = first + noise[1] + stat
    return pd.DataFrame({"JAK2": first, "STAT1": second, "IRF1": second + noise[2], "x1": labels})


CHAIN = {("JAK2", "STAT1"), ("STAT1", "IRF1")}


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["NTg1", "NTg2", "JAK2g1", "JAK2g2", "STAT1g1", "JAK2g1+STAT1g2"], {}),
        (["NTg1", "NTg2", "JAK2g1", "JAK2g2", "STAT1g1", "JAK2g1+STAT1g2"], {"control": "NT"}),
        (["ctrl", "NegCtrl0_NegCtrl0", "JAK2_NegCtrl0", "ctrl_JAK2", "STAT1", "JAK2_STAT1"], {}),
        (["NT", "NT", "NonTargetingGuide+JAK2", "JAK2", "STAT1", "JAK2+STAT1"], {}),
        (["WT", "WT", "JAK2", "JAK2", "STAT1", "JAK2 & STAT1"], {}),
    ],
)
def test_spellings_of_guides_and_pairs(labels, options):
    shifts = np.repeat([[0, 0, -3, -3, 0, -3], [0, 0, 0, 0, -3, -3]], 60, axis=1)
    fit = wb.learn_graph(pathway(np.repeat(labels, 60), *shifts), **options)
    assert set(fit.effects.perturbation) == {"JAK2", "STAT1", "JAK2+STAT1"}
    assert fit.effects.query("perturbation == 'JAK2'").rows.min() >= 120
    assert set(fit.graph.edges) == CHAIN


def test_genes_whose_names_end_like_guides_are_not_pooled():
    table = pathway(np.repeat(["NT", "Eif4g1", "Eif4g2"], 60), np.repeat([0, 3, 0], 60))
    assert set(wb.learn_graph(table, "x1").effects.perturbation) == {"Eif4g1", "Eif4g2"}


@pytest.mark.parametrize("labels", [["ctrl", "stim"], ["Vehicle", "(+)-JQ1"]])
def test_a_treatment_is_known_by_its_labels_whatever_its_column_is_called(labels):
    fit = wb.learn_graph(pathway(np.repeat(labels, 200), np.repeat([0, 3], 200)))
    assert set(fit.effects.perturbation) == {labels[1]}
    assert set(fit.graph.edges) == {("x1", "JAK2"), *CHAIN}


def test_cases_and_controls_are_not_taken_for_an_experiment():
    fit = wb.learn_graph(pathway(np.repeat(["control", "case"], 200), np.repeat([0, 3], 200)))
    assert fit.effects.empty
    assert any("hold labels: x1" in notice for notice in fit.notices)


@pytest.fixture
def flagged():
    group = np.repeat(range(4), 100)
    flags = pd.get_dummies(group).drop(columns=0).set_axis(["ifn", "ruxo", "idle"], axis=1)
    table = pathway(group, 3 * flags.ifn.to_numpy(), -3 * flags.ruxo.to_numpy())
    return table.drop(columns="x1").join(flags.astype({"ifn": int}))


@pytest.mark.parametrize("columns", [["ifn", "ruxo", "idle"], "ifn,ruxo,idle"])
def test_a_column_of_flags_for_each_treatment(flagged, columns, tmp_path):
    ledger = tmp_path / "work.db"
    fit = wb.learn_graph(flagged, columns, targets={"ruxo": "STAT1"}, ledger=ledger, run="flags")
    assert set(fit.graph.edges) == {("ifn", "JAK2"), *CHAIN}
    assert fit.predict("ruxo").at["IRF1", "effect"] == pytest.approx(-3, abs=0.6)
    assert set(wb.reopen(ledger, run="flags").graph.edges) == set(fit.graph.edges)


def test_flags_that_were_not_named_get_a_notice_and_a_misspelt_one_is_refused(flagged):
    notices = wb.learn_graph(flagged, method="quick").notices
    assert any("idle, ifn and ruxo exclude each other" in notice for notice in notices)
    with pytest.raises(wb.InputError, match="ruxo"):
        wb.learn_graph(flagged, ["ifn", "ruxxo"])


def test_a_guide_in_one_column_and_a_ligand_in_another():
    guide, ligand = np.tile(["NT", "STAT1_g1"], 200), np.repeat(["untreated", "IFNg"], 200)
    table = pathway(guide, 3 * (ligand == "IFNg"), -3 * (guide != "NT")).assign(medium=ligand)
    fit = wb.learn_graph(table, ["x1", "medium"])
    assert set(fit.effects.perturbation) == {"IFNg", "STAT1", "IFNg+STAT1"}
    assert set(fit.graph.edges) == {("IFNg", "JAK2"), *CHAIN}


def test_a_dilution_series_acts_by_the_log_of_its_dose():
    dose = np.repeat([0, 1, 10, 100, 1000, 10_000], 80)
    table = pathway(np.where(dose, "ruxo", "DMSO"), -np.log10(1 + dose)).assign(dose=dose)
    fit = wb.learn_graph(table, "x1")
    assert set(fit.graph.edges) == {("ruxo", "JAK2"), *CHAIN}
    assert fit.predict({"ruxo": 300}).at["JAK2", "effect"] == pytest.approx(-2.5, abs=0.4)


def test_sachs_flags_taken_for_measurements_give_no_sure_edge(reference_data):
    (path,) = (reference_data / "sachs_original").glob("*experimental*")
    assert wb.learn_graph(path, method="quick").edges.probability.max() < 0.9
