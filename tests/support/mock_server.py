"""A JSON server on loopback that logs its requests and misbehaves on demand."""

import contextlib
import json
import re
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    code: int
    body: object = None
    headers: dict = field(default_factory=dict)
    interim: bytes = b""  # a whole 1xx answer that goes before it


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: object
    reply: Reply | None = None  # the server's own, not a fault's


DROP = "close the connection without an answer"
STALL = "never answer"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        mock, url = self.server.mock, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = url.path.removeprefix(mock.prefix)
        reply = mock.take(
            Request(self.command, path, dict(parse_qsl(url.query)), self.headers, json.loads(raw or "null"))
        )
        if reply is STALL:
            mock.closing.wait()
        if reply in (DROP, STALL):
            self.close_connection = True
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        data = b"" if reply.body is None else data
        self.wfile.write(reply.interim)
        self.send_response(reply.code)
        for name, value in {"Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class MockServer:
    prefix = ""

    def __init__(self, certificate=None):
        self.requests, self.faults = [], []
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.mock = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.origin = f"http{'s' if certificate else ''}://127.0.0.1:{self.server.server_port}"
        self.api_url = self.origin + self.prefix

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def fail(self, method, path, reply, times=1, acts=False):
        """Gives `reply`, or what it returns for the request, to the next requests whose path holds the regular
        expression. If the server `acts`, it does what was asked first. A reply of None lets the request through."""
        self.faults += [(method, path, reply, acts)] * times

    def sent(self, method, path=""):
        return [request for request in self.requests if request.method == method and re.search(path, request.path)]

    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def take(self, request):
        with self.lock:
            self.requests.append(request)
            for index, (method, path, reply, acts) in enumerate(self.faults):
                if method == request.method and re.search(path, request.path):
                    del self.faults[index]
                    if acts:
                        self.serve(request)
                    if reply := reply(request) if callable(reply) else reply:
                        return reply
                    break
            request.reply = self.serve(request)
            return request.reply

    def serve(self, request):
        return Reply(404, {"message": "Not Found"})
