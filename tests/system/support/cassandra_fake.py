"""A fake Cassandra node that speaks version 4 of the native protocol. Apache's driver decodes its cells."""
import io
import re
import struct

from cassandra import cqltypes

from .fake import Fake, read_exactly

ERROR, STARTUP, READY, AUTHENTICATE, OPTIONS, SUPPORTED, QUERY, RESULT = 0, 1, 2, 3, 5, 6, 7, 8
PREPARE, EXECUTE, REGISTER, AUTH_RESPONSE, AUTH_SUCCESS = 9, 10, 11, 15, 16
INVALID = 0x2200
TYPES = ("duration ascii bigint blob boolean counter decimal double float int - timestamp uuid text varint "
         "timeuuid inet date time smallint tinyint").split()
NESTED = {"list": 0x20, "map": 0x21, "set": 0x22, "udt": 0x30, "tuple": 0x31}


def short(number):
    return struct.pack(">H", number)


def ints(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def string(text):
    return short(len(text.encode())) + text.encode()


def option(type):
    """A type is a name, ("list", type) and the like, or ("udt", {field: type})."""
    if isinstance(type, str):
        return short(TYPES.index(type)) + (string("DurationType") if type == "duration" else b"")
    family, *parts = type
    if family == "udt":
        return short(NESTED[family]) + string("plant") + string("part") + short(len(parts[0])) + specs(*parts)
    count = short(len(parts)) if family == "tuple" else b""
    return short(NESTED[family]) + count + b"".join(map(option, parts))


def specs(columns):
    return b"".join(string(name) + option(type) for name, type in columns.items())


def text_rows(*rows):
    columns = dict.fromkeys(rows[0] if rows else ["peer"], "text")
    cells = b"".join(ints(len(text)) + text.encode() for row in rows for text in row.values())
    table = string("system") + string("local")
    return ints(2, 1, len(columns)) + table + specs(columns) + ints(len(rows)) + cells


class Refusal(Exception):
    """An error's code, its message, and the strings that follow."""


class Reader(io.BytesIO):
    def number(self, form):
        return struct.unpack(">" + form, self.read(struct.calcsize(form)))[0]

    def sized(self, form):
        size = self.number(form)
        assert size >= -1
        data = None if size < 0 else self.read(size)
        assert data is None or len(data) == size
        return data

    def parameters(self):
        """The consistency, the values and the timestamp."""
        consistency, flags = self.number("H"), self.number("B")
        assert consistency <= 10 and not flags & ~0x27
        values = [self.sized("i") for _ in range(self.number("H"))] if flags & 1 else []
        if flags & 4:
            self.number("i")
        return consistency, values, self.number("q") if flags & 0x20 else None


class Session:
    def __init__(self, node):
        self.node, self.keyspace, self.allowed = node, None, {OPTIONS, STARTUP}

    def options(self, body):
        return SUPPORTED, short(2) + string("CQL_VERSION") + short(1) + string("3.4.5") + string(
            "COMPRESSION") + short(0)

    def startup(self, body):
        options = {body.sized("H"): body.sized("H") for _ in range(body.number("H"))}
        assert options[b"CQL_VERSION"].startswith(b"3.") and b"COMPRESSION" not in options
        self.allowed = {AUTH_RESPONSE}
        return AUTHENTICATE, string("org.apache.cassandra.auth.PasswordAuthenticator")

    def log_in(self, body):
        if body.sized("i") != f"\0weir\0{self.node.password}".encode():
            raise Refusal(0x0100, "Provided username and/or password are incorrect")
        self.allowed = {OPTIONS, QUERY, PREPARE, EXECUTE, REGISTER}
        return AUTH_SUCCESS, ints(-1)

    def register(self, body):
        body.read()
        return READY, b""

    def query(self, body):
        text = body.sized("i").decode()
        body.parameters()
        if use := re.fullmatch(r'USE "?(\w+)"?', text):
            if use[1] != "plant":
                raise Refusal(INVALID, f"Keyspace '{use[1]}' does not exist")
            self.keyspace = use[1]
            return RESULT, ints(3) + string(use[1])
        assert re.match(r"SELECT .* FROM system\.(local|peers)", text)
        local = {"cluster_name": "fake", "data_center": "one", "rack": "one", "release_version": "4.1.0",
                 "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner"}
        return RESULT, text_rows(local) if "system.local" in text else text_rows()

    def prepare(self, body):
        text = body.sized("i").decode()
        table, names, markers = re.fullmatch(r"INSERT INTO (\w+) \((.*)\) VALUES \((.*)\)", text).groups()
        assert markers.split(", ") == ["?"] * len(names.split(", "))
        if not self.keyspace:
            raise Refusal(INVALID, "No keyspace has been specified")
        if table not in self.node.tables:
            raise Refusal(INVALID, f"unconfigured table {table}")
        columns = {name: self.node.tables[table][name] for name in names.split(", ")}
        self.node.prepared[table.encode()] = columns
        return RESULT, (ints(4) + string(table) + ints(1, len(columns), 1) + short(0) + string("plant")
                        + string(table) + specs(columns) + ints(4, 0))

    def execute(self, body):
        table = body.sized("H")
        consistency, values, stamp = body.parameters()
        assert len(values) == len(self.node.prepared[table]) and stamp
        if failure := self.node.fail(values):
            raise Refusal(*failure)
        if not values[0]:
            raise Refusal(INVALID, "Invalid null value in condition for the key")
        self.node.writes.append((stamp, table.decode(), values, consistency))
        return RESULT, ints(1)

    def answer(self, stream, opcode, body):
        assert opcode in self.allowed
        handlers = {OPTIONS: self.options, STARTUP: self.startup, AUTH_RESPONSE: self.log_in,
                    QUERY: self.query, REGISTER: self.register, PREPARE: self.prepare, EXECUTE: self.execute}
        try:
            opcode, reply = handlers[opcode](body)
        except Refusal as refusal:
            opcode, reply = ERROR, ints(refusal.args[0]) + b"".join(map(string, refusal.args[1:]))
        assert not body.read()
        warns = opcode == RESULT and stream % 3 == 1
        reply = (short(1) + string("take care") if warns else b"") + reply
        return struct.pack(">BBhBi", 0x84, 8 * warns, stream, opcode, len(reply)) + reply


class Cassandra(Fake):
    """A table's first column is its key. fail(values) may give an error, and garble(frame) other bytes."""
    password = "p@ss word"

    def __init__(self, pki):
        super().__init__(pki)
        self.reset()

    def reset(self):
        self.tables, self.prepared, self.writes, self.faults = {}, {}, [], []
        self.fail, self.garble, self.reverses = lambda values: None, lambda frame: frame, 0

    def serve(self, connection):
        """With `reverses`, it waits for that many rows and takes the last first."""
        session, held = Session(self), []
        with self.secured(connection) as peer, peer.makefile("rb") as incoming:
            while True:
                version, flags, stream, opcode, size = struct.unpack(">BBhBi", read_exactly(incoming, 9))
                assert (version, flags) == (4, 0) and stream >= 0 and size <= 16 << 20
                assert stream not in [request[0] for request in held]
                held.append((stream, opcode, Reader(read_exactly(incoming, size))))
                if opcode != EXECUTE or len(held) >= self.reverses:
                    peer.sendall(b"".join(self.garble(session.answer(*request)) for request in held[::-1]))
                    held = []

    def cells(self, table):
        """For each key, the values that have the latest timestamp."""
        writes = sorted(self.writes, key=lambda write: write[0])
        return list({values[0]: values for _, name, values, _ in writes if name == table}.values())

    def rows(self, table):
        columns = self.tables[table]
        return [{name: cell if cell is None else cqltypes._cqltypes[type].deserialize(cell, 4)
                 for (name, type), cell in zip(columns.items(), cells)} for cells in self.cells(table)]
