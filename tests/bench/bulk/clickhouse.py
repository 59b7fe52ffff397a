"""ClickHouse: a MergeTree table. Its own client is given the rows as JSON, and sends them as columns."""
import json

from support.clickhouse import PASSWORD, USER, ClickHouse

INSERT = "INSERT INTO rows FORMAT JSONEachRow"


class Database:
    def __init__(self):
        self.server = ClickHouse()

    def create(self):
        self.server.run("CREATE TABLE rows (device String, temp Float64, ts Int64, seq Int64) "
                        "ENGINE = MergeTree ORDER BY (device, ts)")

    def action(self):
        return ("clickhouse", {"url": self.server.address, "username": USER, "password": PASSWORD},
                {"sql": INSERT})

    def bulk(self, rows):
        lines = (json.dumps(row, separators=(",", ":")) for row in rows)
        return self.server.client(INSERT), "\n".join(lines)

    def count(self):
        return int(self.server.run("SELECT count() FROM rows"))
