"""The workloads, and Weir's goal in each."""
from dataclasses import dataclass, replace

INPUT, OUTPUT = "bench/in/+", "bench/out"
FILTER_SQL = f'SELECT device, temp, ts, seq FROM "{INPUT}" WHERE temp > 80'
FLOW_DROPS = "humidity", "battery", "status", "location", "tags"  # which leaves what the rule selects
WINDOW_SQL = (f'SELECT seq % 10000 AS key, avg(temp) AS mean FROM "{INPUT}" '
              'GROUP BY key, TUMBLINGWINDOW(ss, 1)')


@dataclass(frozen=True)
class Goal:
    """A bound on one of Weir's figures: `amount` itself, or that many times the figure of `system`."""
    figure: str
    amount: float
    system: str = ""
    workload: str = ""  # in which `system` is measured, if not in the goal's own

    def baseline(self, workload):
        return self.workload or workload.name, self.system


@dataclass(frozen=True)
class Traffic:
    """Options of weir-load, which explains them."""
    publishers: int = 0
    subscribers: int = 0
    burst: int = 1
    window: int = 1
    qos: int = 0
    pace: int = 0
    filtered: int = 0
    filter: str = ""
    tls: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    job: str  # what the system is set up to do; a system lists the jobs that it can
    traffic: Traffic
    goals: tuple[Goal, ...]
    figure: str = "rate"  # the one that systems are compared by

    @property
    def ends_in_http(self):
        return self.traffic.publishers > 0 and self.traffic.subscribers == 0


RELAY = Traffic(publishers=16, subscribers=16, burst=32, window=128)
RULE = Traffic(publishers=16, subscribers=1, burst=32, window=128, filtered=1, filter=OUTPUT)

WORKLOADS = {workload.name: workload for workload in (
    Workload("relay", "16 publishers to 16 subscribers, QoS 0", "relay", RELAY,
             (Goal("rate", 1.5, "flashmq"), Goal("rate", 26, "mosquitto"))),
    Workload("relay-tls", "the same over TLS", "relay-tls", replace(RELAY, tls=1),
             (Goal("rate", 1.5, "flashmq"), Goal("rate", 1.5, "mosquitto"))),
    Workload("relay-qos1", "100 publishers to 100 subscribers, QoS 1", "relay",
             Traffic(publishers=100, subscribers=100, burst=16, window=16, qos=1),
             (Goal("rate", 1.7, "flashmq"), Goal("rate", 16, "mosquitto"))),
    Workload("fanout", "1 publisher to 200 subscribers; deliveries", "relay",
             Traffic(publishers=1, subscribers=200, burst=32, window=192, filter=INPUT),
             (Goal("rate", 2, "flashmq"), Goal("rate", 38, "mosquitto"))),
    Workload("devices", "1,000 publishers to 1 subscriber, one message a write; Weir also runs the rule",
             "relay-beside-rule", Traffic(publishers=1000, subscribers=1, filter=INPUT),
             (Goal("rate", 1, "flashmq"),)),
    Workload("rule", "filter half, keep four fields, republish; input rate", "republish", RULE,
             (Goal("rate", 7, "mosquitto", "relay"),)),
    Workload("rule-qos1", "the rule, with each message on disk before its PUBACK", "durable-republish",
             replace(RULE, publishers=100, burst=16, window=16, qos=1),
             (Goal("rate", 4, "mosquitto", "relay-qos1"),)),
    Workload("rule-1000", "the rule, beside 1,000 rules on other topics", "republish-beside-others", RULE,
             (Goal("rate", 0.85, "weir", "rule"),)),
    Workload("rule-300", "the rule, beside 300 filters on its topic that pass nothing",
             "republish-among-filters", RULE, (Goal("rate", 0.1, "weir", "rule"),)),
    Workload("window", "the rule, beside a tumbling average of its input over 10,000 keys",
             "republish-beside-window", RULE, (Goal("rate", 0.7, "weir", "rule"),)),
    Workload("rule-latency", "the rule at 5,000 messages a second", "republish",
             replace(RULE, burst=1, pace=5000), (Goal("p99_ms", 0.5),), figure="p99_ms"),
    Workload("flow", "the rule as a flow: mqtt_in, switch, change, mqtt_out; input rate", "flow", RULE,
             (Goal("rate", 15, "node-red"),)),
    Workload("batch", "the same filter, to HTTP in JSON arrays; input rate", "batch",
             Traffic(publishers=16, burst=32, window=7488, filtered=1),
             (Goal("rate", 5, "fluent-bit"), Goal("rate", 6.6, "mosquitto", "relay"),
              Goal("memory_mib", 64))),
    Workload("webhook", "one POST for each message", "webhook", Traffic(publishers=16, burst=4, window=16),
             (Goal("rate", 4, "nanomq"), Goal("rate", 0.25, "mosquitto", "relay"))),
    Workload("subscribers", "memory added by 10,000 idle subscribers", "relay", Traffic(subscribers=10_000),
             (Goal("added_mib", 0.5, "mosquitto"),), figure="added_mib"),
    Workload("idle", "no clients and no rules", "relay", Traffic(),
             (Goal("memory_mib", 20), Goal("cpu_percent", 0.5)), figure="memory_mib"),
)}
