"""Redis: each row is pushed on a list, as JSON."""
import json

from support import HOST
from support.redis_server import Redis, encode


class Database:
    def __init__(self):
        self.server = Redis()

    def create(self):
        """A list needs no making."""

    def action(self):
        return ("redis", {"parameters": {"server": self.server.address}},
                {"command_template": ["RPUSH", "rows", "${.}"]})

    def bulk(self, rows):
        """The client's command, and its input."""
        commands = (encode(["RPUSH", "rows", json.dumps(row, separators=(",", ":"))]) for row in rows)
        return ["redis-cli", "-h", HOST, "-p", self.server.port, "--pipe"], b"".join(commands).decode()

    def count(self):
        return self.server.command("LLEN", "rows")
