"""A source with a rule behind it, for tests of what brings messages in."""
import json

from .api import republish
from .local import wait_until

LARGEST = 16 << 20  # of a payload


class Intake:
    """What the source reads goes through `select` to out/NAME, where a persistent session hears it."""

    def __init__(self, weir, kind, connector, parameters, name="in", select="*", **rule):
        self.weir, self.name, self.id = weir, name, f"{kind}:{name}"
        self.listen()
        self.rule = weir.api.add_rule(f'SELECT {select} FROM "$bridges/{self.id}"',
                                      republish(f"out/{name}", qos=1), **rule)
        weir.api.post("connectors", {"type": kind, "name": name, **connector}, status=201)
        weir.api.post("sources", {"type": kind, "name": name, "connector": name, "parameters": parameters},
                      status=201)

    def listen(self):
        """Again after mqttd has restarted."""
        self.listener = self.weir.mqtt(f"{self.name}-listener", clean=False)
        self.listener.subscribe(f"out/{self.name}", qos=1)

    def receive(self, count=1):
        return [json.loads(self.listener.receive().payload) for _ in range(count)]

    def receive_all(self, numbers):
        """Reads until each has come as a row's `n`. Returns them as they came, with any repeats."""
        missing, seen = set(numbers), []
        while missing:
            seen.append(self.receive()[0]["n"])
            missing.discard(seen[-1])
        return seen

    @property
    def metrics(self):
        return self.weir.api.get(f"sources/{self.id}/metrics")["metrics"]

    def wait_status(self, status="connected", reason=""):
        def shown():
            return self.weir.api.get(f"sources/{self.id}")
        wait_until(lambda: (now := shown())["status"] == status and reason in now.get("status_reason", ""),
                   lambda: f"{status} with {reason!r}, not {shown()}")
        return self
