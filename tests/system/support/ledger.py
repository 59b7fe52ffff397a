"""The ledger: publishers note what Weir acknowledged, and the target's records are checked against that."""
import http.client
import itertools
import random
import socket
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass

from .api import republish
from .flows import Flows, chain, node
from .local import PATIENCE, wait_until
from .mqtt import Client
from .packets import PUBACK, PUBCOMP, PUBREC, PUBREL

# So that a test need not wait out the back-off that its own outages have built up.
QUICK_RETRIES = {"initial_backoff": "10ms", "max_backoff": "200ms"}


@dataclass
class Entry:
    id: int
    paths: tuple  # where its rows go
    oldest_rule: int  # the version of the rule that was known to be in force when it was sent
    newest_rule: int = None  # the last version that had been asked for when it was acknowledged

    @property
    def is_acknowledged(self):
        return self.newest_rule is not None

    @property
    def chained(self):
        """It makes more rows than the direct one."""
        return len(self.paths) > 1

    @property
    def rows(self):
        return [(path, self.id) for path in self.paths]


class Publisher:
    """At QoS 1 it never sends a message again, since that would be a new one. At QoS 2 it keeps a session
    and finishes each exchange after a reconnect."""

    def __init__(self, ledger, name, qos):
        self.ledger, self.name, self.qos = ledger, name, qos
        self.dice = random.Random(f"{ledger.seed} {name}")
        self.packet_ids, self.unfinished = itertools.cycle(range(1, 65536)), {}
        self.client, self.acknowledged = None, 0

    def run(self):
        while not self.ledger.stopping.wait(0.02):
            with suppress(OSError), closing(Client(self.ledger.weir.mqtt_port)) as self.client:
                self.converse()

    def interrupt(self):
        if self.client:
            with suppress(OSError):
                self.client.socket.shutdown(socket.SHUT_RDWR)

    def converse(self):
        if not self.client.connect(self.name, clean=self.qos == 1).session_present:
            self.unfinished.clear()
        for packet_id, entry in self.unfinished.items():
            if entry.is_acknowledged:
                self.client.acknowledge(PUBREL, packet_id)
            else:
                self.client.send(self.packet(packet_id, entry, dup=True))
        while True:
            while self.unfinished:
                self.take_answer(self.client.read())
            if self.ledger.stopping.wait(self.dice.uniform(0, self.ledger.pause)):
                return
            self.unfinished = {next(self.packet_ids): self.ledger.new_entry(self.dice.random() < 0.25)
                               for _ in range(self.dice.randint(1, 8))}
            self.client.send(b"".join(itertools.starmap(self.packet, self.unfinished.items())))

    def packet(self, packet_id, entry, dup=False):
        payload = {"n": entry.id, "chained": entry.chained, "pad": "x" * self.ledger.padding}
        return self.client.publish_packet(f"ledger/{self.name}", payload, self.qos, id=packet_id, dup=dup)

    def take_answer(self, answer):
        if answer.kind in (PUBACK, PUBREC):
            self.unfinished[answer.id].newest_rule = self.ledger.rule_asked
            self.acknowledged += 1
        if answer.kind == PUBREC:
            self.client.acknowledge(PUBREL, answer.id)
        else:
            assert answer.kind == (PUBACK if self.qos == 1 else PUBCOMP), answer
            del self.unfinished[answer.id]


