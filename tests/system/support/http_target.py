"""An HTTP server that records what it is sent, and misbehaves on demand."""
import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler

from .local import HOST, PATIENCE, free_port, wait_until


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    connection: int  # counts from 1
    status: int = None  # once it has been given one

    json = property(lambda self: json.loads(self.body))
    key = property(lambda self: self.headers["X-Idempotency-Key"])


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def setup(self):
        self.protocol_version = self.server.protocol
        super().setup()

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length), self.client_address)
        whole = self.headers_are_whole and len(request.body) == length  # its sender may have been killed
        reply = self.server.decide(request) if whole else None
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response_only(status)
        for name, text in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    @property
    def headers_are_whole(self):
        return self.command not in ("POST", "PUT", "PATCH") or "Content-Length" in self.headers

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class HttpTarget:
    """Answers with .status, or with what .respond(request) returns: a status, (status, headers, body), or
    None to hang up. `tls` is a server's ssl.SSLContext. With protocol "HTTP/1.0" it closes after each answer.
    """

    def __init__(self, tls=None, protocol="HTTP/1.1"):
        self.port, self.tls, self.protocol = free_port(), tls, protocol
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.status, self.respond = 200, lambda request: self.status
        self.requests, self.connections = [], 0
        self._listener, self._open = None, set()
        self._flowing = threading.Event()

    @property
    def accepted(self):
        """The requests that it answered with 2xx."""
        return [request for request in self.requests if 200 <= (request.status or 0) < 300]

    def wait_for(self, count, timeout=PATIENCE):
        """Returns .accepted, once that has at least `count`."""
        wait_until(lambda: len(self.requests) >= count and len(self.accepted) >= count,
                   lambda: f"{count} requests; it took {len(self.accepted)} of {len(self.requests)}", timeout)
        return self.accepted

    def stall(self):
        """Goes on reading and recording requests, but answers none until resume()."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def start(self):
        self.resume()
        self._listener = socket.create_server((HOST, self.port), backlog=1024)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def stop(self):
        """Cuts every connection and refuses new ones, until start(). Stalled requests are never answered."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        stalled, self._flowing = self._flowing, threading.Event()
        stalled.set()

    close = stop

    def decide(self, request):
        flowing = self._flowing
        self.requests.append(request)
        flowing.wait()
        reply = self.respond(request) if flowing is self._flowing else None
        if isinstance(reply, int):
            reply = reply, {}, b""
        request.status = reply and reply[0]
        return reply

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                self._open.add(connection)
                threading.Thread(target=self._serve, args=(connection, self.connections), daemon=True).start()

    def _serve(self, connection, number):
        with connection, suppress(OSError), connection.dup() as stream:
            Handler(self.tls.wrap_socket(stream, server_side=True) if self.tls else stream, number, self)
        self._open.discard(connection)
