"""A fake RocketMQ: a name server and two brokers that speak the remoting protocol."""
import hmac
import json
import re
import struct
from base64 import b64encode

from .fake import Fake, read_exactly

HEARTBEAT, GET_ROUTE, GET_CLUSTER, SEND_ONE, SEND_BATCH = 34, 105, 106, 310, 320
QUEUES, LARGEST = 2, 128 << 10
TOO_LARGE = "java.lang.RuntimeException: message body size exceeded"


class Refusal(Exception):
    """A code and a remark."""


def frame(header, body=b"", is_binary=False):
    if is_binary:
        remark = header.get("remark", "").encode()
        head = struct.pack(">hbhiii", header["code"], 0, 401, header["opaque"], header["flag"], len(remark))
        head += remark + bytes(4)
    else:
        head = json.dumps({"language": "JAVA", "version": 401, **header}).encode()
    return struct.pack(">ii", 4 + len(head) + len(body), is_binary << 24 | len(head)) + head + body


def read_properties(text):
    return dict(pair.split("\1") for pair in text.split("\2") if pair)


def read_batch(body):
    while body:
        size, _, _, flag, length = struct.unpack_from(">5i", body)
        assert flag == 0 and size == 22 + length + struct.unpack_from(">h", body, 20 + length)[0] <= len(body)
        yield body[20:20 + length], body[22 + length:size].decode()
        body = body[size:]


class Node(Fake):
    def serve(self, connection):
        with self.secured(connection) as peer, peer.makefile("rb") as incoming:
            while True:
                size, length = struct.unpack(">ii", read_exactly(incoming, 8))
                assert length + 4 <= size <= 16 << 20
                header = json.loads(read_exactly(incoming, length))
                body = read_exactly(incoming, size - 4 - length)
                fields = {name: value if isinstance(value, str) else json.dumps(value)
                          for name, value in header.get("extFields", {}).items()}
                assert header["flag"] == 0
                reply, content = {"code": 0, "opaque": header["opaque"], "flag": 1}, b""
                try:
                    reply["extFields"], content = self.answer(header["code"], fields, body)
                except Refusal as refusal:
                    reply["code"], reply["remark"] = refusal.args
                peer.sendall(self.cluster.frame(reply, content))


class Broker(Node):
    def __init__(self, cluster, name):
        super().__init__(cluster.pki)
        self.cluster, self.name = cluster, name

    def check_signature(self, fields, body):
        text = "".join(value for name, value in sorted(fields.items()) if name != "Signature")
        signature = b64encode(hmac.digest(self.cluster.secret.encode(), text.encode() + body, "sha1"))
        if (fields.get("AccessKey"), fields.get("Signature")) != ("weir", signature.decode()):
            raise Refusal(1, "org.apache.rocketmq.acl.common.AclException: Check signature failed")

    def answer(self, code, fields, body):
        self.check_signature(fields, body)
        if code == HEARTBEAT:
            assert json.loads(body)["clientID"]
            return {}, b""
        assert code == (SEND_BATCH if fields.get("m") == "true" else SEND_ONE)
        assert fields["a"] and fields["c"] and int(fields["d"]) and int(fields["g"]) > 1e12
        assert 0 <= int(fields["e"]) < QUEUES and int(fields["f"]) == int(fields["h"]) == 0
        assert fields.get("n", self.name) == self.name and body
        self.cluster.inspect(self.name, body)
        if self.cluster.failures:
            raise Refusal(*self.cluster.failures.pop())
        if len(body) > LARGEST:
            raise Refusal(1, TOO_LARGE) if code == SEND_BATCH else Refusal(13, "is illegal")
        messages = list(read_batch(body)) if code == SEND_BATCH else [(body, fields["i"])]
        self.cluster.sizes.append(len(messages))
        self.cluster.topics[fields["b"]] += [
            {"body": body, "queue": (self.name, int(fields["e"])), **read_properties(properties)}
            for body, properties in messages]
        return {"msgId": "0" * 32, "queueId": fields["e"], "queueOffset": "0"}, b""


class RocketMq(Node):
    """The name server. `failures` holds the refusals that the next sends get; `frame` writes all answers.

    inspect(broker, body) sees each send first, and may wait or raise.
    """
    secret = "s3cret-key"

    def __init__(self, pki):
        super().__init__(pki)
        self.cluster, self.brokers = self, [Broker(self, name) for name in ("a", "b")]
        self.reset()

    def reset(self):
        self.topics, self.failures, self.sizes, self.frame, self.faults = {}, [], [], frame, []
        self.inspect = lambda broker, body: None
        for broker in self.brokers:
            broker.faults = self.faults

    def answer(self, code, fields, body):
        """Neither a broker that only reads nor one without a master may be sent to."""
        own = self.address
        places = {"0-reads": {0: own}, "0-slave": {1: own}} if code == GET_ROUTE else {}
        places |= {broker.name: {1: own, 0: broker.address} for broker in self.brokers}
        brokers = {name: {"brokerName": name, "brokerAddrs": places[name], "cluster": "c"} for name in places}
        if code == GET_CLUSTER:
            reply = {"brokerAddrTable": brokers}
        else:
            assert code == GET_ROUTE
            if fields["topic"] not in self.topics:
                raise Refusal(17, f"No topic route info in name server for the topic: {fields['topic']}")
            reply = {"brokerDatas": list(brokers.values()), "filterServerTable": {}, "queueDatas": [
                {"brokerName": name, "perm": 4 if name == "0-reads" else 6, "readQueueNums": QUEUES,
                 "writeQueueNums": QUEUES} for name in brokers]}
        return {}, re.sub(r'"(\d)":', r"\1:", json.dumps(reply, separators=(",", ":"))).encode()

    def start(self):
        for broker in self.brokers:
            broker.start()
        return super().start()

    def stop(self, brokers_too=True):
        super().stop()
        for broker in self.brokers if brokers_too else ():
            broker.stop()

    def close(self):
        super().close()
        for broker in self.brokers:
            broker.close()
