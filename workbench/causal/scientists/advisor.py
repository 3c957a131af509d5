"""What the Bayesian learner tells the model scientist, at the level `advisor`."""

from workbench.causal.scientists.builtin import Bayes, CausalState, model_of

LEAST_SHOWN = 0.05


def advice(state: CausalState) -> str:
    lines = []
    if model := model_of(state):
        probabilities = model.edge_probabilities.stack().round(2)
        likely = probabilities[probabilities >= LEAST_SHOWN].sort_values(
            ascending=False, kind="stable"
        )
        lines.append(f"Posterior probabilities of the edges, where at least {LEAST_SHOWN}:")
        lines += [f"  {cause} -> {effect}: {p:.2f}" for (cause, effect), p in likely.items()]
    if plan := Bayes(stop_early=False).next_experiment(state):
        wanted = f"{state.briefing.describe(plan.request)}, {plan.request.arguments['n']} rows"
        lines.append(f"Its next experiment would be: {wanted}. {plan.why}")
    return "\n".join(lines)
