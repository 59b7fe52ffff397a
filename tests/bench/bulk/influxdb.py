"""InfluxDB: a series for each device. Its own client imports line protocol, 5,000 points at a time."""
from support.influxdb import InfluxDb


class Database:
    def __init__(self):
        self.server = InfluxDb()

    def create(self):
        self.server.query("CREATE DATABASE bench")

    def action(self):
        return ("influxdb", {"server": self.server.address,
                             "parameters": {"influxdb_type": "influxdb_api_v1", "database": "bench"}},
                {"write_syntax": "rows,device=${device} temp=${temp},seq=${seq}i ${ts}"})

    def bulk(self, rows):
        lines = ("rows,device={device} temp={temp},seq={seq}i {ts}\n".format(**row) for row in rows)
        return ([*self.server.client(), "-import", "-path", "/dev/stdin", "-precision", "ms"],
                "# DML\n# CONTEXT-DATABASE: bench\n" + "".join(lines))

    def count(self):
        return self.server.query("SELECT count(seq) FROM rows", "bench")[0]["count"]
