import pytest

import workbench as wb
from workbench import envs, llm
from workbench.llm.scripted import Scripted

MEASURE = {
    "action": "measure",
    "experiments": [
        {"settings": [{"input": "m", "values": [1, 2, 5, 9, 20]}, {"input": "r", "values": [r]}]}
        for r in (1, 3, 8)
    ],
}


def submit(formula):
    return {"action": "submit", "hypothesis": {"formula": formula}}


def play(*replies, formula="7.31*m/r**1.5", **options):
    prompts, script = [], iter(replies)

    def answer(prompt):
        prompts.append(prompt.messages[0].content)
        return next(script)

    world = envs.LawWorld(law={"formula": formula, "inputs": {"m": (1, 20), "r": (1, 8)}})
    return wb.discover(world, "llm", model=llm.Model(provider=Scripted(answer)), **options), prompts


def test_a_model_measures_fits_constants_and_is_judged_by_the_program():
    fit = {"action": "analyse", "analyses": [{"instrument": "fit", "formula": "C*m/r**p"}]}
    run, prompts = play(MEASURE, fit, submit("C*m/r**1.5"), help="advisor")
    assert "y = 7.31*m/r**1.5" in prompts[2]
    assert "7.31*m/r**(3/2)" in prompts[1]  # the advisor's front
    assert (run.verdict, run.score.exact, run.hypothesis.generator_type) == (
        "supported",
        True,
        "llm",
    )


def test_the_first_prompt_does_not_depend_on_the_hidden_law():
    prompts = [play(submit("m"), formula=formula)[1] for formula in ("m/r", "m*r")]
    assert prompts[0] == prompts[1]


def test_a_critics_praise_does_not_change_the_verdict():
    run, _ = play(MEASURE, submit("C*m/r**2"), {"critique": "Surely right."}, critic=True)
    assert run.verdict == "refuted"


@pytest.mark.parametrize(
    ("formula", "help"), [("__import__('os').getcwd()", "instruments"), ("C*m", "raw")]
)
def test_a_formula_that_is_not_allowed_costs_a_turn_and_is_audited(formula, help):
    run, prompts = play(MEASURE, submit(formula), submit("7.31*m/r**1.5"), help=help)
    (dropped,) = run.dropped
    assert dropped.message in prompts[2]
    assert run.verdict == "supported"
