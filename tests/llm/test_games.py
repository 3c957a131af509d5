"""The relay from a shell and a widget, recorded games, the controls and the comparison."""

import io
import json
import threading

import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from tests.llm.actions import intervene, observe, propose, submit
from tests.llm.server import error, serve
from workbench import cli, envs, llm
from workbench.benchmarks.llm import compare, leaderboard
from workbench.game import RECORDINGS, STORY, Game, play, play_all, replay
from workbench.game.ranking import interval, summarise
from workbench.relay_game import RelayGame
from workbench.widgets import Relay

EDGE = ("Gene_A", "Gene_B")
REPLIES = [observe(), "Let me think.", intervene("Gene_A"), propose(), propose(EDGE), submit(EDGE)]


@pytest.fixture
def shell(monkeypatch, capsys):
    def command(*words, reply=""):
        text = reply if isinstance(reply, str) else json.dumps(reply)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status = cli.main(["relay", *map(str, words)])
        shown = capsys.readouterr()
        return shown.err if status else shown.out

    return command


def test_a_game_from_the_shell_replays_to_the_same_fingerprint(shell, tmp_path):
    folder, file = tmp_path / "game", tmp_path / "game.jsonl"
    shown = [shell("start", folder, "--model", "some-model", "-p", "nodes", "4")]
    shown += [shell("reply", folder, reply=reply) for reply in REPLIES[:-1]]
    assert shown[0].startswith("You are a scientist")
    assert shown[1].startswith("## Turn 1: observe")
    assert shown[2].startswith("That reply cannot be used: it holds no JSON object")
    assert shown[3].startswith("## Turn 2: intervene")
    assert shell("show", folder) == (folder / "prompt.txt").read_text(encoding="utf-8")
    assert "not over" in shell("export", folder, file)
    seed = RelayGame.open(folder).game.seed
    assert not any(str(seed) in text or "SHD" in text for text in shown)

    shd = wb.shd(envs.CausalWorld(4, seed).reveal(), [EDGE])
    end = shell("reply", folder, reply=REPLIES[-1])
    assert f"The game is over. SHD {shd}," in end
    assert "structural Hamming distance" in end
    assert "never looks at the truth" in end
    assert "1 intervention, 38 rows and 5 turns.\nVerdict: " in end
    assert "Experiment 2: do(Gene_A = 2)" in shell("show", folder)
    assert shell("show", folder).endswith(end)
    shell("export", folder, file)
    again = replay(file)
    assert again.run.fingerprint == RelayGame.open(folder).played().run.fingerprint
    assert (again.model.name, llm.usage(again.run.run).calls) == ("some-model", len(REPLIES))


def test_the_shell_names_each_mistake(shell, tmp_path):
    start = ["start", tmp_path, "--model", "m"]
    assert "no game" in shell("show", tmp_path)
    assert "Did you mean 'nodes'" in shell(*start, "-p", "node", "4")
    assert "nodes" in shell(*start, "-p", "nodes", "many")
    assert not list(tmp_path.iterdir())
    shell(*start, "-p", "data", "false")
    assert "already holds a game" in shell(*start)
    assert "Nothing was sent" in shell("reply", tmp_path, reply=" ")
    assert "is over" in shell("reply", tmp_path, reply=submit())
    assert "no more replies" in shell("reply", tmp_path, reply=submit())


def test_a_failed_game_stays_failed_and_is_counted(tmp_path):
    game = RelayGame.start(tmp_path, "m", {"nodes": 3, "turns": 2})
    game.reply(json.dumps(observe()))
    assert "failed" in game.reply(json.dumps(propose(EDGE)))
    again = replay(RelayGame.open(tmp_path).played().save(tmp_path / "game.jsonl"))
    assert "did not submit" in again.failure
    assert (list(again.graph.edges), len(again.run.trials)) == ([EDGE], 1)


def test_the_controls_expose_a_player_that_only_remembers():
    story = list(Game.of(nodes=6, names="familiar").suggested.edges)
    games = Game.of(nodes=6, seed=1).controls()
    played = [play(game, llm.Model.scripted([submit(*story)], name="parrot")) for game in games]
    results = compare(played).set_index(["game", "player"])
    misleading, blind, familiar = (results.loc[number, "parrot"] for number in (1, 2, 3))
    assert familiar["shd"] == misleading["shd_to_suggested"] == 0
    assert misleading["shd"] == blind["shd"] == wb.shd(games[0].world().reveal(), story) > 0
    assert results.loc[1, "bayes"]["shd"] < misleading["shd"]
    assert results.loc[1, "empty graph"]["shd"] == len(games[0].world().reveal().edges)
    assert "No data can be had" in played[1].model.provider.prompts[0].text
    assert list(summarise(results.reset_index())["worlds"].unique()) == [1]


def test_each_model_is_set_beside_baselines_on_its_own_worlds():
    games = [
        play(Game(nodes=4, seed=seed, data=False), llm.Model.scripted([submit()], name=name))
        for seed, name in enumerate(["first", "first", "second"])
    ]
    assert list(summarise(compare(games))["worlds"]) == [2, 2, 1, 1]


def test_a_no_data_game_allows_no_experiment():
    played = play(Game(nodes=4, data=False), llm.Model.scripted([observe(1), submit()]))
    assert (played.run.trials, len(played.run.dropped)) == ([], 1)


def test_there_is_a_limit_to_the_story():
    with pytest.raises(wb.InputError, match="Use fewer"):
        Game.of(nodes=len(STORY) + 1, names="misleading")


