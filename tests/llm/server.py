"""A Chat Completions server on loopback, whose answers and faults a test chooses.

with serve({"hypotheses": []}, Raw(500)) as server:
    wb.explore(frame, model=server.model())
    server.requests[0].prompt
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from workbench import llm


@dataclass
class Raw:
    """An HTTP response as it is. `drip` sends it a byte at a time, so many seconds apart."""

    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    hang: bool = False
    drip: float = 0


@dataclass
class Received:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return "\n\n".join(message["content"] for message in self.body["messages"])


def completion(content, finish="stop", refusal=None, prompt_tokens=100):
    text = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 20}
    return Raw(body={"object": "chat.completion", "choices": [choice], "usage": usage})


def error(status, message="It went wrong.", code=None, **headers):
    return Raw(status, {"error": {"message": message, "code": code}}, headers)


class Server(ThreadingHTTPServer):
    """Gives its answers in order, repeating the last.

    An answer is the model's text, a JSON value, a `Raw`, or a function of the `Received`.
    """

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers = answers
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def model(self, **settings):
        usual = {"provider": "local", "base_url": self.url, "retries": 0, "timeout": 60}
        return llm.Model("test-model", **usual | settings)

    def environment(self):
        """The variables that choose this server, for monkeypatch or a subprocess."""
        return {
            "GENERATOR_MODE": "llm",
            "LLM_PROVIDER": "local",
            "LLM_MODEL": "test-model",
            "LLM_BASE_URL": self.url,
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        server.requests.append(received)
        answer = server.answers[min(len(server.requests), len(server.answers)) - 1]
        answer = answer(received) if callable(answer) else answer
        raw = answer if isinstance(answer, Raw) else completion(answer)
        if raw.hang:
            server.closing.wait()
            return
        is_text = isinstance(raw.body, str)
        data = (raw.body if is_text else json.dumps(raw.body)).encode()
        with suppress(OSError):
            self.send_response(raw.status)
            self.send_header("Content-Type", "text/html" if is_text else "application/json")
            self.send_header("Content-Length", str(len(data)))
            for name, value in raw.headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            while raw.drip and data and not server.closing.wait(raw.drip):
                self.wfile.write(data[:1])
                data = data[1:]
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve(*answers):
    with Server(answers) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
