"""A real PostgreSQL, read through psql."""
import json
import signal
from pathlib import Path

from .local import HOST
from .server import Server, output


class Postgres(Server):
    """Its user `weir` logs in with a password, and `device` with a certificate."""
    user, stop_signal = "postgres", signal.SIGINT
    password = "p@ss/w;rd"

    @property
    def bin(self):
        return max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent

    def prepare(self):
        output(self.bin / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=postgres",
               "--auth=trust", "data", **self.as_user())
        (self.dir / "data/pg_hba.conf").write_text(
            "local all all trust\nhostssl all device all cert\nhost all all all scram-sha-256\n")
        output(self.bin / "postgres", "--single", "-F", "-D", "data", "postgres", **self.as_user(), input=(
            f"CREATE USER weir SUPERUSER PASSWORD '{self.password}'\n"
            "CREATE USER device SUPERUSER\n").encode())
        if self.pki:
            (self.dir / "server.key").chmod(0o600)

    def command_line(self):
        tls = {"ssl": "on", "ssl_cert_file": self.dir / "server.pem", "ssl_key_file": self.dir / "server.key",
               "ssl_ca_file": self.dir / "ca.pem", "fsync": "off"} if self.pki else {}
        return [self.bin / "postgres", "-D", "data", "-h", HOST, "-p", self.port, "-k", self.dir,
                *(f"--{name}={text}" for name, text in tls.items())]

    def is_ready(self):
        pid_file = self.dir / "data/postmaster.pid"
        return pid_file.exists() and "ready" in pid_file.read_text().split()

    def client(self):
        return [self.bin / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", self.dir, "-p", self.port,
                "-U", "postgres"]

    def run(self, sql):
        return output(*self.client(), input=sql.encode(), env={"PGCLIENTENCODING": "UTF8"}).decode()

    def select(self, query):
        return json.loads(self.run(f"SELECT coalesce(json_agg(found), '[]') FROM ({query}) found"))

    def connector(self):
        return {"server": self.address, "database": "postgres", "username": "weir", "password": self.password}