def test_intervals_are_students():
    values = [4, 5, 7, 6]
    assert interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert interval([0, 0, 1])[0] == 0
    assert interval([2]) is None


def test_the_widget_relays_and_survives_a_restart(tmp_path):
    def opened():
        return Relay(envs.CausalWorld(3), model="some-model", ledger=tmp_path / "work.db")

    def send(widget, text):
        widget.receive({"action": "reply", "arguments": {"text": text}}, lambda answer: None)
        widget.wait()

    first = opened()
    send(first, "")
    assert "Nothing was sent" in first.error
    send(first, json.dumps(observe() | {"reasoning": "<b>Look</b>"}))
    assert first.content["new"].startswith("## Turn 1")
    assert "&lt;b&gt;Look" in first.picture()["text/html"]
    second = opened()
    assert second.prompt == first.prompt
    second.reply(json.dumps(submit(EDGE)))
    assert (second.prompt, list(second.result.graph.edges)) == (None, [EDGE])
    assert "Verdict" in second.content["outcome"]


def test_a_game_with_a_level_ends_with_a_quiz(shell, tmp_path):
    first = shell("start", tmp_path, "--model", "m", *("-p", "level", 2, "-p", "nodes", 4))
    assert "a partial R2" in first
    assert '"A and B interact" means' in first
    quiz = shell("reply", tmp_path, reply=submit())
    assert quiz.startswith("## Turn 1: submit")
    assert "Question 1: do(" in quiz
    answer = {"confidence": [], "predictions": [{"question": 9, "changes": []}]}
    assert "not 9" in shell("reply", tmp_path, reply=answer)
    edges = RelayGame.open(tmp_path).game.world().reveal().edges
    halves = [{"cause": a, "effect": b, "probability": 0.5} for a, b in edges]
    end = shell("reply", tmp_path, reply={"confidence": halves, "predictions": []})
    assert f"confidence is {0.25 * len(edges) / 12:.4f}" in end
    played = RelayGame.open(tmp_path).played()
    assert replay(played.save(tmp_path / "game.jsonl")).run.score == played.run.score


def test_a_model_that_fails_the_quiz_keeps_its_answer():
    played = play(Game(level=1, nodes=3), llm.Model.scripted(lambda prompt: submit(EDGE)))
    assert (played.failure, list(played.graph.edges)) == ("", [EDGE])
    assert list(llm.transcript(played.run.run)["action"]) == ["submit", "quiz", "quiz"]


def test_a_raw_game_is_offered_no_instruments():
    (prompt,) = play(
        Game(nodes=3, help="raw"), llm.Model.scripted([submit()])
    ).model.provider.prompts
    assert not any(word in prompt.text + str(prompt.schema) for word in ("analys", "regress"))


def test_a_recording_of_the_first_prompt_replays():
    played = replay(RECORDINGS / "claude-8-nodes-2.jsonl")
    assert any("wording has changed" in notice for notice in played.run.notices)
    assert played.run.score.shd == 0


def test_games_run_at_once_and_resume(tmp_path):
    games, together = [Game(nodes=3, seed=seed) for seed in range(3)], threading.Barrier(3)

    def looking(request):
        if "turn 1 of" not in request.prompt:
            return error(500)
        together.wait(20)
        return observe()

    with serve(looking) as server:
        first = play_all(games, [server.model()], ledger=tmp_path / "games.db")
    assert all("HTTP 500" in played.failure for played in first)
    with serve(submit(EDGE)) as server:
        for _ in range(2):
            second = play_all(games, [server.model()], ledger=tmp_path / "games.db")
    assert [(p.game.seed, p.failure, len(p.run.trials)) for p in second] == [
        (seed, "", 1) for seed in range(3)
    ]
    assert len(server.requests) == 3


def test_the_leaderboard_pairs_players_on_the_worlds_that_they_share():
    shds = {"model": [4, 9, 5], "bayes": [3, 5, 5, 1]}
    rows = [(name, seed, shd) for name, own in shds.items() for seed, shd in enumerate(own)]
    results = pd.DataFrame(rows, columns=["player", "seed", "shd"]).assign(rules="r", failed=False)
    board = leaderboard(results).loc["r"]
    low, high = stats.ttest_rel(shds["model"], shds["bayes"][:3]).confidence_interval()
    assert list(board.index) == ["bayes", "model"]
    assert board.at["model", "SHD, paired"] == f"+1.7 ({low:+.1f} to {high:+.1f}) on bayes"


def test_a_circuit_has_fewer_interventions_than_genes_and_its_ending_names_each_error(tmp_path):
    relay = RelayGame.start(tmp_path, "m", {"system": "circuit"})
    world = relay.game.world()
    assert (len(world.variables), world.budget.interventions) == (20, 10)
    assert "mRNA" in relay.status
    *found, (a, b) = world.reveal().edges
    assert f"Missing: {a} → {b}." in relay.reply(json.dumps(submit(*found)))
    played = replay(relay.played().save(tmp_path / "game.jsonl"))
    assert (played.run.score.shd, played.game.system) == (1, "circuit")


def test_each_edge_of_a_loop_counts_in_every_world():
    truth = Game.of(level=5, seed=4).world().reveal()
    ((a, b),) = truth.graph["feedback"]
    assert truth.has_edge(b, a)
    assert wb.shd(truth, []) == len(truth.edges)
    assert wb.compare_graphs(truth, set(truth.edges) - {(a, b)}).missing == ((a, b),)
