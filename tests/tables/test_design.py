import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.treatment.treatment_effects import TreatmentEffect

import workbench as wb
from workbench import tables, widgets
from workbench.benchmarks.designs import DESIGNS
from workbench.benchmarks.studies import STUDIES, kidney_stones
from workbench.widgets.plots import evidence_view

N = 1000


def noise(count, seed=0, rows=N):
    return np.random.default_rng(seed).normal(size=(count, rows))


def world(name, seed=0):
    table, design, truth = DESIGNS[name](np.random.default_rng(seed))
    return pd.DataFrame(table), design, truth


def shipped(name):
    frame = STUDIES[name].load()
    if frame is None:
        pytest.skip("WORKBENCH_DATA does not hold the studies")
    return frame


@pytest.mark.parametrize("name", STUDIES)
def test_published_studies_as_they_ship_and_shuffled(name):
    study, frame = STUDIES[name], shipped(name)
    ruling, shuffled = map(study.ruling, (frame, frame.sample(frac=1, random_state=0)))
    tolerance = 0.25 if ruling.estimand == "att" else 0.02
    assert study.figures(ruling)[0] == pytest.approx(study.standard(frame), rel=tolerance)
    assert (shuffled.interval, shuffled.verdict) == (ruling.interval, ruling.verdict)
    assert ruling.verdict in ("supported", "inconclusive")


@pytest.mark.parametrize("name", DESIGNS)
def test_each_design_finds_its_planted_effect(name):
    frame, design, truth = world(name)
    ruling = wb.referee(frame, "x", "y", **design)
    assert abs(ruling.effect - truth) < 0.8 * np.ptp(ruling.interval)
    assert ruling.verdict != "supported" or np.prod(ruling.interval) > 0


def test_estimators_agree_with_statsmodels():
    z, a, b, u = noise(4)
    x = (expit(z) > expit(1.7 * a)) * 1
    frame = pd.DataFrame({"x": x, "y": x * (1 + z) + z + b, "z": z})
    design = sm.add_constant(z)
    peer = TreatmentEffect(sm.OLS(frame.y, design), x, sm.Logit(x, design).fit(disp=0))
    for estimand, group in (("ate", "all"), ("att", 1)):
        ours = wb.referee(frame, "x", "y", ["z"], estimand=estimand)
        expected = peer.ipw_ra(return_results=False, effect_group=group)[0]
        assert (ours.estimand, ours.effect) == (estimand, pytest.approx(expected, abs=0.05))
    frame = pd.DataFrame({"z": z, "x": z + u + a, "y": z + 2 * u + a + b, "w": np.exp(u / 2)})
    fit = IV2SLS(frame.y, sm.add_constant(frame.x), design).fit()
    ours = wb.referee(frame, "x", "y", instrument="z")
    assert ours.interval == pytest.approx(tuple(fit.conf_int().loc["x"]), abs=0.01)
    fit = smf.wls("y ~ x", frame, weights=frame.w).fit(cov_type="HC2")
    ours = wb.referee(frame, "x", "y", [], weights="w")
    assert ours.interval == pytest.approx(tuple(fit.conf_int().loc["x"]), abs=0.003)
    frame["y"] = (frame.y > 0) * 1
    odds = np.exp(smf.logit("y ~ x", frame).fit(disp=0).params["x"])
    assert wb.referee(frame, "x", "y", []).ratios == {"odds": pytest.approx(odds, rel=0.01)}


