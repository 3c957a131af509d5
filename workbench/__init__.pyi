from . import (
    causal as causal,
    debugging as debugging,
    envs as envs,
    graphs as graphs,
    laws as laws,
    llm as llm,
    objectives as objectives,
    reports as reports,
    tables as tables,
    threads as threads,
    widgets as widgets,
)
from .causal.learn import learn_graph as learn_graph
from .core.errors import (
    BudgetError as BudgetError,
    InputError as InputError,
    RefusedError as RefusedError,
    WorkbenchError as WorkbenchError,
)
from .core.hypothesis import Claim as Claim, Hypothesis as Hypothesis
from .core.loop import Plan as Plan, Scientist as Scientist, State as State
from .core.records import (
    Evidence as Evidence,
    GeneratorType as GeneratorType,
    Status as Status,
    Verdict as Verdict,
)
from .debugging.entry import diagnose as diagnose
from .discovery import discover as discover, investigate as investigate
from .files.notes import TableWarning as TableWarning
from .files.table import read_table as read_table
from .graphs.formats import load_graph as load_graph, save_graph as save_graph
from .graphs.scoring import compare_graphs as compare_graphs, shd as shd
from .laws.dynamics.fit import fit_dynamics as fit_dynamics
from .laws.fit import fit_law as fit_law
from .ledger.ledger import Ledger as Ledger
from .objectives.document import load_objective as load_objective
from .objectives.entry import advise as advise
from .objectives.profiling.profile import profile as profile
from .reopening import list_runs as list_runs, reopen as reopen
from .tables.exploration import explore as explore
from .tables.refereeing import referee as referee
from .threads.suggestions import suggest_threads as suggest_threads

__version__: str

def load_ipython_extension(ipython: object) -> None: ...
