"""InfluxDB 1, which also listens as OpenTSDB, and VictoriaMetrics, which has InfluxDB 2's API too."""
import json
from urllib.parse import urlencode
from urllib.request import urlopen

from .local import HOST, PATIENCE, accepts, free_port
from .server import Server, output

USER, PASSWORD = "weir", "in flux:1"


class InfluxDb(Server):
    """With `pki` it wants TLS and a login."""

    def prepare(self):
        self.opentsdb_port = free_port()
        tls = "true" if self.pki else "false"
        if self.pki:
            (self.dir / "both.pem").write_text("".join((self.dir / f"server.{part}").read_text()
                                                       for part in ("pem", "key")))
        (self.dir / "influxdb.conf").write_text(f"""
            reporting-enabled = false
            bind-address = "{HOST}:{free_port()}"
            [meta]
            dir = "meta"
            [data]
            dir = "{self.dir}/data"
            wal-dir = "{self.dir}/wal"
            query-log-enabled = false
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{self.address}"
            log-enabled = false
            auth-enabled = {tls}
            https-enabled = {tls}
            https-certificate = "both.pem"
            [[opentsdb]]
            enabled = true
            bind-address = "{HOST}:{self.opentsdb_port}"
            tls-enabled = {tls}
            certificate = "both.pem"
            """)
        self.has_user = False

    def command_line(self):
        return ["influxd", "-config", "influxdb.conf"]

    def is_ready(self):
        return accepts(self.port) and accepts(self.opentsdb_port)

    def start(self):
        super().start()
        if self.pki and not self.has_user:
            self.has_user = True
            self.query(f"CREATE USER {USER} WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")
        return self

    def client(self):
        login = ["-ssl", "-unsafeSsl", "-username", USER, "-password", PASSWORD] if self.pki else []
        return ["influx", "-host", HOST, "-port", self.port, *login]

    def query(self, text, database=""):
        """The points, each with its "measurement", and its "time" in nanoseconds."""
        answer = output(*self.client(), "-format", "json", "-precision", "ns", "-database", database,
                        "-execute", text)
        return [{"measurement": series["name"], **dict(zip(series["columns"], values))}
                for result in json.loads(answer or "{}").get("results", [])
                for series in result.get("series", []) for values in series.get("values", [])]


class VictoriaMetrics(Server):
    def prepare(self):
        self.opentsdb_port = free_port()

    def command_line(self):
        return ["victoria-metrics", "-storageDataPath=data", f"-httpListenAddr={self.address}",
                f"-opentsdbHTTPListenAddr={HOST}:{self.opentsdb_port}"]

    def is_ready(self):
        return accepts(self.port) and accepts(self.opentsdb_port)

    def series(self, pattern):
        """Those whose names match: dicts of "metric", which holds the labels, "values" and "timestamps"."""
        urlopen(f"http://{self.address}/internal/force_flush", timeout=PATIENCE).close()
        match = urlencode({"match[]": f'{{__name__=~"{pattern}"}}'})
        with urlopen(f"http://{self.address}/api/v1/export?{match}", timeout=PATIENCE) as answer:
            return [json.loads(line) for line in answer]