def test_ratios_contrasts_and_subgroups():
    stones = kidney_stones()
    ruling = wb.referee(stones, "arm", "cured", [], by="size")
    peer = sm.stats.Table2x2([[273, 77], [289, 61]])
    assert ruling.ratios == pytest.approx({"risk": peer.riskratio, "odds": peer.oddsratio})
    assert ruling.ratio_intervals["odds"] == pytest.approx(peer.oddsratio_confint(), abs=0.01)
    expected = [192 / 263 - 55 / 80, 81 / 87 - 234 / 270]
    assert ruling.subgroups["effect"].tolist() == pytest.approx(expected)
    frame = pd.DataFrame({"dose": np.arange(N) % 3, "y": noise(1)[0] + np.arange(N) % 3})
    ruling = wb.referee(frame, "dose", "y", randomised=True, control=2)
    means = frame.groupby("dose")["y"].mean()
    assert ruling.contrast == "dose = 0 against 2"
    steps = [means[0] - means[2], means[1] - means[2], means[1] - means[0]]
    assert ruling.contrasts["effect"].tolist() == pytest.approx(steps)


def test_two_doses_and_an_arm_without_events():
    frame = world("two-valued outcome")[0]
    one, two = (wb.referee(frame.assign(x=k * frame.x), "x", "y", "z") for k in (1, 2))
    assert (two.estimand, two.effect) == ("ate", pytest.approx(one.effect / 2))
    frame = world("censored times")[0]
    ruling = wb.referee(frame.assign(seen=1 - frame.x), "x", "y", [], event="seen")
    assert (ruling.verdict, "no row had the event" in ruling.reason) == ("inconclusive", True)


def test_poor_overlap_and_weak_instruments_are_not_supported():
    z, a, b = noise(3, rows=3000)
    x = (z > 0.5) * (a > 0)
    frame = pd.DataFrame({"x": x * 1, "y": x + z + b, "z": z, "weak": noise(1, 5, 3000)[0]})
    free, asked = (wb.referee(frame, "x", "y", "z", estimand=e) for e in (None, "ate"))
    assert (free.verdict, free.estimand, asked.verdict) == ("supported", "att", "inconclusive")
    assert free.overlap["lacking"] > 0.5
    weak = wb.referee(frame, "x", "y", instrument="weak")
    assert (weak.verdict, "first-stage F" in weak.reason) == ("inconclusive", True)


def test_a_reversal_is_asked_about_and_the_answer_decides():
    ruling = wb.referee(kidney_stones(), "arm", "cured")
    assert (ruling.verdict, "reverses within size" in ruling.reason) == ("confounded", True)
    assert [question.key for question in ruling.questions] == ["before:size", "randomised"]
    first, later = (ruling.answer({"size": answer}) for answer in (True, False))
    assert (first.effect, later.effect) == pytest.approx((0.0537, -0.0457), abs=1e-4)
    assert (first.claim.before, later.claim.after) == (("size",), ("size",))
    assert "before:size" not in [question.key for question in first.questions]
    assert ruling.answer({"randomised": True}).adjusted_for == ()
    with pytest.raises(wb.InputError, match="Did you mean 'before:size'"):
        ruling.answer({"before:sise": True})


def test_counts_and_censoring_that_nobody_stated_are_questions():
    counts = kidney_stones().value_counts().reset_index(name="Freq")
    ruling = wb.referee(counts, "arm", "cured", ["size"])
    assert (ruling.verdict, ruling.questions[0].key) == ("inconclusive", "counts")
    expanded = wb.referee(kidney_stones(), "arm", "cured", ["size"])
    assert ruling.answer({"counts": True}).interval == pytest.approx(expanded.interval)
    frame = world("censored times")[0].rename(columns={"y": "time", "seen": "status"})
    ruling = wb.referee(frame, "x", "time", ["z"])
    assert (ruling.verdict, ruling.ratios) == ("inconclusive", {})
    assert ruling.answer({"event": True}).ratios["hazard"] == pytest.approx(0.5, abs=0.2)


def test_a_consequence_is_never_taken_for_groups_or_time():
    x, a, b = noise(3)
    y = x / 2 + a
    frame = pd.DataFrame({"x": x, "y": y, "score": np.clip(np.round(2 * y + b + 5), 0, 10)})
    frame["grade"] = "g" + frame["score"].astype(str)
    frame["discharge_date"] = pd.Timestamp("2020") + pd.to_timedelta(np.round(9 * y + b), "D")
    assert wb.referee(frame, "x", "y").rows_depend_on == ()
    stated = wb.referee(frame, "x", "y", after=["score", "grade"])
    assert (stated.verdict, stated.effect) == ("supported", pytest.approx(0.5, abs=0.1))


