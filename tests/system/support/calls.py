"""A flow of one outbound block, between the topic "in" and a debug block for each of its ports."""
from .flows import node
from .local import wait_until

QUICK = {"retry_delay_ms": 10}


class Calling:
    """`document` has members of the flow's own. Without `handles_errors` the error port is not wired."""

    def __init__(self, flows, type, document=None, handles_errors=True, **config):
        self.flows, self.api, self.seen = flows, flows.api, 0
        self.type, self.config = type, config
        self.document, self.handles_errors = document or {}, handles_errors
        self.device = flows.weir.mqtt("device")
        self.deploy()

    def nodes(self):
        return (node("in", "mqtt_in", "call", topic="in"),
                node("call", self.type, "out", {"error": "error"} if self.handles_errors else {},
                     **self.config),
                node("out", "debug", property="msg"), node("error", "debug", property="msg"))

    def deploy(self, **changes):
        self.config.update(changes)
        return self.flows.deploy("f", *self.nodes(), **self.document)

    def send(self, *payloads):
        self.device.publish_all("in", payloads, qos=1)

    def results(self, count, port):
        """The next messages that leave the block, all of which must do so at this port."""
        self.seen += count
        entries = self.flows.wait_entries("f", self.seen)[self.seen - count:self.seen]
        assert [each["node"] for each in entries] == [port] * count, entries
        return [each["value"] for each in entries]

    def passes(self, payload=0):
        self.send(payload)
        return self.results(1, "out")[0]

    def fails(self, code, payload=0, attempts=None):
        self.send(payload)
        msg, = self.results(1, "error")
        assert msg["error"]["code"] == code, msg
        assert attempts in (None, msg["error"].get("attempts")), msg
        return msg

    def counters(self):
        return self.flows.counters("f", "call")

    def dead_letters(self, count):
        def listed():
            return self.api.get("dead_letters")["data"]
        wait_until(lambda: len(listed()) == count, lambda: f"{count} dead letters, not {listed()}")
        return listed()

    def replay(self):
        return self.api.post("dead_letters/replay", {})["count"]


def requesting(flows, target, connection=None, **config):
    """An http_request block on a connection named "api"."""
    flows.add_connection("api", "http", **{"url": target.url, **(connection or {})})
    return Calling(flows, "http_request", **{"endpoint": "api", "method": "POST", **QUICK, **config})
