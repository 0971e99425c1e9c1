"""A small server of 2025-11-25 with a switch for each public report in `reported.rs`: server.py FAULT [PORT]"""

import json
import os
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULT = sys.argv[1]
PORT = int(sys.argv[2]) if len(sys.argv) > 2 else None
READ = {"readOnlyHint": True, "openWorldHint": False}
TOOLS = [
    {"name": "wait", "annotations": READ, "inputSchema": {"type": "object", "properties": {"delayMs": {"type": "integer"}}}},
    {"name": "balance", "annotations": READ, "inputSchema": {"type": "object"}},
]
sessions = {}
handshakes = []


class Session:
    def __init__(self):
        self.running = {}
        self.has_stream = False
        self.is_mute = False
        self.worker = subprocess.Popen(["sleep", "120"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def end(self):
        if FAULT not in ("worker-per-session", "child-left"):
            self.worker.kill()
            self.worker.wait()

    def call(self, key, params):
        arguments = params.get("arguments") or {}
        if params.get("name") == "balance":
            kind = "error" if FAULT == "error-block" else "text"
            return {"content": [{"type": kind, "text": "The bank is closed"}], "isError": True}
        if params.get("name") != "wait" or type(arguments.get("delayMs", 0)) is not int:
            raise ValueError
        cancelled = self.running[key] = threading.Event()
        if not cancelled.wait(arguments.get("delayMs", 0) / 1000):
            return {"content": [{"type": "text", "text": "Done"}]}

    def cancel(self, request_id):
        if FAULT == "cancel-crash":
            os._exit(1)
        if request_id or FAULT != "cancel-zero":
            self.running.get(json.dumps(request_id), threading.Event()).set()

    def answer(self, message):
        """The response, or None where there is none to send."""
        method, params = message.get("method"), message.get("params", {})
        if "id" not in message or method is None:
            if method == "notifications/cancelled" and isinstance(params, dict):
                self.cancel(params.get("requestId"))
            return None
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        try:
            if method == "initialize" and params["protocolVersion"]:
                result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "reported", "version": "1"}}
            elif method == "tools/call":
                result = self.call(json.dumps(message["id"]), params)
            elif method == "tools/list" and "cursor" in params:
                raise ValueError
            elif method in ("ping", "tools/list"):
                result = {} if method == "ping" else {"tools": TOOLS}
            else:
                return {**envelope, "error": {"code": -32601, "message": "Unknown method"}}
        except (AttributeError, KeyError, TypeError, ValueError):
            return {**envelope, "error": {"code": -32602, "message": "Bad params"}}
        return None if result is None else {**envelope, "result": result}


def decode(data):
    """A message, or the code of its refusal."""
    try:
        message = json.loads(data)
    except (ValueError, RecursionError):
        return -32700
    is_sound = isinstance(message, dict) and type(message.get("id", 0)) in (int, str) and isinstance(message.get("method", ""), str)
    return message if is_sound else -32600


def refusal(code):
    return {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "No message"}}


class Endpoint(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def finish_with(self, status, body=None, session_id=None):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(data))
        if session_id:
            self.send_header("mcp-session-id", session_id)
        self.end_headers()
        self.wfile.write(data)

    def is_admitted(self):
        own = f"127.0.0.1:{PORT}"
        origin = self.headers.get("origin", f"http://{own}")
        is_local = origin == f"http://{own}" or FAULT == "null-origin" and origin == "null"
        if not is_local or self.headers.get("host") != own:
            return self.finish_with(403)
        if self.headers.get("mcp-protocol-version", "2025-11-25") != "2025-11-25":
            return self.finish_with(400)
        return True

    def own_session(self):
        key = self.headers.get("mcp-session-id")
        if key in sessions:
            return sessions[key]
        statuses = {"unknown-400": 400, "unknown-401": 401, "unknown-503": 503}
        return self.finish_with(statuses.get(FAULT, 404) if key else 400)

    def open_session(self, message):
        if FAULT == "second-500" and handshakes or FAULT == "one-at-a-time" and sessions:
            return self.finish_with(500)
        if FAULT == "second-crash" and sessions:
            os._exit(1)
        for earlier in list(sessions.values()):
            earlier.is_mute = FAULT == "second-mutes-first"
        session = Session()
        response = session.answer(message)
        if "error" in response:
            session.end()
            return self.finish_with(200, response)
        key = str(uuid.uuid4())
        handshakes.append(key)
        sessions[key] = session
        return self.finish_with(200, response, key)

    def read_body(self):
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
        return b"".join(chunks)

    def do_POST(self):
        message = decode(self.read_body())
        if not self.is_admitted():
            return
        if isinstance(message, int):
            self.finish_with(400, refusal(message))
        elif message.get("method") == "initialize" and "id" in message:
            self.open_session(message)
        elif session := self.own_session():
            if session.is_mute:
                return self.rfile.read(1)
            if FAULT == "transport-reused":
                return self.finish_with(500)
            response = session.answer(message)
            if response is None and message.get("method") == "tools/call" and "id" in message:
                return self.rfile.read(1)
            self.finish_with(200 if response else 202, response)

    def do_GET(self):
        session = self.is_admitted() and self.own_session()
        if session and session.has_stream:
            if FAULT == "second-get":
                sessions.pop(self.headers["mcp-session-id"]).end()
            self.finish_with(400 if FAULT == "stream-kept" else 409)
        elif session:
            session.has_stream = True
            try:
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.send_header("connection", "close")
                self.end_headers()
                self.rfile.read(1)
            finally:
                session.has_stream = FAULT == "stream-kept"

    def do_DELETE(self):
        if self.is_admitted() and self.own_session():
            sessions.pop(self.headers["mcp-session-id"]).end()
            self.finish_with(200)


def serve_stdio():
    session, turn = Session(), threading.Lock()

    def respond(message):
        if response := refusal(message) if isinstance(message, int) else session.answer(message):
            with turn:
                print(json.dumps(response), flush=True)

    for line in sys.stdin.buffer:
        threading.Thread(target=respond, args=[decode(line)], daemon=True).start()
    session.end()
    if FAULT == "timer-keeps-alive":
        threading.Event().wait(120)


if PORT:
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer.handle_error = lambda *_: None
    ThreadingHTTPServer(("127.0.0.1", PORT), Endpoint).serve_forever()
else:
    serve_stdio()
