"""A real MariaDB, read through its own client."""
import getpass
import json

from .local import HOST
from .server import Server, output


class MariaDb(Server):
    """Its user `weir` logs in with a password, and `device` with a certificate."""
    password = "p@ss/w;rd"

    def options(self):
        small = ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2",
                 "--max-allowed-packet=512K"]
        return ["--no-defaults", f"--datadir={self.dir}/data", f"--tmpdir={self.dir}",
                f"--user={getpass.getuser()}", "--character-set-server=utf8mb4", *(small if self.pki else ())]

    def prepare(self):
        (self.dir / "users.sql").write_text(
            "FLUSH PRIVILEGES;\nCREATE DATABASE plant;\n"
            f"GRANT ALL ON *.* TO weir IDENTIFIED BY '{self.password}';\n"
            "GRANT ALL ON *.* TO device REQUIRE X509;\n")
        output("mariadb-install-db", *self.options(), "--auth-root-authentication-method=normal",
               "--skip-test-db", "--skip-name-resolve", f"--extra-file={self.dir}/users.sql")

    def command_line(self):
        tls = [f"--ssl-{option}={self.dir / name}"
               for option, name in (("ca", "ca.pem"), ("cert", "server.pem"), ("key", "server.key"))]
        return ["/usr/sbin/mariadbd", *self.options(), f"--socket={self.dir}/socket", f"--port={self.port}",
                f"--bind-address={HOST}", "--skip-name-resolve", *(tls if self.pki else ())]

    def is_ready(self):
        return super().is_ready() and (self.dir / "socket").exists()

    def client(self):
        return ["mariadb", "--no-defaults", f"--socket={self.dir}/socket", "--user=root", "--batch", "--raw",
                "--skip-column-names", "--default-character-set=utf8mb4", "plant"]

    def run(self, sql):
        return output(*self.client(), input=sql.encode()).decode()

    def select(self, columns, rest):
        pairs = ", ".join(f"'{column}', `{column}`" for column in columns)
        return list(map(json.loads, self.run(f"SELECT JSON_OBJECT({pairs}) {rest}").splitlines()))

    def connector(self):
        return {"server": self.address, "database": "plant", "username": "weir", "password": self.password}
