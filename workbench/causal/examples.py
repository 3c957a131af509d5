"""Tables to learn from: Sachs's protein measurements, and simulated experiments."""

import os

import pandas as pd

from workbench.envs.causal_system import CausalEnvironment
from workbench.envs.gene_circuit import GeneCircuit
from workbench.files.download import fetch

SACHS_URL = (
    "https://raw.githubusercontent.com/cmu-phil/example-causal-datasets/"
    "a23adc349a23fc34d258193b45c60522ca6355b4/real/sachs/data"
)
_SACHS_FILES = {
    "sachs.2005.continuous.txt": "a488589b0f021b2a261ff2c696a908c6823051b0d98693e0fa0e78bb12097063",
    "sachs.2005.continuous.discrete.experimental.mixed.maximum.2.txt": (
        "c1c4b12bdbb2c5411f7410fa65792a3191500e4b5276df2f7d1bf35a41a42c71"
    ),
}
_DRUG_TARGETS = {"aktinhib": "akt", "g0076": "pkc", "psitect": "pip2", "u0126": "mek", "ly": "pip3"}


def sachs() -> pd.DataFrame:
    """Eleven proteins in 5,846 stimulated T cells (Sachs et al., Science 308:523, 2005; CC0).

    The files are fetched once and cached. WORKBENCH_SACHS_URL names a mirror of their folder.

    Returns
    -------
    DataFrame
        The column `intervened` names the protein that a drug acted on.

    Examples
    --------
    >>> from workbench.causal import learn_graph
    >>> def analyse():  # the first call downloads the data
    ...     return learn_graph(sachs())
    """
    folder = os.environ.get("WORKBENCH_SACHS_URL", SACHS_URL).rstrip("/")
    cells, flags = (
        pd.read_csv(fetch(f"{folder}/{name}", digest), sep="\t")
        for name, digest in _SACHS_FILES.items()
    )
    drugs = flags[list(_DRUG_TARGETS)]
    cells["intervened"] = drugs.idxmax(axis=1).map(_DRUG_TARGETS).where(drugs.any(axis=1))
    return cells[flags["cd3_cd28"] == 1].reset_index(drop=True)


def survey(system: CausalEnvironment, rows: int, targets: list[str] | None = None) -> pd.DataFrame:
    """Half the rows observed, and half shared among the targets, each set to both its bounds.

    Parameters
    ----------
    system : CausalWorld, GeneCircuit or CausalSystem
    rows : int
    targets : list of str, optional
        By default, every variable that can be set.

    Returns
    -------
    DataFrame
        Ready for `learn_graph`.

    Examples
    --------
    >>> from workbench import envs
    >>> survey(envs.CausalWorld(3, budget=envs.Budget()), rows=60).shape
    (60, 4)
    """
    bounds = {name: system.bounds[name] for name in targets or system.bounds}
    each = max(rows // (4 * len(bounds)), 1)
    parts = [system.observe(max(rows - 2 * each * len(bounds), 1)).assign(intervened="")]
    for name, ends in bounds.items():
        parts += [system.do_intervention(name, end, each).assign(intervened=name) for end in ends]
    return pd.concat(parts, ignore_index=True)


def knock_out_screen(circuit: GeneCircuit, controls: int = 200, each: int = 30) -> pd.DataFrame:
    """Control cells, and `each` cells for a knock-out of every gene.

    Parameters
    ----------
    circuit : GeneCircuit
    controls, each : int

    Returns
    -------
    DataFrame
        Ready for `learn_graph`.

    Examples
    --------
    >>> from workbench import envs
    >>> knock_out_screen(envs.GeneCircuit(3, budget=envs.Budget()), 10, 5).shape
    (25, 4)
    """
    parts = [circuit.observe(controls).assign(intervened="control")]
    parts += [circuit.knock_out(gene, each).assign(intervened=gene) for gene in circuit.variables]
    return pd.concat(parts, ignore_index=True)
