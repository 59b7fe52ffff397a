"""An action with a rule in front of it, for tests of connectors."""
from .local import wait_until


class Pipeline:
    """Sends what is published to in/NAME/... through `sql` (all of the payload by default) to one action."""

    def __init__(self, weir, kind, connector, parameters=None, name="out", select="*", **resource_opts):
        self.weir, self.name = weir, name
        self.action = weir.api.add_action(kind, name, connector, parameters=parameters or {},
                                          resource_opts={"max_backoff": "200ms", **resource_opts})
        self.rule = weir.api.add_rule(f'SELECT {select} FROM "in/{name}/#"', self.action)
        self.client = weir.mqtt(f"{name}-device")

    def send(self, *payloads, level="x"):
        self.client.publish_all(f"in/{self.name}/{level}", payloads, qos=1)
        return self

    def change_connector(self, connector):
        self.weir.api.put(f"connectors/{self.action}", connector)
        return self

    @property
    def metrics(self):
        return self.weir.api.action_metrics(self.action)

    def wait_settled(self, success, failed=0):
        def is_settled():
            metrics = self.metrics
            return (metrics["success"], metrics["failed"]) == (success, failed)
        wait_until(is_settled, lambda: f"{success} delivered and {failed} failed, not {self.metrics}: "
                   f"{self.weir.api.get(f'actions/{self.action}').get('status_reason')}")

    def dead_letters(self, count):
        def listed():
            letters = self.weir.api.get("dead_letters")["data"]
            return len(letters) == count and letters
        return wait_until(listed, f"{count} dead letters")

    def wait_disconnected(self, part_of_reason):
        """Returns the action's status_reason, once it holds this."""
        def reason():
            return self.weir.api.get(f"actions/{self.action}").get("status_reason") or ""
        return wait_until(lambda: part_of_reason in (text := reason()) and text,
                          lambda: f"a reason with {part_of_reason!r}, not {reason()!r}")


def probe(weir, kind, **connector):
    """None if the target is there, else the reason."""
    answer = weir.api.call("POST", "connectors_probe", {"type": kind, "name": "probed", **connector})
    assert answer.status in (204, 400), answer.text
    return answer.json and answer.json["message"]
