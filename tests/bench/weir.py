"""Weir, set up over REST as a user would, with default settings."""
import http.client
import json
import secrets
from contextlib import closing

from system import LOOPBACK, PATIENCE_SECONDS, Failure, System, accepts, executable
from workloads import FILTER_SQL, FLOW_DROPS, INPUT, OUTPUT, WINDOW_SQL

API_KEY = secrets.token_hex(16)
NAME = "bench"  # of the rule, the action and the connector

CONFIG = """\
[node]
data_dir = {data_dir}
{listener}
bind = "{host}:{run.mqtt_port}"
[listeners.api]
bind = "{host}:{run.api_port}"
[auth]
allow_anonymous = true
[logging]
level = "warn"
"""

TLS_LISTENER = """\
[listeners.tcp]
enabled = false
[listeners.tls]
enabled = true
cert_file = "{}"
key_file = "{}"
"""


def call(run, method, path, body=None):
    headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection(LOOPBACK, run.api_port, timeout=PATIENCE_SECONDS)) as api:
        api.request(method, path, body and json.dumps(body), headers)
        answer = api.getresponse()
        return answer.status, answer.read().decode()


def ask(run, method, path, body=None, version="v5"):
    status, text = call(run, method, f"/api/{version}/{path}", body)
    if status >= 300:
        raise Failure(f"{method} /api/{version}/{path} answered {status}: {text}")
    return json.loads(text)


def add_rule(run, sql, action):
    ask(run, "POST", "rules", {"id": NAME, "name": NAME, "sql": sql, "actions": [action]})


def republish(run):
    arguments = {"topic": OUTPUT, "qos": 0, "payload": "${.}"}
    add_rule(run, FILTER_SQL, {"function": "republish", "args": arguments})


def republish_beside(run, statements):
    for sql in statements:
        ask(run, "POST", "rules", {"sql": sql, "actions": [{"type": "republish", "topic": "other"}]})
    republish(run)


def flow(run):
    drops = [{"path": f"msg.payload.{key}", "value": {"const": None}} for key in FLOW_DROPS]
    nodes = [
        {"id": "in", "type": "mqtt_in", "config": {"topic": INPUT}, "wires": {"out": ["hot"]}},
        {"id": "hot", "type": "switch", "wires": {"yes": ["trim"]},
         "config": {"cases": [{"port": "yes", "when": "msg.payload.temp > 80"}]}},
        {"id": "trim", "type": "change", "config": {"set": drops}, "wires": {"out": ["out"]}},
        {"id": "out", "type": "mqtt_out", "config": {"broker": "local", "topic": OUTPUT}},
    ]
    ask(run, "POST", "flows?confirm=true", {"id": NAME, "nodes": nodes}, "v1")


def other_topics():
    return (f'SELECT temp FROM "bench/{n % 10}/{n}/+" WHERE temp > 80' for n in range(1000))


def other_filters():
    conditions = "temp > {n}000", "device = 'spare-{n}'", "seq < -{n} AND temp > 80"
    return (f'SELECT device, temp FROM "{INPUT}" WHERE {conditions[n % 3].format(n=n)}'
            for n in range(1, 301))


def post(run, sql, **settings):
    url = f"http://{LOOPBACK}:{run.http_port}"
    ask(run, "POST", "connectors", {"type": "http", "name": NAME, "url": url})
    ask(run, "POST", "actions", {"type": "http", "name": NAME, "connector": NAME, **settings})
    add_rule(run, sql, f"http:{NAME}")


class Weir(System):
    name = "weir"
    jobs = {
        "relay": lambda run: None,
        "relay-tls": lambda run: None,
        "relay-beside-rule": republish,
        "republish": republish,
        "durable-republish": republish,
        "republish-beside-others": lambda run: republish_beside(run, other_topics()),
        "republish-among-filters": lambda run: republish_beside(run, other_filters()),
        "republish-beside-window": lambda run: republish_beside(run, [WINDOW_SQL]),
        "flow": flow,
        "webhook": lambda run: post(run, f'SELECT * FROM "{INPUT}"'),
        "batch": lambda run: post(run, FILTER_SQL, parameters={"body_format": "json_array"},
                                  resource_opts={"batch_size": 1000, "batch_time": "100ms"}),
    }

    def __init__(self, build):
        self.program = executable(build / "ctl/weir", f"{build} has no ctl/weir; run scripts/build")

    def start(self, run, job):
        listener = TLS_LISTENER.format(*run.make_certificate()) if job == "relay-tls" else "[listeners.tcp]"
        config = CONFIG.format(data_dir=json.dumps(str(run.directory / "data")), host=LOOPBACK, run=run,
                               listener=listener)
        run.spawn(self.program, "run", "--config", run.write("weir.toml", config), WEIR_API_KEY=API_KEY)
        run.wait_until(lambda: accepts(run.api_port) and call(run, "GET", "/healthz")[0] == 200,
                       "/healthz answered 200")
        self.jobs[job](run)

    def verify(self, run, job, sent):
        if job == "relay-beside-rule":  # nobody takes the rule's output: only its counter shows that it ran
            run.wait_until(lambda: ask(run, "GET", f"rules/{NAME}/metrics")["metrics"]["matched"] == sent,
                           f"the rule had counted all {sent} messages")
        if job == "republish-beside-window":
            window, = (rule["id"] for rule in ask(run, "GET", "rules")["data"] if rule["id"] != NAME)
            run.wait_until(lambda: ask(run, "GET", f"rules/{window}/metrics")["metrics"]["passed"] == sent,
                           f"the window had taken all {sent} messages")
