"""A Weir with all four MQTT listeners, and raw clients for each."""
import shutil
import struct

from .local import HOST, free_port
from .mqtt import Client, dial

LISTENERS = "tcp", "tls", "ws", "wss"
CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
MASK = b"\x37\xfa\x21\x3d"
UPGRADE_HEADERS = {"Host": HOST, "Upgrade": "websocket", "Connection": "Upgrade",
                   "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version": "13",
                   "Sec-WebSocket-Protocol": "mqtt"}


def frame(opcode, payload=b"", final=True):
    size = len(payload)
    length = (bytes([0x80 | size]) if size < 126 else
              struct.pack("!BH", 0xfe, size) if size < 1 << 16 else struct.pack("!BQ", 0xff, size))
    masked = int.from_bytes(payload) ^ int.from_bytes((MASK * (size // 4 + 1))[:size])
    return bytes([final << 7 | opcode]) + length + MASK + masked.to_bytes(size)


def upgrade_request(path="/mqtt", headers=None):
    """A header given as None is left out."""
    lines = [f"{name}: {text}\r\n" for name, text in (UPGRADE_HEADERS | (headers or {})).items() if text]
    return f"GET {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode()


def read_to_end(connection):
    received = b""
    try:
        while data := connection.recv(1 << 16):
            received += data
    except ConnectionResetError:
        pass
    return received


class WebSocket:
    """Stands in for the socket that it is given, which stays at .wire."""

    def __init__(self, wire, request=upgrade_request()):
        self.wire, self.answer = wire, ""
        wire.sendall(request)
        while not self.answer.endswith("\r\n\r\n"):
            self.answer += self._read(1).decode()

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.wire.recv(size - len(data))):
                raise ConnectionError("the server closed the connection")
            data += more
        return data

    def read_frame(self):
        first, size = self._read(2)
        assert first & 0xf0 == 0x80 and size < 0x80
        if size >= 126:
            size = int.from_bytes(self._read(2 if size == 126 else 8))
        return first & 15, self._read(size)

    def recv(self, _size):
        opcode, payload = self.read_frame()
        assert opcode in (BINARY, CLOSE)
        return payload if opcode == BINARY else b""

    def sendall(self, data):
        self.wire.sendall(frame(BINARY, data))

    def close(self):
        self.wire.close()


class Listeners:
    """Configures `weir`, which is not started yet. `each` gives settings for all four."""

    def __init__(self, weir, pki, cleanup, **each):
        self.weir, self.pki, self.cleanup = weir, pki, cleanup
        self.ports = {name: weir.mqtt_port if name == "tcp" else free_port() for name in LISTENERS}
        self.files = {"cert_file": weir.dir / "server.pem", "key_file": weir.dir / "server.key"}
        self.install("server")
        weir.configure({f"listeners.{name}": {"enabled": True, "bind": f"{HOST}:{port}", **each}
                        for name, port in self.ports.items()})
        weir.configure({"listeners": {"tls": self.files, "wss": self.files}})

    def start(self):
        self.weir.start()
        return self

    def install(self, certificate, key=None):
        shutil.copy(self.pki / f"{certificate}.pem", self.files["cert_file"])
        shutil.copy(self.pki / f"{key or certificate}.key", self.files["key_file"])

    def dial(self, name):
        """A TCP connection on which nothing has been sent."""
        return self.cleanup.enter_context(dial(self.ports[name]))

    def open(self, name, wire=None, context=None, session=None):
        """A connection that is ready for MQTT."""
        wire = wire or self.dial(name)
        if name in ("tls", "wss"):
            wire = (context or self.pki.client_context()).wrap_socket(wire, server_hostname=HOST,
                                                                      session=session)
            self.cleanup.callback(wire.close)
        return WebSocket(wire) if name.startswith("ws") else wire

    def mqtt(self, name, will=None, **options):
        client = Client(over=self.open(name, **options))
        assert client.connect(will=will).reason == 0
        return client
