"""A real redis-server on loopback. What it holds survives stop() and start()."""
import socket
from contextlib import suppress

from .local import HOST, PATIENCE, as_bytes
from .server import Server


class RedisError(Exception):
    pass


def encode(words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in map(as_bytes, words))


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("redis-server closed the connection")
    kind, text = line[:1], line[1:-2]
    if kind == b"-":
        raise RedisError(text.decode())
    if kind == b"+":
        return text.decode()
    number = int(text)
    if kind == b":":
        return number
    if number < 0:
        return None
    return stream.read(number + 2)[:-2] if kind == b"$" else [read_reply(stream) for _ in range(number)]


class Redis(Server):
    def __init__(self, *arguments, password=None):
        super().__init__()
        self.password = password
        self._arguments = [*arguments, *(["--requirepass", password] if password else [])]

    def command_line(self):
        return ["redis-server", "--bind", HOST, "--port", self.port, "--dir", self.dir, "--save", "",
                "--appendonly", "yes", "--loglevel", "warning", *self._arguments]

    def command(self, *words, database=0):
        """redis.command("LRANGE", "rows", 0, -1). Bulk strings come back as bytes."""
        commands = [*([("AUTH", self.password)] if self.password else []),
                    *([("SELECT", database)] if database else []), words]
        with socket.create_connection((HOST, self.port), PATIENCE) as server, server.makefile("rb") as stream:
            server.sendall(b"".join(map(encode, commands)))
            return [read_reply(stream) for _ in commands][-1]

    def is_ready(self):
        with suppress(OSError, RedisError):
            return self.command("PING")
