"""The client against a server on loopback: requests, faults, limits and keys."""

import socket

import httpx2
import openai
import pytest

import workbench as wb
from tests.llm.server import Raw, completion, error, serve
from workbench import cli, llm
from workbench.core.records import Audit, Schema

KEY = "sk-made-up-for-this-test-0123456789"
GOOD = {"count": 3}


class Answer(Schema):
    count: int


COUNT = llm.Contract("count.things", 2, "How many {{ things }}?", Answer)


@pytest.fixture
def run():
    return wb.Ledger().start("llm", {})


def ask(model, run=None, things="apples"):
    return model.ask(COUNT, {"things": things}, run)


def fault(model, run=None, **values):
    with pytest.raises(llm.ModelError) as caught:
        ask(model, run, **values)
    return caught.value


@pytest.fixture
def official(monkeypatch):
    """Stands in for the providers' own hosts, so that nothing leaves this process."""
    sent = []

    def answer(request):
        sent.append(request)
        return httpx2.Response(200, json=completion(GOOD).body)

    def client(**options):
        return httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False, **options)

    monkeypatch.setattr(openai, "DefaultHttpxClient", client)
    return sent


FAULTS = {
    "refusal": (completion(None, refusal="I cannot help."), "I cannot help"),
    "truncated": (completion('{"count": 3}', finish="length"), "max_tokens"),
    "empty": (completion(""), "empty"),
    "unauthorized": (error(401), "refused the key"),
    "rate_limit": (error(429, "Slow down."), "Slow down"),
    "quota": (error(429, code="insufficient_quota"), "no quota"),
    "server_error": (Raw(503, "<html>Bad gateway</html>"), "HTTP 503"),
    "not_found": (error(404), "LLM_MODEL"),
    "bad_request": (error(400, "The context is too long."), "context is too long"),
    "not_an_api": (Raw(200, "<!doctype html><p>Sign in"), "HTML page"),
    "no_choices": (Raw(200, {"choices": None}), "no choices"),
}


@pytest.mark.parametrize("code", FAULTS)
def test_each_fault_has_its_own_message_and_is_audited(code, run):
    answer, words = FAULTS[code]
    with serve(answer) as server:
        raised = fault(server.model(), run)
    assert raised.code == code
    assert words in str(raised)
    assert [(a.outcome, a.code) for a in run.read(Audit)] == [("failed", code)]
    assert [call.outcome for call in run.read(llm.ModelCall)] == [code]


@pytest.mark.parametrize("body", [[], {"choices": [7]}, {"choices": [{"message": 3}]}, "null"])
def test_a_malformed_answer_is_a_fault(body):
    with serve(Raw(200, body)) as server:
        assert fault(server.model()).code in ("not_an_api", "no_choices", "empty")


@pytest.mark.parametrize("answer", [Raw(hang=True), Raw(200, completion(GOOD).body, drip=0.05)])
def test_the_deadline_holds_against_silence_and_a_trickle(answer, run):
    with serve(answer) as server:
        assert fault(server.model(timeout=0.5, retries=5), run).code == "timeout"
        assert len(server.requests) <= 1
    assert run.read(Audit)[0].code == "timeout"


def test_a_closed_port_is_unreachable():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        assert fault(llm.Model("m", base_url=url, retries=0)).code == "unreachable"


def test_passing_faults_are_retried():
    with serve(error(500, retry_after="0.01"), error(429, retry_after="0.01"), GOOD) as server:
        assert ask(server.model(retries=2)).count == 3


@pytest.mark.parametrize(
    "answer", [error(401), error(429, code="insufficient_quota"), error(429, retry_after="3600")]
)
def test_no_retry_where_it_cannot_help_in_time(answer):
    with serve(answer, GOOD) as server:
        fault(server.model(retries=3))
        assert len(server.requests) == 1


def test_an_invalid_reply_is_repaired_by_quoting_the_error(run):
    with serve({"count": "many"}, GOOD) as server:
        assert ask(server.model(), run).count == 3
    messages = server.requests[1].body["messages"]
    assert [m["role"] for m in messages] == ["user", "assistant", "user"]
    assert "count: Input should be a valid integer" in messages[2]["content"]
    assert [call.outcome for call in run.read(llm.ModelCall)] == ["invalid", "ok"]
    assert llm.usage(run).tokens == 240


def test_repairs_are_bounded():
    with serve("No JSON here.") as server:
        assert fault(server.model(repairs=1)).code == "invalid_reply"
        assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("limit", "code"), [({"max_calls": 2}, "call_limit"), ({"max_run_tokens": 250}, "token_limit")]
)
def test_limits_hold_for_the_run_even_across_clients(limit, code, run):
    with serve(GOOD) as server:
        ask(server.model(**limit), run)
        ask(server.model(**limit), run)
        assert fault(server.model(**limit), run).code == code
        assert len(server.requests) == 2


def test_a_long_prompt_is_refused_and_not_cut():
    with serve(GOOD) as server:
        assert fault(server.model(max_prompt_chars=500), things="x" * 500).code == "prompt_too_long"
        assert not server.requests


