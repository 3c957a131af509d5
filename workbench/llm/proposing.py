"""The one place where a bench asks a model for hypotheses, and falls back to its heuristic."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import ClaimT, DroppedError, Inquiry
from workbench.core.records import GeneratorType
from workbench.llm.calls import ModelError
from workbench.llm.contract import Contract, SchemaT
from workbench.llm.model import Model, ModelLike, resolve_model

Values = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def propose(
    inquiry: Inquiry[ClaimT],
    *,
    model: ModelLike,
    contract: Contract[SchemaT],
    values: Values | Callable[[], Values],
    read: Callable[[SchemaT], Iterable[Hypothesis[ClaimT] | InputError]],
    heuristic: Callable[[], Iterable[Hypothesis[ClaimT]]],
    fallback: bool = True,
    limit: int | None = None,
) -> list[Hypothesis[ClaimT]]:
    """Admit a model's proposals, or the heuristic's where no model is chosen. Return them.

    `values` fills the contract: a mapping, several (one call each), or a function that returns
    either and is called only if there is a model. `read` turns a reply into hypotheses, and may
    yield an `InputError` or `DroppedError` in place of one, which is audited as dropped. At most
    `limit` are admitted.

    If a call fails, or every proposal is dropped, the heuristic proposes and `inquiry.notices`
    says so. With `fallback=False` a failure raises its `ModelError`, and drops leave nothing.

    Parameters
    ----------
    inquiry : Inquiry
    model : Model, str or None
    contract : Contract
    values, read, heuristic
    fallback : bool
    limit : int, optional

    Returns
    -------
    list of Hypothesis

    Examples
    --------
    >>> import workbench as wb
    >>> from workbench.causal import GraphClaim
    >>> propose(
    ...     wb.investigate(wb.envs.CausalWorld(2)),
    ...     model=wb.llm.Model.scripted([{"edges": [["Gene_A", "Gene_B"]]}]),
    ...     contract=Contract("guess", 1, "Guess the graph.", GraphClaim),
    ...     values={},
    ...     read=lambda claim: [Hypothesis(claim)],
    ...     heuristic=list,
    ... )[0].proposer
    'scripted'
    """
    chosen = resolve_model(model)
    if chosen is None:
        return _admit(inquiry, heuristic(), limit)
    filled = values() if callable(values) else values
    groups = [filled] if isinstance(filled, Mapping) else filled
    try:
        replies = [chosen.ask(contract, group, inquiry.run) for group in groups]
    except ModelError as error:
        if not fallback:
            raise
        cause = f"The model {chosen.name} failed ({error.code})"
    else:
        offered = [item for reply in replies for item in _read_all(read, reply)]
        admitted = _admit(inquiry, _credited(inquiry, offered, chosen), limit)
        if admitted or limit == 0:
            return admitted
        if not offered:
            inquiry.run.audit(
                "notice", "no_proposals", f"The model {chosen.name} proposed nothing."
            )
            return []
        cause = f"Every proposal of the model {chosen.name} was dropped"
        if not fallback:
            inquiry.run.audit("notice", "all_dropped", f"{cause}, and fallback is off.")
            return []
    inquiry.run.audit("notice", "fallback", f"{cause}, so the heuristic proposed instead.")
    return _admit(inquiry, heuristic(), limit)


def _read_all(
    read: Callable[[SchemaT], Iterable[Hypothesis[ClaimT] | InputError]], reply: SchemaT
) -> Iterator[Hypothesis[ClaimT] | InputError]:
    try:
        yield from read(reply)
    except InputError as error:
        yield error


def _credited(
    inquiry: Inquiry[ClaimT], offered: Iterable[Hypothesis[ClaimT] | InputError], model: Model
) -> Iterator[Hypothesis[ClaimT]]:
    for item in offered:
        if isinstance(item, InputError):
            code = item.code if isinstance(item, DroppedError) else "invalid_claim"
            inquiry.run.audit("dropped", code, str(item), {"proposer": model.name})
        else:
            yield replace(item, generator_type=GeneratorType.LLM, proposer=model.name)


def _admit(
    inquiry: Inquiry[ClaimT], proposals: Iterable[Hypothesis[ClaimT]], limit: int | None
) -> list[Hypothesis[ClaimT]]:
    if limit is None:
        return inquiry.admit(proposals)
    admitted: dict[str, Hypothesis[ClaimT]] = {}
    for proposal in proposals:  # one at a time, so that a dropped one uses up no place
        if len(admitted) < limit:
            admitted |= {member.id: member for member in inquiry.admit([proposal])}
        elif proposal.generator_type is GeneratorType.LLM:
            subject = {"statement": proposal.claim.statement()}
            inquiry.run.audit("dropped", "over_limit", f"Only {limit} were asked for.", subject)
        else:
            break
    return list(admitted.values())
