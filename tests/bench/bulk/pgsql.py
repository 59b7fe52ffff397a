"""PostgreSQL: psql's COPY."""
from support.postgres import Postgres


class Database:
    def __init__(self):
        self.server = Postgres()

    def create(self):
        self.server.run("CREATE TABLE readings (device text, temp float8, ts bigint, seq bigint)")

    def action(self):
        sql = "INSERT INTO readings (device, temp, ts, seq) VALUES (${device}, ${temp}, ${ts}, ${seq})"
        return "pgsql", self.server.connector(), {"sql": sql}

    def bulk(self, rows):
        lines = ("\t".join(map(str, row.values())) + "\n" for row in rows)
        return [*self.server.client(), "-c", "COPY readings FROM STDIN"], "".join(lines)

    def count(self):
        return int(self.server.run("SELECT count(*) FROM readings"))