def test_a_prompt_that_a_local_server_cut_is_noticed():
    with serve(completion(GOOD, prompt_tokens=4096)) as server:
        assert fault(server.model()).code == "prompt_cut"
    whole = completion(GOOD, prompt_tokens=4096), completion(GOOD, prompt_tokens=4120)
    with serve(*whole) as server:
        assert ask(server.model()).count == 3


SCHEMA = {
    "type": "json_schema",
    "json_schema": {
        "name": "count_things",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"count": {"type": "integer"}},
            "required": ["count"],
            "additionalProperties": False,
        },
    },
}


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("openai", {"max_completion_tokens": 16_000, "response_format": SCHEMA}),
        ("anthropic", {"max_tokens": 16_000}),
        ("local", {"max_tokens": 4_000, "response_format": SCHEMA}),
    ],
)
def test_each_provider_is_sent_only_what_it_documents(provider, fields):
    with serve(GOOD) as server:
        ask(server.model(provider=provider, api_key=KEY))
        ask(server.model(provider=provider, temperature=0))
    first, second = server.requests
    assert (first.path, first.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert first.body == {"model": "test-model", "messages": first.body["messages"], **fields}
    assert first.prompt.startswith("How many apples?")
    assert '"count": {"type": "integer"}' in first.prompt
    assert second.body["temperature"] == 0


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_usual_key_goes_to_its_own_provider(provider, official, monkeypatch):
    assert fault(llm.Model("m", provider=provider)).code == "no_key"
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/elsewhere")
    ask(llm.resolve_model(f"{provider}:m"))
    (request,) = official
    assert str(request.url) == f"https://api.{provider}.com/v1/chat/completions"
    assert request.headers["authorization"] == f"Bearer key-for-{provider}"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "local"])
def test_no_usual_key_goes_to_another_server(provider, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("LLM_PROVIDER", "openai")
    monkeypatch.setenv("LLM_API_KEY", KEY)
    with serve(GOOD) as server:
        ask(server.model(provider=provider))
    assert KEY not in repr(server.requests)
    assert "authorization" not in server.requests[0].headers


def test_a_redirect_is_not_followed():
    with serve(GOOD) as other:
        moved = Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        with serve(moved) as server:
            assert fault(server.model(api_key=KEY)).code == "not_found"
        assert not other.requests


def test_a_key_reaches_no_ledger_recording_message_or_repr(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WORKBENCH_RECORD", str(tmp_path / "calls.jsonl"))
    caplog.set_level("DEBUG")
    run = wb.Ledger(tmp_path / "ledger.db").start("llm", {})
    with serve(f"You sent {KEY}", error(400, f"Bad {KEY}"), error(401, KEY)) as server:
        model = server.model(api_key=KEY)
        raised = [fault(model, run, things=KEY), fault(model, run)]
    assert KEY not in repr([model, vars(model), raised, caplog.text])
    assert all(KEY.encode() not in file.read_bytes() for file in tmp_path.iterdir())
    assert len(run.read(llm.ModelCall)) == 3


def test_no_model_is_used_unless_one_is_chosen(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert llm.resolve_model() is None
    with pytest.raises(wb.InputError, match="No model is chosen"):
        llm.require_model()
    monkeypatch.setenv("LLM_MODEL", "some-model")
    assert llm.resolve_model() is None
    monkeypatch.setenv("GENERATOR_MODE", "llm")
    assert llm.resolve_model().name == "some-model"
    assert llm.resolve_model("heuristic") is None
    assert llm.resolve_model("local:qwen3:8b").name == "qwen3:8b"
    with pytest.raises(wb.InputError, match="Did you mean 'local'"):
        llm.resolve_model("locl:qwen3")


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("GENERATOR_MODE", "lmm", "Did you mean 'llm'"),
        ("LLM_PROVIDER", "antropic", "Did you mean 'anthropic'"),
        ("LLM_BASE_URL", "localhost:11434", "must look like"),
        ("LLM_BASE_URL", f"http://me:{KEY}@127.0.0.1/v1", "no password"),
        ("LLM_API_KEY", f"{KEY}\n2", "Copy it again"),
        ("LLM_TIMEOUT", "soon", "LLM_TIMEOUT must be a number"),
        ("LLM_TEMPERATURE", "nan", "LLM_TEMPERATURE must be a number"),
    ],
)
def test_a_bad_setting_is_named(variable, value, words, monkeypatch):
    for name, text in {"GENERATOR_MODE": "llm", "LLM_MODEL": "m", variable: value}.items():
        monkeypatch.setenv(name, text)
    with pytest.raises(wb.InputError, match=words) as caught:
        llm.resolve_model()
    assert KEY not in str(caught.value)


def test_doctor_shows_the_settings_and_tries_one_call(monkeypatch, capsys):
    assert cli.main(["doctor"]) == 0
    assert "nothing is sent anywhere" in capsys.readouterr().out
    with serve({"status": "ready"}, error(401)) as server:
        for name, value in (server.environment() | {"LLM_API_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        assert [cli.main(["doctor"]), cli.main(["doctor"])] == [0, 1]
    shown = capsys.readouterr()
    assert f"local at {server.url}\nKey: from LLM_API_KEY" in shown.out
    assert shown.out.count("The model answered") == 1
    assert "Check LLM_API_KEY" in shown.err
    assert KEY not in shown.out + shown.err