def test_the_order_of_rows_casts_doubt_but_changes_no_figure():
    walks = pd.DataFrame(noise(2, 1, 400).T.cumsum(axis=0), columns=["x", "y"])
    ordered, shuffled = (
        wb.referee(f, "x", "y") for f in (walks, walks.sample(400, random_state=0))
    )
    assert ordered.interval == shuffled.interval
    assert (ordered.verdict, ordered.questions[0].key) == ("inconclusive", "time")
    assert ordered.answer({"time": True}).verdict == "confounded"
    assert ordered.answer({"time": False}).verdict == "supported"
    counted = walks.assign(row=range(400)).sample(400, random_state=0)
    assert wb.referee(counted, "x", "y").verdict == "inconclusive"
    assert wb.referee(walks.assign(day=range(400)), "day", "y", []).verdict != "supported"


def test_a_graphs_marks_and_names_hold():
    z, a, b = noise(3)
    frame = pd.DataFrame({"IL-6": z, "body mass": z, "x": z + a, "y": z + b, "s": a + b})

    def ruling(dag):
        return wb.referee(frame, "x", "y", dag=dag)

    assert ruling("x <- il-6 -> y; x -> y").adjusted_for == ("IL-6",)
    assert ruling('x <- "body mass" -> y; x -> y').adjusted_for == ("body mass",)
    for text in ("x <- body mass -> y; x -> y", "dag { x <- body mass -> y }"):
        with pytest.raises(wb.InputError, match='"body mass"'):
            ruling(text)
    assert np.isnan(ruling("dag { IL-6 [latent] x <- IL-6 -> y x -> y }").effect)
    assert ruling("dag { IL-6 [adjusted] IL-6 -> y <- x }").adjusted_for == ("IL-6",)
    assert "IL-7 matches no column" in ruling("x <- IL-7 -> y <- x").reason
    for mark in ("selected", "adjusted"):
        text = f"dag {{ x [exposure] y [outcome] s [{mark}] x -> y x -> s y -> s }}"
        assert np.isnan(ruling(text).effect)
        editor = widgets.GraphEditor(text)
        assert not editor.identification.valid
        assert mark in editor.to_text()


def test_a_dag_gives_an_instrument_where_no_set_exists():
    frame, _, _ = world("instrument")
    found = wb.referee(frame, "x", "y", dag="offer -> x -> y; x <-> y")
    assert found.interval == wb.referee(frame, "x", "y", instrument="offer").interval


def test_the_board_and_the_referee_agree():
    frame = tables.shop_data(200)
    found = wb.explore(frame, max_hypotheses=3)
    for h in found.hypotheses:
        alone = wb.referee(frame, h.cause_key, h.effect_key, searched=len(found.sweep))
        assert (alone.verdict, alone.interval) == (h.verdict, found.ruling(h).interval)
    board = widgets.Board(found)
    board.submit({"cause_key": "ad_spend", "effect_key": "visitors", "confounder_keys": "discount"})
    mine = found.test(found.hypotheses[-1])
    assert mine.reason == wb.referee(frame, "ad_spend", "visitors", "discount").reason
    alone = wb.referee(frame, "layout", "queue_minutes", randomised=True, by="discount")
    assert alone.hypotheses.inquiry.test(alone.hypotheses[0]).reason == alone.reason


def test_explore_says_related_until_the_direction_is_answered():
    counts = kidney_stones().value_counts().reset_index(name="n")
    assert "weights='n'" in wb.explore(counts).notices[0]
    found = wb.explore(counts, weights="n")
    h = next(h for h in found.hypotheses if {h.cause_key, h.effect_key} == {"arm", "size"})
    assert h.claim.statement() == "arm and size are related"
    assert h.stored().id == h.id
    assert not found.refine(h, rationale="Mine now").directed
    turned = found.answer(h, {"direction": False})
    assert (turned.claim.statement(), turned.refines) == ("size affects arm", h.id)
    assert turned.verdict == "supported"


