"""A fake SQL Server, since the real one is not free. It speaks TDS and runs statements on SQLite."""
import re
import sqlite3
import ssl
from contextlib import closing

from . import tds
from .fake import Fake
from .local import HOST, PATIENCE
from .server import output

ERRORS = [("no such table", 208, "Invalid object name"),
          ("no column named|no such column", 207, "Invalid column name"),
          ("cannot store", 245, "Conversion failed"), ("UNIQUE", 2627, "Violation of PRIMARY KEY constraint"),
          ("NOT NULL", 515, "Cannot insert the value NULL"), ("", 102, "Incorrect syntax")]


def requote(bracketed):
    return '"' + bracketed[1].replace("]]", "]").replace('"', '""') + '"'


class Refusal(Exception):
    """An error's number and message."""


class Session:
    def __init__(self, server, connection):
        self.server, self.wire, self.settings, self.count = server, tds.Wire(connection), set(), 0
        self.db = server.open()

    def log_in(self):
        kind, message = self.wire.receive()
        assert kind == tds.PRELOGIN
        is_secure = tds.read_encryption(message) != tds.ENCRYPT_NOT_SUPPORTED and self.server.offers_tls
        self.wire.send(tds.prelogin_reply(tds.ENCRYPT_REQUIRED if is_secure else tds.ENCRYPT_NOT_SUPPORTED))
        if is_secure:
            context = self.server.pki.server_context(self.server.certificate)
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            self.wire.start_tls(context)
        kind, message = self.wire.receive()
        assert kind == tds.LOGIN
        user, password, database = tds.read_login(message)
        self.server.logins.append(is_secure)
        if (user, password) != ("weir", self.server.password):
            raise Refusal(18456, f"Login failed for user '{user}'.")
        if database not in ("plant", ""):
            raise Refusal(4060, f'Cannot open database "{database}" requested by the login.')
        self.wire.send(tds.login_reply())

    def execute(self, statement, values):
        if statement.upper().startswith("SET "):
            self.settings |= set(re.findall(r"\w+", statement))
            return b""
        if statement == "IF @@TRANCOUNT > 0 ROLLBACK":
            self.db.rollback()
            return b""
        if re.match("INSERT|UPDATE|DELETE", statement) and self.server.failures:
            raise Refusal(*self.server.failures.pop())
        assert not values or "ANSI_WARNINGS" in self.settings, "long values would be cut short"
        assert statement.count("),(") < 1000, "too many rows"
        statement = statement.replace("@@ROWCOUNT", str(self.count)).replace("N''", "''")
        try:
            cursor = self.db.execute(statement.replace("BEGIN TRANSACTION", "BEGIN IMMEDIATE"), values)
        except sqlite3.Error as failure:
            number, message = next(rest for pattern, *rest in ERRORS if re.search(pattern, str(failure)))
            raise Refusal(number, f"{message}: {failure}")
        self.count = cursor.rowcount
        names = [name for name, *_ in cursor.description or ()]
        return tds.result(names, cursor.fetchall()) if names else b""

    def run(self, text, values, each, last):
        reply = b""
        try:
            for statement in re.findall(r'(?:"[^"]*"|[^;])+', re.sub(r"\[((?:[^]]|]])*)]", requote, text)):
                reply += self.execute(statement.strip(), values) + tds.done(each, tds.MORE)
        except Refusal as refusal:
            self.db.rollback()
            return reply + tds.error(*refusal.args) + tds.done(last, tds.ERROR)
        return reply + (b"\x79\0\0\0\0" if last == tds.DONE_PROC else b"") + tds.done(last)

    def call(self, reader):
        assert (reader.text("H"), reader.number("H")) == ("sp_executesql", 0)
        parameters = []
        while reader.tell() < len(reader.getbuffer()):
            parameters.append(reader.parameter())
        assert len(parameters) <= 2100 and all(family == "nvarchar" for family, _ in parameters[:2])
        declared = re.findall(r"@(\w+) (\w+)", parameters[1][1]) if parameters[1:] else []
        assert [family.replace("decimal", "nvarchar") for _, family in declared] == [
            family for family, _ in parameters[2:]]
        self.server.calls.append(parameters[0][1])
        values = {name: value for (name, _), (_, value) in zip(declared, parameters[2:])}
        return self.run(parameters[0][1], values, tds.DONE_IN_PROC, tds.DONE_PROC)

    def serve(self):
        try:
            self.log_in()
        except Refusal as refusal:
            return self.wire.send(tds.error(*refusal.args, severity=14) + tds.done(status=tds.ERROR))
        while True:
            kind, message = self.wire.receive()
            if self.server.is_silent:
                continue
            if kind == tds.ATTENTION:
                self.wire.send(tds.done(status=tds.ACKNOWLEDGED))
            elif kind == tds.RPC:
                self.wire.send(self.call(tds.Reader(message).skip_headers()))
            else:
                assert kind == tds.SQL_BATCH
                text = tds.Reader(message).skip_headers().read().decode("utf-16-le")
                self.wire.send(self.run(text, {}, tds.DONE, tds.DONE))


class SqlServer(Fake):
    """`failures` holds the numbers and messages that the next writes get."""
    password = "p@ss/w;rd"

    def __init__(self, pki):
        super().__init__(pki)
        self.reset()

    def reset(self):
        self.failures, self.faults, self.calls, self.logins = [], [], [], []
        self.offers_tls, self.certificate, self.is_silent = True, "server", False

    def open(self):
        db = sqlite3.connect(self.dir / "db", isolation_level=None, timeout=PATIENCE)
        db.execute("PRAGMA synchronous = OFF")
        return db

    def serve(self, connection):
        with closing((session := Session(self, connection)).db):
            session.serve()

    def run(self, sql):
        with closing(self.open()) as db:
            return db.execute(sql).fetchall()

    def tsql(self, sql):
        """Through FreeTDS's own client."""
        return output("tsql", "-H", HOST, "-p", self.port, "-U", "weir", "-P", self.password, "-J", "UTF-8",
                      "-o", "q", input=f"{sql}\ngo\n".encode(), env={"TDSVER": "7.4"}).decode()

    def connector(self):
        return {"server": self.address, "database": "plant", "username": "weir", "password": self.password}
