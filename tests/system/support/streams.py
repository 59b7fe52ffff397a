"""The stream API, and a subscriber that hears what its rules send."""
import json

from .local import wait_until


def mqtt_sink(topic, **settings):
    return {"mqtt": {"server": "tcp://127.0.0.1:1883", "topic": topic, "qos": 1, **settings}}


class Streams:
    """A rule made by add_rule() sends to out/ID, unless it is given other actions."""

    def __init__(self, weir):
        self.weir, self.api = weir, weir.api
        self.connect()

    def connect(self):
        self.publisher, self.subscriber = self.weir.mqtt(), self.weir.mqtt()
        self.subscriber.subscribe("out/#")

    def text(self, method, path, body=None, status=200):
        answer = self.api.call(method, path, body)
        assert answer.status == status, answer.text
        return answer.text

    def refusal(self, method, path, body=None, status=400):
        return json.loads(self.text(method, path, body, status))["message"]

    def run(self, *statements):
        """Returns the last one's answer."""
        return [self.text("POST", "/streams", {"sql": sql}, 201) for sql in statements][-1]

    def add_rule(self, id, sql, *actions, **options):
        rule = {"id": id, "sql": sql, "actions": actions or [mqtt_sink(f"out/{id}")], "options": options}
        return self.text("POST", "/rules", rule, 201)

    def status(self, id):
        return self.api.get(f"/rules/{id}/status")

    def wait_for_status(self, id, **wanted):
        wait_until(lambda: wanted.items() <= self.status(id).items())
        return self.status(id)

    def publish(self, topic, *payloads):
        self.publisher.publish_all(topic, payloads, qos=1)

    def receive(self, count=1):
        return [json.loads(self.subscriber.receive().payload) for _ in range(count)]

    def import_rules(self, content, path="/ruleset/import", status=200):
        return self.text("POST", path, {"content": json.dumps(content)}, status)


class Sink:
    """A stream rule that hands every row to one sink."""

    def __init__(self, weir, sink, stream="", select="*"):
        self.streams, self.weir, self.dir = Streams(weir), weir, weir.data_dir / "files"
        self.streams.run(f'CREATE STREAM s () WITH (DATASOURCE="in"{stream})')
        self.streams.add_rule("r", f"SELECT {select} FROM s", sink)

    def send(self, *payloads):
        self.streams.publish("in", *payloads)
        return self

    def counter(self, name):
        return next(value for key, value in self.streams.status("r").items()
                    if key.startswith("sink_") and key.endswith(name))

    def write(self, *payloads):
        """Returns once they are delivered."""
        wanted = self.counter("records_out_total") + len(payloads)
        self.send(*payloads)
        wait_until(lambda: self.counter("records_out_total") >= wanted, lambda: self.streams.status("r"))
        return self

    def dead_letters(self, count):
        wait_until(lambda: len(self.weir.api.get("dead_letters")["data"]) == count, "dead letters")
        return [letter["reason"] for letter in self.weir.api.get("dead_letters")["data"]]

    def files(self):
        return sorted(path for path in self.dir.rglob("*") if path.is_file())
