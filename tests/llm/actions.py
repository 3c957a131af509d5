"""Scripted actions for the causal model scientist."""


def observe(rows=30):
    return {"reasoning": "A baseline.", "action": "observe", "experiments": [{"rows": rows}]}


def intervene(*names, value=2, rows=8, **more):
    experiments = [{"clamps": [{"variable": n, "value": value}], "rows": rows} for n in names]
    return {"action": "intervene", "experiments": experiments, **more}


def regress(target, *given):
    analysis = {"instrument": "regress", "target": target, "given": given}
    return {"action": "analyse", "analyses": [analysis]}


def graph(edges):
    return {"edges": [{"cause": a, "effect": b, "why": f"{b} follows {a}."} for a, b in edges]}


def propose(*edges):
    return {"action": "propose", "hypothesis": graph(edges)}


def submit(*edges):
    return {"action": "submit", "hypothesis": graph(edges), "refuted_if": "An effect stays put."}
