import networkx as nx
import pandas as pd
import pytest

import workbench as wb
from workbench import envs


def test_the_published_double_knock_outs(reference_data):
    circuit = envs.GeneCircuit.from_sbml(reference_data / "circuits" / "insilico_size10_1.xml")
    published = pd.read_csv(reference_data / "circuits" / "insilico_size10_1_double_knockouts.csv")
    for label, row in published.set_index("intervened").iterrows():
        levels = circuit.steady_state(dict.fromkeys(label.split("+"), 0))
        assert (0.701307 * levels).tolist() == pytest.approx(row.tolist(), abs=2e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_circuit_has_loops_and_only_descendants_respond(seed):
    circuit = envs.GeneCircuit(12, seed)
    truth, wild = circuit.reveal(), circuit.steady_state()
    assert not nx.is_directed_acyclic_graph(truth)
    for gene in truth:
        moved = (circuit.steady_state({gene: 0}) - wild).abs() > 1e-6
        assert {gene} <= set(wild.index[moved]) <= {gene, *nx.descendants(truth, gene)}
    assert nx.is_directed_acyclic_graph(envs.GeneCircuit(12, seed, loops=0).reveal())


def test_perturbations_and_noise():
    circuit, twin = envs.GeneCircuit(5, budget=envs.Budget()), envs.GeneCircuit(5)
    assert circuit.observe(5).equals(twin.observe(5))
    envs.check_env(twin)
    wild = circuit.steady_state()
    cells = circuit.observe(300)
    assert cells.mean().tolist() == pytest.approx(wild.tolist(), abs=0.04)
    assert (cells.std() / cells.mean()).min() > 0.1
    held = [
        act("Gene_A")["Gene_A"][0]
        for act in (circuit.knock_out, circuit.knock_down, circuit.over_express)
    ]
    assert held == [0, wild["Gene_A"] / 2, 2]
    exact = envs.GeneCircuit(5, molecular_noise=0, measurement_noise=0)
    assert exact.observe().iloc[0].tolist() == pytest.approx(wild.tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("G1,G2", "not valid XML"),
        ('<sbml><species id="A"/></sbml>', "not a GeneNetWeaver model: 'A_synthesis'"),
        ('<!DOCTYPE x [<!ENTITY a "b">]><sbml/>', "entities"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, text, message):
    (tmp_path / "model.xml").write_text(text)
    with pytest.raises(wb.InputError, match=message):
        envs.GeneCircuit.from_sbml(tmp_path / "model.xml")
