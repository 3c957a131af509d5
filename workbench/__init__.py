"""Hypothesis Workbench: anyone may propose a hypothesis; evidence and a program decide."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench import (
        causal,
        debugging,
        envs,
        graphs,
        laws,
        llm,
        objectives,
        reports,
        tables,
        threads,
        widgets,
    )
    from workbench.causal.learn import learn_graph
    from workbench.core.errors import BudgetError, InputError, RefusedError, WorkbenchError
    from workbench.core.hypothesis import Claim, Hypothesis
    from workbench.core.ledger import Ledger
    from workbench.core.loop import Plan, Scientist, State
    from workbench.core.records import Evidence, GeneratorType, Status, Verdict
    from workbench.debugging.diagnosis import diagnose
    from workbench.discovery import discover, investigate
    from workbench.files.notes import TableWarning
    from workbench.files.table import read_table
    from workbench.graphs.formats import load_graph, save_graph
    from workbench.graphs.scoring import compare_graphs, shd
    from workbench.laws.fit import fit_law
    from workbench.objectives.advisor import advise
    from workbench.objectives.document import load_objective
    from workbench.objectives.profiling import profile
    from workbench.reopening import list_runs, reopen
    from workbench.tables.exploration import explore
    from workbench.tables.ruling import referee
    from workbench.threads.suggestions import suggest_threads

__version__ = "0.1.0"
__getattr__, __dir__ = lazy_exports(__name__)


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext workbench` adds the `%diagnose` magic."""
    from workbench.debugging import magic

    magic.load_ipython_extension(ipython)