def test_a_claim_without_a_design_is_stored_as_it_always_was():
    assert len(tables.RelationshipClaim(cause_key="a", effect_key="b").model_dump()) == 6


def test_pictures_suit_their_types():
    frame = tables.shop_data()[["discount", "basket_value", "layout", "queue_minutes"]]
    found = wb.explore(frame.assign(busy=frame.queue_minutes > 7), max_hypotheses=0)

    def picture(a, b):
        (evidence,) = found.evidence(found.propose({"cause_key": a, "effect_key": b}))
        return evidence_view(evidence)["plots"][0]

    curve = picture("discount", "basket_value")["curve"]
    assert curve[curve[:, 1].argmax(), 0] == pytest.approx(20, abs=5)
    low, high = picture("layout", "queue_minutes")["strips"][-1]["interval"]
    assert low < 7.5 < high
    expected = pd.crosstab(frame.layout, frame.queue_minutes > 7)
    assert picture("layout", "busy")["counts"].tolist() == expected.to_numpy().tolist()
    signed, unsigned = (image.get_array() for image in found.plot().axes[0].images)
    assert signed.min() > -0.2
    assert unsigned.max() > 0.4


def test_a_ruling_reads_like_every_result(tmp_path):
    frame = kidney_stones().rename(columns={"size": "<b>size"})
    ruling = wb.referee(frame, "arm", "cured", by="<b>size")
    assert "<b>" not in ruling._repr_html_()
    assert len(ruling.plot().axes[0].get_yticks()) == len(ruling.summary()) - 2
    assert json.loads(ruling.save(tmp_path / "r.json").read_text())["effect"] == ruling.effect
    assert pd.read_csv(ruling.save(tmp_path / "r.csv"))["estimate"][0] == pytest.approx(
        0.0537, 0.01
    )
    assert pickle.loads(pickle.dumps(ruling)) == ruling


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"confounders": "z", "after": "z"}, "came after x"),
        ({"confounders": "z", "instrument": "z"}, "both held fixed and an instrument"),
        ({"weights": "z"}, "numbers of at least 0"),
        ({"weights": "y"}, "numbers of at least 0"),
        ({"weighting": "survey"}, "needs weights="),
        ({"event": "z"}, "which values of 'z' mark the event"),
        ({"estimand": "mean"}, "Unknown estimand"),
        ({"control": "placebo"}, "Unknown control label"),
        ({"direct": True}, "needs a dag="),
        ({"dag": "a -> y"}, "no node 'x'"),
        ({"by": "y"}, "another column"),
    ],
)
def test_a_design_at_odds_is_refused(design, message):
    with pytest.raises(wb.InputError, match=message):
        wb.referee(world("unequal effects")[0], "x", "y", **design)


def test_a_label_that_decides_the_outcome_still_has_an_interval():
    grade = np.repeat(list("abcd"), 12)
    fixed = pd.DataFrame(np.random.default_rng(0).normal(size=(48, 8))).add_prefix("z")
    table = fixed.assign(grade=grade, cured=grade > "b")
    low, high = wb.referee(table, "grade", "cured", confounders=list(fixed)).interval
    assert 0.6 < low < 0.9  # Newcombe's interval for 12 of 12 against 0 of 12 starts at 0.66
    assert high == pytest.approx(1)


@pytest.mark.parametrize("seed", [4, 74])
def test_controls_that_are_few_among_the_treated_give_no_wild_interval(seed):
    name = "effect on the treated"
    table, design, truth = DESIGNS[name](np.random.default_rng([seed, list(DESIGNS).index(name)]))
    low, high = wb.referee(pd.DataFrame(table), "x", "y", **design).interval
    assert 0 < low < truth < high
