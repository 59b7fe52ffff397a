"""The wire of SQL Server's protocol, from [MS-TDS] 7.4: as much as a client of statements needs.

It asserts whatever the document demands of a client.
"""
import io
import ssl
import struct

SQL_BATCH, RPC, REPLY, ATTENTION, LOGIN, PRELOGIN = 1, 3, 4, 6, 16, 18
ENCRYPT_OFF, ENCRYPT_ON, ENCRYPT_NOT_SUPPORTED, ENCRYPT_REQUIRED = range(4)
DONE, DONE_PROC, DONE_IN_PROC = 0xFD, 0xFE, 0xFF
MORE, ERROR, COUNT, ACKNOWLEDGED = 0x01, 0x02, 0x10, 0x20
PACKET_SIZE, VERSION = 4096, 0x74000004
COLLATION = bytes([0x09, 0x04, 0xD0, 0x00, 0x34])


class Wire:
    """Messages over a socket. The handshake of TLS travels inside packets, and later packets inside TLS."""

    def __init__(self, socket):
        self.socket, self.tls = socket, None
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def _receive_some(self, size):
        if not (data := self.socket.recv(size)):
            raise EOFError
        return data

    def _read(self, size):
        data = b""
        while len(data) < size:
            try:
                some = (self.tls.read if self.tls else self._receive_some)(size - len(data))
            except ssl.SSLWantReadError:
                self.incoming.write(self._receive_some(65536))
                continue
            if not some:
                raise EOFError
            data += some
        return data

    def receive(self):
        message, is_last = b"", False
        while not is_last:
            kind, status, length = struct.unpack(">BBH4x", self._read(8))
            assert 8 <= length <= PACKET_SIZE, length
            message, is_last = message + self._read(length - 8), status & 1
        return kind, message

    def send(self, message, kind=REPLY):
        room = PACKET_SIZE - 8
        for at in range(0, len(message), room):
            part = message[at:at + room]
            packet = struct.pack(">BBHHBx", kind, at + room >= len(message), len(part) + 8, 51, 1) + part
            if self.tls:
                self.tls.write(packet)
            self.socket.sendall(self.outgoing.read() if self.tls else packet)

    def start_tls(self, context):
        tls = context.wrap_bio(self.incoming, self.outgoing, server_side=True)
        while not tls.version():
            self.incoming.write(self.receive()[1])
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            self.send(self.outgoing.read(), PRELOGIN)
        self.tls = tls


class Reader(io.BytesIO):
    def take(self, size):
        data = self.read(size)
        assert len(data) == size, "the message ends early"
        return data

    def number(self, code):
        return struct.unpack(f"<{code}", self.take(struct.calcsize(code)))[0]

    def text(self, code):
        return self.take(2 * self.number(code)).decode("utf-16-le")

    def skip_headers(self):
        total, length, kind, _, outstanding = struct.unpack("<IIHQI", self.take(22))
        assert (total, length, kind, outstanding) == (22, 18, 2, 1), "expected a transaction descriptor"
        return self

    def chunks(self):
        total, data = self.number("Q"), b""
        while size := self.number("I"):
            data += self.take(size)
        assert total in (len(data), 2 ** 64 - 2)
        return data

    def parameter(self):
        """Its type's family, and its value."""
        name, status, kind = self.text("B"), self.number("B"), self.number("B")
        assert (name, status) == ("", 0)
        fixed = {0x32: ("bit", "?"), 0x7F: ("bigint", "q"), 0x3E: ("float", "d"),
                 0x68: ("bit", "?"), 0x26: ("bigint", "q"), 0x6D: ("float", "d")}
        if kind in fixed:
            family, code = fixed[kind]
            assert kind in (0x32, 0x7F, 0x3E) or self.take(2) == bytes([struct.calcsize(code)] * 2)
            return family, self.number(code)
        is_text, code = {0xE7: (True, "H"), 0x63: (True, "I"), 0xA5: (False, "H"), 0x22: (False, "I")}[kind]
        most = self.number(code)
        self.take(5 * is_text)
        is_chunked = (code, most) == ("H", 0xFFFF)
        data = self.chunks() if is_chunked else self.take(self.number(code))
        assert is_chunked or code == "I" or len(data) <= most <= 8000
        return ("nvarchar", data.decode("utf-16-le")) if is_text else ("varbinary", data)


def read_encryption(prelogin):
    assert prelogin[0] == 0, "the version comes first"
    options = {}
    for at in range(0, len(prelogin), 5):
        if prelogin[at] == 0xFF:
            return options[1][0]
        option, offset, length = struct.unpack_from(">BHH", prelogin, at)
        options[option] = prelogin[offset:offset + length]


def read_login(login):
    """The user, the password and the database."""
    def field(at):
        offset, length = struct.unpack_from("<HH", login, at)
        return login[offset:offset + 2 * length]
    assert struct.unpack_from("<II", login) == (len(login), VERSION)
    password = bytes((byte ^ 0xA5) >> 4 | (byte ^ 0xA5) << 4 & 0xF0 for byte in field(44))
    return tuple(text.decode("utf-16-le") for text in (field(40), password, field(68)))


def counted(text, code):
    data = text.encode("utf-16-le")
    return struct.pack(f"<{code}", len(data) // 2) + data


def token(kind, body):
    return struct.pack("<BH", kind, len(body)) + body


def prelogin_reply(encryption):
    return struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 0xFF) + bytes([16, 0, 0, 0, 0, 0, encryption])


def login_reply():
    return (token(0xE3, b"\x07\x05" + COLLATION + b"\0")
            + token(0xAD, struct.pack(">BI", 1, VERSION) + counted("SQL Server", "B") + b"\x10\0\0\0")
            + done())


def done(kind=DONE, status=0, count=0):
    return struct.pack("<BHHQ", kind, status, 0, count)


def error(number, message, severity=16):
    return token(0xAA, struct.pack("<IBB", number, 1, severity) + counted(message, "H") + b"\0\0\1\0\0\0")


def result(names, rows):
    """Each column is a bigint, a float or an nvarchar, as its values are."""
    def cell(value, code):
        if code:
            return b"\0" if value is None else struct.pack(f"<B{code}", 8, value)
        data = str(value).encode("utf-16-le")
        return b"\xff\xff" if value is None else struct.pack("<H", len(data)) + data

    codes = [next(({int: "q", float: "d"}.get(type(row[at])) for row in rows if row[at] is not None), None)
             for at in range(len(names))]
    types = {"q": b"\x26\x08", "d": b"\x6d\x08", None: b"\xe7\x40\x1f" + COLLATION}
    columns = (struct.pack("<IH", 0, 1) + types[code] + counted(name, "B")
               for name, code in zip(names, codes))
    return (struct.pack("<BH", 0x81, len(names)) + b"".join(columns)
            + b"".join(b"\xd1" + b"".join(map(cell, row, codes)) for row in rows))
