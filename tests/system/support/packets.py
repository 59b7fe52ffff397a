"""MQTT 3.1.1 and 5 packets as bytes, written apart from Weir's own codec."""
import json
from dataclasses import dataclass, field

(CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK,
 PINGREQ, PINGRESP, DISCONNECT, AUTH) = range(1, 16)

# A property's value is a number, str or bytes. The last two may repeat, and are lists.
PROPERTIES = {
    "payload_format": (0x01, "u8"), "message_expiry": (0x02, "u32"), "content_type": (0x03, "text"),
    "response_topic": (0x08, "text"), "correlation_data": (0x09, "data"), "session_expiry": (0x11, "u32"),
    "assigned_client_id": (0x12, "text"), "server_keep_alive": (0x13, "u16"), "auth_method": (0x15, "text"),
    "auth_data": (0x16, "data"), "request_problem_info": (0x17, "u8"), "will_delay": (0x18, "u32"),
    "request_response_info": (0x19, "u8"), "response_info": (0x1A, "text"),
    "server_reference": (0x1C, "text"), "reason_string": (0x1F, "text"), "receive_maximum": (0x21, "u16"),
    "topic_alias_maximum": (0x22, "u16"), "topic_alias": (0x23, "u16"), "maximum_qos": (0x24, "u8"),
    "retain_available": (0x25, "u8"), "maximum_packet_size": (0x27, "u32"),
    "wildcards_available": (0x28, "u8"), "subscription_ids_available": (0x29, "u8"),
    "shared_available": (0x2A, "u8"), "subscription_ids": (0x0B, "varint"), "user": (0x26, "pair"),
}
REPEATED = "subscription_ids", "user"
PROPERTY_BY_ID = {number: (name, form) for name, (number, form) in PROPERTIES.items()}


def u16(number):
    return number.to_bytes(2, "big")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return u16(len(data)) + data


WRITERS = {"u8": lambda number: bytes([number]), "u16": u16, "u32": lambda number: number.to_bytes(4, "big"),
           "varint": varint, "text": string, "data": string, "pair": lambda pair: b"".join(map(string, pair))}


def property_block(properties):
    block = b"".join(bytes([PROPERTIES[name][0]]) + WRITERS[PROPERTIES[name][1]](item)
                     for name, value in (properties or {}).items()
                     for item in (value if name in REPEATED else [value]))
    return varint(len(block)) + block


def packet(kind, body=b"", flags=0):
    return bytes([kind << 4 | flags]) + varint(len(body)) + body


@dataclass
class Packet:
    kind: int
    flags: int = 0
    id: int = 0
    reason: int = 0
    reasons: list = field(default_factory=list)  # of a SUBACK or UNSUBACK
    session_present: bool = False
    properties: dict = field(default_factory=dict)
    topic: str = ""
    payload: bytes = b""

    qos = property(lambda self: self.flags >> 1 & 3)
    retain = property(lambda self: bool(self.flags & 1))
    dup = property(lambda self: bool(self.flags & 8))
    json = property(lambda self: json.loads(self.payload))


class Reader:
    def __init__(self, rest):
        self.rest = rest

    def take(self, size):
        assert size <= len(self.rest), "the packet ends too soon"
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def u8(self):
        return self.take(1)[0]

    def u16(self):
        return int.from_bytes(self.take(2), "big")

    def u32(self):
        return int.from_bytes(self.take(4), "big")

    def varint(self):
        first = self.u8()
        return first if first < 128 else first & 127 | self.varint() << 7

    def data(self):
        return self.take(self.u16())

    def text(self):
        return self.data().decode()

    def pair(self):
        return self.text(), self.text()

    def properties(self):
        block, found = Reader(self.take(self.varint())), {}
        while block.rest:
            name, form = PROPERTY_BY_ID[block.u8()]
            value = getattr(block, form)()
            assert name in REPEATED or name not in found, f"{name} came twice"
            found[name] = [*found.get(name, []), value] if name in REPEATED else value
        return found


def parse(first_byte, body, version):
    """Any packet that a server sends."""
    result, reader = Packet(first_byte >> 4, first_byte & 15), Reader(body)
    if result.kind == CONNACK:
        result.session_present = bool(reader.u8())
    if result.kind == PUBLISH:
        result.topic = reader.text()
    if PUBACK <= result.kind <= UNSUBACK or result.kind == PUBLISH and result.qos:
        result.id = reader.u16()
    if result.kind not in (PUBLISH, SUBACK, UNSUBACK) and reader.rest:
        result.reason = reader.u8()
    if version == 5 and reader.rest:
        result.properties = reader.properties()
    if result.kind == PUBLISH:
        result.payload = reader.rest
    elif result.kind in (SUBACK, UNSUBACK):
        result.reasons = list(reader.rest)
    else:
        assert not reader.rest, f"{reader.rest} follows {result}"
    return result
