"""A whole run through a real server and model: `make test-local-model`.

It installs Ollama from conda-forge with micromamba, unless `ollama` is on the path, and downloads
SmolLM2-135M-Instruct. A model this small proves the plumbing and nothing about reasoning.
"""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

import workbench as wb
from workbench import cli, envs, llm
from workbench.core.errors import import_extra
from workbench.core.records import Schema

pytestmark = pytest.mark.skipif(
    os.environ.get("WORKBENCH_LOCAL_MODEL") != "1", reason="run by `make test-local-model`"
)

NAME = "smollm2-135m"
CONTEXT = 4096
MODELFILE = '''FROM {folder}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''


def find_ollama(folder):
    if found := shutil.which("ollama"):
        return found
    if not shutil.which("micromamba"):
        pytest.fail("This test needs `ollama` or `micromamba` on the path.")
    install = ["micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*install, "ollama=*=cpu*"], check=True)
    return str(folder / "bin" / "ollama")


def download_weights(folder):
    hub = import_extra("huggingface_hub", "embeddings")
    files = ["config.json", "model.safetensors", "*token*.json", "generation_config.json"]
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return Path(hub.snapshot_download(repository, allow_patterns=files, local_dir=folder))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    ollama, weights = find_ollama(home / "env"), download_weights(home / "weights")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = os.environ | {
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
    }
    (home / "Modelfile").write_text(MODELFILE.format(folder=weights))
    quietly = {"env": variables, "capture_output": True}
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=variables, stdout=log, stderr=log)
    try:
        for _ in range(120):
            if subprocess.run([ollama, "list"], **quietly).returncode == 0:
                break
            time.sleep(0.5)
        subprocess.run([ollama, "create", NAME, "-f", home / "Modelfile"], check=True, **quietly)
        yield f"http://{host}/v1"
    finally:
        server.terminate()
        server.wait()


def local(url, **settings):
    return llm.Model(NAME, provider="local", base_url=url, temperature=0, timeout=900, **settings)


def test_doctor_reaches_the_server(url, monkeypatch, capsys):
    for name, value in {"LLM_PROVIDER": "local", "LLM_MODEL": NAME, "LLM_BASE_URL": url}.items():
        monkeypatch.setenv(name, value)
    assert cli.main(["doctor"]) == 0
    assert "The model answered" in capsys.readouterr().out


def test_a_whole_run_is_recorded_and_replays(url, tmp_path):
    def play(model):
        run = wb.investigate(envs.CausalWorld(nodes=3, seed=0))
        try:
            run.complete(run.scientist("llm", model=model, help="raw", turns=2))
        except llm.ModelError as error:
            return run, error.code
        return run, "submitted"

    run, ending = play(local(url, max_tokens=800))
    print(f"\n{ending}; {llm.usage(run.run)}\n{llm.transcript(run.run).to_string()}")
    # So small a model may well lose its way. The server and the client may not.
    assert ending in ("submitted", "turn_limit", "truncated", "invalid_reply")
    calls = run.run.read(llm.ModelCall)
    assert all(call.reply.text and call.reply.prompt_tokens > 500 for call in calls)
    assert "ok" in {call.outcome for call in calls}

    recording = llm.save_recording(run.run, tmp_path / "run.jsonl")
    again, ending_again = play(llm.Model.replay(recording))
    assert (again.fingerprint, ending_again) == (run.fingerprint, ending)
    assert again.run.read(llm.Turn) == run.run.read(llm.Turn)


def test_a_prompt_that_the_server_cuts_is_a_fault(url):
    class Answer(Schema):
        yes: bool

    contract = llm.Contract("long", 1, "{{ text }}", Answer)
    with pytest.raises(llm.ModelError) as caught:
        local(url, max_tokens=8).ask(contract, {"text": "1 2 3 4 " * CONTEXT})
    assert caught.value.code == "prompt_cut"
