"""What the fakes of servers with a protocol of their own have in common."""
import socket
import threading
import traceback
from contextlib import suppress

from .local import HOST
from .server import Server


def read_exactly(stream, count):
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data


class Fake(Server):
    """Runs serve() in a thread for each connection. What it raises is a client's fault, kept in `faults`."""

    def __init__(self, pki):
        super().__init__(pki)
        self.listener, self.connections, self.faults = None, [], []

    def serve(self, connection):
        raise NotImplementedError

    def secured(self, connection):
        """With TLS if the client begins a handshake. The caller closes it."""
        if connection.recv(1, socket.MSG_PEEK) != b"\x16":
            return connection.dup()
        return self.pki.server_context("server").wrap_socket(connection.dup(), server_side=True)

    def _serve(self, connection):
        with connection:
            try:
                self.serve(connection)
            except (EOFError, OSError):
                pass
            except Exception:
                self.faults.append(traceback.format_exc())

    def _accept(self, listener):
        with listener, suppress(OSError):
            while True:
                self.connections.append(connection := listener.accept()[0])
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def start(self):
        if not self.listener:
            self.listener = socket.create_server((HOST, self.port))
            self.acceptor = threading.Thread(target=self._accept, args=[self.listener], daemon=True)
            self.acceptor.start()
        return self

    def stop(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.listener, self.connections = None, []

    def close(self):
        if self.listener:
            self.stop()
        super().close()
