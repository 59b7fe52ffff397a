"""A real redis-server on loopback. What it holds survives stop() and start()."""
import socket
import subprocess
import tempfile
from contextlib import suppress

from .local import HOST, PATIENCE, as_bytes, free_port, wait_until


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


class Redis:
    def __init__(self, *arguments, password=None):
        self.port, self.password, self.process = free_port(), password, None
        self.address = f"{HOST}:{self.port}"
        self._dir = tempfile.TemporaryDirectory(prefix="redis-")
        self._arguments = [*arguments, *(["--requirepass", password] if password else [])]

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", "--bind", HOST, "--port", str(self.port), "--dir", self._dir.name, "--save", "",
             "--appendonly", "yes", "--loglevel", "warning", *self._arguments])
        wait_until(self._answers, "redis-server to answer")
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self._dir.cleanup()

    def command(self, *words, database=0):
        """redis.command("LRANGE", "rows", 0, -1). Bulk strings come back as bytes."""
        commands = [*([("AUTH", self.password)] if self.password else []), ("SELECT", database), words]
        with socket.create_connection((HOST, self.port), PATIENCE) as server, server.makefile("rb") as stream:
            server.sendall(b"".join(map(encode, commands)))
            return [read_reply(stream) for _ in commands][-1]

    def _answers(self):
        assert self.process.poll() is None, "redis-server did not start"
        with suppress(OSError, RedisError):
            return self.command("PING")
