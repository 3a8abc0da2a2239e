"""Loads an example afresh, with a loopback stand-in for the service that it calls."""

import importlib
import json
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def load(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.syspath_prepend(EXAMPLES)
    loaded = []

    def load(name):
        loaded.append(importlib.import_module(name))
        return loaded[-1]

    yield load
    for example in loaded:
        example.agent.close()
        for name in [name for name in sys.modules if name.partition(".")[0] == example.__name__]:
            del sys.modules[name]


@pytest.fixture
def service():
    """`answers[path]` lists each `(status, JSON)` in turn, the last for good. None drops the connection."""
    service = SimpleNamespace(answers={}, requests=defaultdict(list))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            is_json = self.headers.get_content_type() == "application/json"
            fields = json.loads(body) if is_json else dict(parse_qsl(body or url.query))
            service.requests[url.path].append(SimpleNamespace(method=self.command, fields=fields, headers=self.headers))
            answers = service.answers[url.path]
            if answer := answers.pop(0) if len(answers) > 1 else answers[0]:
                self.send_response(answer[0])
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer[1]).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        service.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield service
        http.shutdown()