class Ledger:
    chained_paths = ("/chained",)

    def __init__(self, weir, target, seed, padding=0, pause=0.05):
        self.weir, self.target, self.seed, self.padding, self.pause = weir, target, seed, padding, pause
        self.entries, self._ids = {}, itertools.count()
        self.rule_asked = self.rule_in_force = 0
        self.stopping, self._threads, self._errors = threading.Event(), [], []
        self.publishers = [Publisher(self, f"qos{qos}-{letter}", qos) for qos in (1, 2) for letter in "ab"]

        direct, chained = (weir.api.add_http_action(name, target.url, parameters={"path": f"/{name}"},
                                                    resource_opts=QUICK_RETRIES)
                           for name in ("direct", "chained"))
        self._direct = direct
        weir.api.post("rules", {"id": "direct", **self._rule()})
        weir.api.add_rule('SELECT n FROM "ledger/+" WHERE chained = true', republish("chain", qos=1))
        weir.api.add_rule('SELECT n FROM "chain"', chained)

    def _rule(self):
        sql = f'SELECT n, pad, {self.rule_asked} AS version FROM "ledger/+"'
        return {"sql": sql, "actions": [self._direct]}

    def new_entry(self, chained):
        entry = Entry(next(self._ids), ("/direct", *self.chained_paths * chained), self.rule_in_force)
        self.entries[entry.id] = entry
        return entry

    @property
    def acknowledged(self):
        return sum(publisher.acknowledged for publisher in self.publishers)

    def start_publishing(self):
        for publisher in self.publishers:
            self._in_background(publisher.run)

    def start_changing_rules(self, pause=0.3):
        """Each version puts its number in the row, so a replay under the wrong version shows."""
        def change(dice):
            while not self.stopping.wait(dice.uniform(0, pause)):
                self.rule_asked += 1
                with suppress(OSError, http.client.HTTPException):
                    if self.weir.api.call("PUT", "rules/direct", self._rule()).status == 200:
                        self.rule_in_force = self.rule_asked
                    if self.weir.api.call("DELETE", "rules/passing").status == 404:
                        self.weir.api.call("POST", "rules", {"id": "passing", "sql": 'SELECT n FROM "#"'})
        self._in_background(change, random.Random(f"{self.seed} rules"))

    def start_flapping_target(self):
        def flap(dice, target):
            outages = [(target.stop, target.start), (target.stall, target.resume),
                       (lambda: setattr(target, "status", 503), lambda: setattr(target, "status", 200))]
            while not self.stopping.wait(dice.uniform(0.3, 1.5)):
                begin, end = dice.choice(outages)
                begin()
                self.stopping.wait(dice.uniform(0, 1.5))
                end()
        self._in_background(flap, random.Random(f"{self.seed} target"), self.target)

    def _in_background(self, function, *arguments):
        def run():
            try:
                function(*arguments)
            except Exception as error:
                self._errors.append(error)
        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def wait_for_progress(self):
        """Until every publisher has had a new acknowledgement."""
        before = [publisher.acknowledged for publisher in self.publishers]
        wait_until(lambda: self._errors or all(publisher.acknowledged > count
                                               for publisher, count in zip(self.publishers, before)),
                   "every publisher to be acknowledged again")

    def wait_for_standstill(self, seconds=2):
        """Until nothing has been acknowledged for this long."""
        def stands_still():
            before = self.acknowledged
            time.sleep(seconds)
            return self.acknowledged == before
        wait_until(stands_still, "acknowledgements to stop", timeout=4 * PATIENCE)

    def close(self):
        self.stopping.set()
        for thread in self._threads:
            while thread.is_alive():
                for publisher in self.publishers:
                    publisher.interrupt()
                thread.join(0.1)
        if self._errors:
            raise self._errors.pop()

    def missing(self):
        """The rows of acknowledged messages that the target has not accepted."""
        owed = {row for entry in list(self.entries.values()) if entry.is_acknowledged for row in entry.rows}
        return owed - {(request.path, request.json["n"]) for request in self.target.accepted}

    def settle(self):
        """Stops all activity and checks the promise. A backlog may take as long as it keeps shrinking."""
        self.close()
        assert self.acknowledged
        while left := len(self.missing()):
            wait_until(lambda: len(self.missing()) < left,
                       lambda: f"{left} acknowledged rows, such as {sorted(self.missing())[:10]}")
        self._check_keys()
        self._check_versions()
        assert self.weir.api.get("dead_letters")["data"] == []

    def _check_keys(self):
        rows_of_key, keys_of_row = defaultdict(set), defaultdict(set)
        for request in self.target.requests:
            assert request.key
            rows_of_key[request.key].add((request.path, request.body))
            keys_of_row[request.path, request.json["n"]].add(request.key)
        assert not {key: rows for key, rows in rows_of_key.items() if len(rows) > 1}, "a key names two rows"
        assert not {row: keys for row, keys in keys_of_row.items() if len(keys) > 1}, "a row has two keys"

    def _check_versions(self):
        for row in (request.json for request in self.target.requests if request.path == "/direct"):
            entry = self.entries[row["n"]]
            newest = entry.newest_rule if entry.is_acknowledged else self.rule_asked
            assert entry.oldest_rule <= row["version"] <= newest, f"{entry} met the wrong rule"


class FlowLedger(Ledger):
    """A chained message also starts a flow, which makes a call and another on its answer, counts the message
    in a variable, and starts a timer."""
    chained_paths = "/chained", "/called", "/answered", "/counted", "/timed"

    def __init__(self, weir, target, seed, **options):
        super().__init__(weir, target, seed, **options)
        self.flows = Flows(weir)
        self.flows.add_connection("target", "http", url=target.url)
        self.flows.deploy("ledger", *self._nodes())

    @staticmethod
    def _nodes():
        def post(path, template):
            return node(path, "http_request", endpoint="target", method="POST", path=f"/{path}", late="send",
                        body="template", template=template, retry_delay_ms=10)
        n = '{"n": {{ msg.metadata.n }}}'
        return [
            node("in", "mqtt_in", "chosen", topic="ledger/+"),
            node("chosen", "switch", wires={"yes": "note"},
                 cases=[{"port": "yes", "when": "msg.payload.chained = true"}]),
            node("note", "change", ["called", "count", "start"],
                 set=[{"path": "msg.metadata.n", "value": {"path": "msg.payload.n"}}]),
            *chain(post("called", n), post("answered", n)),
            *chain(node("count", "set_variable", path="flow.count",
                        value={"expr": "coalesce(flow.count, 0) + 1"}),
                   post("counted", '{"n": {{ msg.metadata.n }}, "count": {{ flow.count }}}')),
            node("start", "timer", name="ledger", key="{{ msg.metadata.n }}", ms=300),
            *chain(node("due", "named_timer", name="ledger"), post("timed", '{"n": {{ msg.payload.key }}}')),
        ]

    def start_redeploying(self, pause=0.5):
        def redeploy(dice):
            while not self.stopping.wait(dice.uniform(0, pause)):
                with suppress(OSError, http.client.HTTPException):
                    self.flows.call("PUT", "flows/ledger?confirm=true", {"nodes": self._nodes()})
        self._in_background(redeploy, random.Random(f"{self.seed} flows"))

    def settle(self):
        super().settle()

        def counts():
            return {(request.json["count"], request.json["n"])
                    for request in self.target.accepted if request.path == "/counted"}
        wait_until(lambda: len(counts()) >= self.flows.get("flows/ledger/variables")["count"], "every count")
        numbers, messages = zip(*sorted(counts()))
        assert numbers == tuple(range(1, len(numbers) + 1)), "a count was lost, or given twice"
        assert len(set(messages)) == len(messages), "a message was counted twice"
