"""A stand-in for W&B on 127.0.0.1, which keeps everything that it is sent."""

import gzip
import json
import os
import re
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

PROJECT = {"id": "p", "name": "dyadscope", "entity": {"id": "e", "name": "lab"}}


class StandIn(ThreadingHTTPServer):
    """Hands each agent the `trials` one after another, as dicts of values."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.traffic, self.trials, self.sweep = [], [], ""
        self.exit_codes, self.configs, self.files = {}, {}, {}
        self.histories = defaultdict(list)
        self.started = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def environment(self, home):
        """For a client, with every address that it knows set to this server."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
        return inherited | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "WANDB_BASE_URL": self.url,
            "WANDB__STATS_COREWEAVE_METADATA_BASE_URL": self.url,
            "WANDB_DOCKER": "",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",
            **{f"WANDB_{kind}_DIR": str(home / kind.lower()) for kind in ("CONFIG", "CACHE", "DATA")},
            "NETRC": str(home / "netrc"),
            "NO_PROXY": "127.0.0.1",
        }

    def logged(self, run):
        """The last value of everything in a run's history."""
        return {key: value for row in self.histories[run] for key, value in row.items()}

    def answer(self, operation, given):
        if operation == "UpsertSweep":
            self.sweep = given["config"]
            return {
                "upsertSweep": {"sweep": {"name": "s1", "project": PROJECT}, "configValidationWarnings": []}
            }
        if operation == "SweepWithRuns":
            return {"project": {"sweep": {"name": "s1", "config": self.sweep, "runs": {"edges": []}}}}
        if operation == "RunResumeStatus":
            return {"model": PROJECT | {"bucket": None}}
        if operation == "CreateAgent":
            return {"createAgent": {"agent": {"id": "a"}}}
        if operation == "Heartbeat":
            commands = [] if json.loads(given["runState"]) else [self._next_command()]
            return {"agentHeartbeat": {"agent": {"id": "a"}, "commands": json.dumps(commands)}}
        if operation == "UpsertBucket":
            name = given.get("name") or given["id"]
            self.configs[name] = json.loads(given.get("config") or "{}") or self.configs.get(name, {})
            bucket = {
                "id": name,
                "name": name,
                "displayName": name,
                "project": PROJECT,
                "historyLineCount": 0,
            }
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if operation == "CreateRunFiles":
            files = [
                {"name": name, "uploadUrl": f"{self.url}/put/{given['run']}/{name}"}
                for name in given["files"]
            ]
            return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
        viewer = {"id": "v", "entity": "lab", "username": "lab", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def _next_command(self):
        if not self.trials:
            return {"type": "exit"}
        self.started += 1
        values = {name: {"value": value} for name, value in self.trials.pop(0).items()}
        program = yaml.safe_load(self.sweep)["program"]
        return {"type": "run", "run_id": f"trial{self.started}", "program": program, "args": values}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        assert "Transfer-Encoding" not in self.headers, "a body would go unread"
        server, answer = self.server, {}
        server.traffic.append(f"{self.requestline}\n{self.headers}".encode() + body)
        if self.path == "/graphql":
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
            answer = {"data": server.answer(operation, request.get("variables"))}
        elif self.path.endswith("/file_stream"):
            run, stream = self.path.split("/")[-2], json.loads(body)
            lines = stream.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            server.histories[run] += map(json.loads, lines)
            if stream.get("complete"):
                server.exit_codes[run] = stream["exitcode"]
        elif self.path.startswith("/put/"):
            server.files[self.path.removeprefix("/put/")] = body
        text = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
