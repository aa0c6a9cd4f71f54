"""A stand-in, on loopback, for the part of GitHub's API that the workflows use."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

BOT = {"login": "github-actions[bot]"}


class FakeGitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pulls, self.comments, self.can_write = [], [], True
        self.faults = []  # each a method, a status and headers; a write takes effect before a 502
        self.deployments, self.page_statuses, self.statuses = [], [], []
        self.variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_REPOSITORY": "owner/zoo",
            "GITHUB_TOKEN": "token",
            "no_proxy": "127.0.0.1",
        }

    def open_pull(self, commit, label="fork:tuning", labels=()):
        head, labels = {"sha": commit, "label": label}, [{"name": name} for name in labels]
        self.pulls.append({"number": len(self.pulls) + 1, "head": head, "labels": labels})
        return len(self.pulls)

    def add_comment(self, number, body, user=BOT):
        self.comments.append({"id": len(self.comments) + 1, "issue": number, "body": body, "user": user})

    def finished_run(self, commit, **fields):
        """The event that follows a fork's run."""
        run = {"event": "pull_request", "head_sha": commit, "head_branch": "tuning", "pull_requests": []}
        run |= {"repository": {"id": 1}, "head_repository": {"id": 2, "owner": {"login": "fork"}}}
        return {"workflow_run": run | {"html_url": "https://example.invalid/runs/7"} | fields}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/identity":
            return self.answer(200, {"value": f"for {self.headers['Authorization']}"})
        if "/pages/deployments/" in url.path:
            return self.answer(200, {"status": self.server.page_statuses.pop(0)})
        if url.path == "/repos/owner/zoo/pulls":
            items = [each for each in self.server.pulls if query.get("head") in (None, each["head"]["label"])]
        else:
            number = int(re.fullmatch(r"/repos/owner/zoo/issues/(\d+)/comments", url.path)[1])
            items = [each for each in self.server.comments if each["issue"] == number]
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        return self.answer(200, items[(page - 1) * size : page * size], has_next=page * size < len(items))

    def do_POST(self):
        if commit := re.fullmatch(r"/repos/owner/zoo/statuses/(\w{40})", self.path):
            status = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.statuses.append(status | {"commit": commit[1]})
            return self.answer(422 if len(status["description"]) > 140 else 201, {})
        if self.path == "/repos/owner/zoo/pages/deployments":
            self.server.deployments.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            return self.answer(200, {"id": "7", "page_url": "https://example.invalid/zoo"})
        number = int(re.fullmatch(r"/repos/owner/zoo/issues/(\d+)/comments", self.path)[1])
        return self.write(lambda body: self.server.add_comment(number, body))

    def do_PATCH(self):
        number = int(re.fullmatch(r"/repos/owner/zoo/issues/comments/(\d+)", self.path)[1])
        self.write(lambda body: self.server.comments[number - 1].update(body=body))

    def write(self, store):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if not self.server.can_write or self.headers["Authorization"] != "Bearer token":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if len(body) > 65536:
            return self.answer(422, {"message": "Body is too long"})
        if self.fault()[0] in (None, 502):
            store(body)
        return self.answer(200, {})

    def fault(self):
        return next((each[1:] for each in self.server.faults[:1] if each[0] == self.command), (None, {}))

    def answer(self, status, content, has_next=False):
        fault, headers = self.fault()
        del self.server.faults[: bool(fault)]
        self.send_response(fault or status)
        for header in headers.items():
            self.send_header(*header)
        if has_next:
            self.send_header("Link", f'<{self.server.variables["GITHUB_API_URL"]}/next>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the calls would have waited."""
    seconds = []
    clock = SimpleNamespace(sleep=seconds.append, time=lambda: 1000)
    for module in ("api", "pages"):
        monkeypatch.setattr(f"kernelwatch.github.{module}.time", clock)
    return seconds


@pytest.fixture
def github():
    with FakeGitHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
