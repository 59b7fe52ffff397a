"""MariaDB: its client's LOAD DATA."""
from support.mariadb import MariaDb


class Database:
    def __init__(self):
        self.server = MariaDb()

    def create(self):
        self.server.run("CREATE TABLE readings (device varchar(32), temp double, ts bigint, seq bigint)")

    def action(self):
        sql = "INSERT INTO readings (device, temp, ts, seq) VALUES (${device}, ${temp}, ${ts}, ${seq})"
        return "mysql", self.server.connector(), {"sql": sql}

    def bulk(self, rows):
        lines = ("\t".join(map(str, row.values())) + "\n" for row in rows)
        load = "LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE readings"
        return [*self.server.client(), "--local-infile", "-e", load], "".join(lines)

    def count(self):
        return int(self.server.run("SELECT count(*) FROM readings"))
