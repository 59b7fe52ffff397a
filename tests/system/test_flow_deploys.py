"""Deploying flows: versions, confirmations, and the checks that lie between flows."""
import json
import sqlite3
from contextlib import closing
from http.client import HTTPConnection

import pytest
from support import HOST, wait_until
from support.flows import chain, node


def echo(text, topic="in"):
    return chain(node("in", "mqtt_in", topic=topic),
                 node("say", "change", set=[{"path": "msg.payload", "value": {"const": text}}]),
                 node("show", "debug"))


def relay(hears, emits):
    return chain(node("in", "event", source="flow", kind=hears), node("emit", "emit_event", kind=emits))


def link(name, to, *between):
    return chain(node("in", "link_in", name=name), *between, node("out", "link_out", targets=[to]))


def place(fault):
    return fault["code"], fault.get("node"), fault.get("field")


INPUT = chain(node("in", "flow_input"), node("show", "debug"))
STREAM = 'CREATE STREAM s () WITH (DATASOURCE="in")'
TRIGGER = node("in", "mqtt_in", "it", topic="in")


def test_each_save_is_a_version_that_the_next_message_meets(flows):
    client = flows.weir.mqtt()
    for version in 1, 2:
        answer = flows.save("f", *echo(version), name="Boiler", metadata={"x": 1})
        assert (answer.status, answer.json["version"]) == ([201, 200][version - 1], version)
        client.publish("in", qos=1)
    assert flows.post("flows/f/disable")["enabled"] is False
    client.publish("in", qos=1)
    shown = flows.post("flows/f/enable")
    assert (shown["version"], shown["enabled"], shown["metadata"]) == (2, True, {"x": 1})
    assert flows.api.put("/api/v1/flows/f", {**shown, "nodes": echo(3)})["version"] == 3
    client.publish("in", qos=1)
    assert flows.wait_debug("f", 3) == [1, 2, 3]

    flows.weir.restart()
    assert [(each["id"], each["version"]) for each in flows.get("flows")] == [("f", 3)]
    assert flows.call("POST", "flows", {"id": "f", "nodes": []}).json["code"] == "conflict"
    assert flows.call("DELETE", "flows/f").status == 204
    for method, path in [("GET", ""), ("PUT", ""), ("DELETE", ""), ("POST", "/enable"), ("GET", "/log")]:
        answer = flows.call(method, f"flows/f{path}")
        assert (answer.status, answer.json["code"]) == (404, "not_found")


def test_a_refused_deploy_names_node_and_field_and_the_old_version_runs_on(flows):
    flows.deploy("f", *echo("old"))
    flows.deploy("top", *INPUT, root=True)
    flows.deploy("deaf", node("hook", "hook", name="taken"), node("link", "link_in", name="taken"))
    flows.add_connection("cloud", "mqtt", url="mqtt://cloud.test")
    for type, config, field in [
        ("debug", {"colour": "red"}, "colour"),
        ("http_request", {"endpoint": "none"}, "endpoint"),
        ("http_request", {"endpoint": "cloud"}, "endpoint"),
        ("mqtt_out", {"broker": "none"}, "broker"),
        ("webhook", {"endpoint": "cloud"}, "endpoint"),
        ("link_out", {"targets": ["taken", "none"]}, "targets"),
        ("link_call", {"target": "none"}, "target"),
        *(("run_flow", {"flow": name}, "flow") for name in ("none", "top", "deaf", "f")),
        *(("flow_enable", {"flow": name}, "flow") for name in ("none", "f")),
    ]:
        code, where, what = place(flows.refusal("f", TRIGGER, node("it", type, **config)))
        assert (code, where) == ("invalid", "it") and field in what, (type, config)
    for type in "hook", "link_in":
        fault = flows.refusal("f", node("it", type, name="taken"))
        assert place(fault) == ("invalid", "it", "name") and '"deaf"' in fault["message"]
    assert place(flows.refusal("f", *echo(1), late_after_ms="soon")) == ("invalid", None, "late_after_ms")
    assert place(flows.refusal("f", *echo(1), colour="red")) == ("invalid", None, "colour")
    assert place(flows.call("POST", "flows", {"id": "No", "nodes": []}).json) == ("invalid", None, "id")

    flows.weir.mqtt().publish("in")
    assert flows.wait_debug("f", 1) == ["old"] and flows.get("flows/f")["version"] == 1
    flows.deploy("deaf", node("moved", "hook", name="taken"))
    flows.deploy("f", node("it", "link_in", name="taken"))


def test_a_dry_run_checks_and_stores_nothing(flows):
    flows.add_connection("mes", "http", url="https://mes.test")
    call = node("it", "http_request", endpoint="mes", inline=True)
    answer = flows.save("f", TRIGGER, call, query="?dry_run=true")
    assert (answer.status, answer.json["risk"]) == (200, "external")
    assert [(each["node"], each["field"]) for each in answer.json["warnings"]] == [("it", "inline")]
    assert flows.save("f", TRIGGER, query="?dry_run=true").status == 400
    assert flows.save("f", *echo(1), query="?dryrun=true").status == 400
    assert flows.get("flows") == []


@pytest.mark.parametrize("block, enough, too_little", [
    (node("it", "mqtt_out", broker="local", topic="out"), ["true", "f"], ["false", "other"]),
    (node("it", "flow_enable", flow="other"), ["f"], ["true", "other"]),
], ids=["outbound", "typed"])
def test_a_risky_flow_runs_only_once_that_version_is_confirmed(flows, block, enough, too_little):
    flows.deploy("other", *INPUT)
    for query in "", *(f"?confirm={word}" for word in too_little):
        answer = flows.save("f", TRIGGER, block, query=query)
        assert (answer.status, answer.json["code"]) == (409, "confirmation_required")
        assert answer.json["confirm"] == enough[0]
    for word in enough:
        flows.deploy("f", TRIGGER, block, query=f"?confirm={word}")
    assert flows.deploy("f", TRIGGER, block, query="", enabled=False, approved=True)["approved"] is False
    assert flows.call("POST", f"flows/f/enable?confirm={too_little[0]}").status == 409
    assert flows.post(f"flows/f/enable?confirm={enough[0]}")["approved"]
    flows.post("flows/f/disable")
    assert flows.post("flows/f/enable")["enabled"]


def test_a_loop_of_events_is_refused_wherever_it_closes(flows):
    assert place(flows.refusal("a", *relay("x", "x"))) == ("flow_cycle", "emit", None)
    flows.deploy("a", *relay("x", "y"))
    flows.deploy("b", *chain(node("in", "link_in", name="b"), node("wait", "delay", ms=10),
                             node("emit", "emit_event", kind="x")), enabled=False)
    fault = flows.refusal("c", *chain(node("in", "event", source="flow", kind="y"),
                                      node("out", "link_out", targets=["b"])))
    assert place(fault) == ("flow_cycle", "out", None)
    assert "event:y -> link:b -> event:x -> event:y" in fault["message"]
    flows.deploy("a", *relay("y", "x"))


def test_a_loop_of_links_needs_a_delay(flows):
    flows.deploy("a", node("in", "link_in", name="a"))
    flows.deploy("b", *link("b", "a"))
    flows.deploy("c", *link("c", "b"))
    assert place(flows.refusal("a", *link("a", "c"))) == ("cycle_sync", "out", None)
    flows.deploy("a", *link("a", "c", node("wait", "delay", ms=10)))
    assert flows.refusal("b", *link("b", "c"))["code"] == "cycle_sync"


def test_a_return_must_be_one_that_its_callers_declare(flows):
    def answering(name):
        return chain(node("in", "link_in", name="sub"), node("back", "link_out", mode="return", name=name))
    flows.deploy("sub", *answering("found"))
    flows.deploy("via", *link("via", "sub"))
    fault = flows.refusal("f", TRIGGER, node("it", "link_call", target="via"))
    assert place(fault) == ("invalid", "it", "returns")
    flows.deploy("f", TRIGGER, node("it", "link_call", target="via", returns=["found"]))
    assert place(flows.refusal("sub", *answering("lost"))) == ("invalid", "back", "name")

    flows.deploy("wrapper", node("in", "link_in", "it", name="wrapper"),
                 node("back", "link_out", mode="return"),
                 node("it", "link_call", wires={"found": "back"}, target="sub", returns=["found"]))
    flows.deploy("g", TRIGGER, node("it", "link_call", target="wrapper"))


def test_what_a_block_or_a_rule_names_cannot_be_deleted(flows):
    flows.add_connection("mes", "http", url="https://mes.test")
    flows.add_endpoint("erp", "https://erp.test")
    flows.deploy("sub", *INPUT)
    flows.deploy("f", node("a", "http_request", endpoint="mes"), node("b", "webhook", endpoint="erp"),
                 node("c", "run_flow", flow="sub"), enabled=False)
    rule = flows.api.add_rule('SELECT n FROM "in"', {"type": "flow", "flow": "sub"})
    flows.api.call("POST", "/streams", {"sql": STREAM})
    flows.api.call("POST", "/rules", {"id": "counts", "sql": "SELECT count(*) FROM s GROUP BY COUNTWINDOW(2)",
                                      "actions": [{"flow": {"flow": "sub"}}]})
    flows.weir.restart("apid")
    paths = "connections/mes", "webhook-endpoints/erp", "flows/sub"
    for path in paths:
        answer = flows.call("DELETE", path)
        assert (answer.status, answer.json["code"], answer.json["flows"]) == (409, "in_use", ["f"])
    flows.api.delete("/api/v1/flows/f")
    assert flows.call("DELETE", "flows/sub").json["rules"] == [rule, "counts"]
    flows.api.delete(f"rules/{rule}")
    flows.api.call("DELETE", "/rules/counts")
    assert [flows.call("DELETE", path).status for path in paths] == [204] * 3


def test_a_rule_cannot_name_a_flow_that_would_not_take_its_rows(flows):
    flows.deploy("deaf", *echo(1))
    flows.api.call("POST", "/streams", {"sql": STREAM})
    for name in "none", "deaf":
        answer = flows.api.call("POST", "rules", {"sql": 'SELECT * FROM "in"',
                                                  "actions": [{"type": "flow", "flow": name}]})
        assert answer.status == 400 and f'"{name}"' in answer.json["message"]
        answer = flows.api.call("POST", "/rules", {"id": "r", "sql": "SELECT * FROM s",
                                                   "actions": [{"flow": {"flow": name}}]})
        assert answer.status == 400 and f'"{name}"' in answer.json["message"]
    flows.deploy("sub", *INPUT)
    flows.api.post("mt/ns/other")
    answer = flows.api.call("POST", "rules", {"sql": 'SELECT * FROM "in"', "tenant": "other",
                                              "actions": [{"type": "flow", "flow": "sub"}]})
    assert answer.status == 400 and "tenant" in answer.json["message"]


def test_a_test_run_takes_a_deployed_flow_or_a_draft(flows):
    flows.deploy("f", *echo("deployed"), enabled=False)
    for flow, said in ("f", "deployed"), ({"nodes": echo("draft")}, "draft"):
        result = flows.post("flows/test", {"flow": flow, "msg": {"payload": 1}})
        assert [entry["value"] for entry in result["debug"]] == [said]
    assert flows.get("flows/f/debug") == []
    for body, status in ({"flow": "none"}, 404), ({"flow": 1}, 400), ({"flow": "f", "node": "x"}, 400):
        assert flows.call("POST", "flows/test", body).status == status


class Switcher:
    """A flow that switches the flow "pump" as each message says."""

    def __init__(self, flows, flow="pump"):
        self.flows, self.client, self.count = flows, flows.weir.mqtt(), 0
        flows.deploy("boss", node("show", "debug", property="msg"), *(
            each for state in ("enable", "disable") for each in (
                node(f"in-{state}", "mqtt_in", state, topic=state),
                node(state, "flow_enable", "show", {"error": "show"}, flow=flow, state=state))))

    def ask(self, state, payload=""):
        self.client.publish(state, payload, qos=1)
        return self.outcome()

    def outcome(self):
        self.count += 1
        msg = self.flows.wait_debug("boss", self.count)[-1]
        return msg["error"]["code"] if "error" in msg else msg["metadata"]["flow_enable"]


def test_a_flow_switches_another_and_leaves_its_version(flows):
    flows.deploy("pump", *echo(1))
    boss = Switcher(flows)
    for state in "disable", "enable":
        assert boss.ask(state) == {"flow": "pump", "enabled": state == "enable", "changed": True}
        pump = flows.get("flows/pump")
        assert (pump["enabled"], pump["version"]) == (state == "enable", 1)


def test_a_flow_cannot_enable_one_that_is_unconfirmed_or_no_longer_valid(flows):
    flows.deploy("pump", TRIGGER, node("it", "mqtt_out", broker="local"), query="", enabled=False)
    boss = Switcher(flows)
    assert boss.ask("disable")["changed"] is False
    assert boss.ask("enable") == "not_approved"
    flows.deploy("pump", TRIGGER, node("it", "set_variable", path="flow.n", value={"expr": "abs(2)"}),
                 enabled=False)
    # As if another release had saved it. A text needs none of the checksum that ends a blob.
    with flows.weir.down("apid"), closing(sqlite3.connect(flows.weir.data_dir / "apid.db")) as store, store:
        store.execute("UPDATE objects SET doc = replace(substr(doc, 1, length(doc) - 8), 'abs(', 'gone(')"
                      " WHERE id = 'pump'")
    assert boss.ask("enable") == "invalid"
    assert place(flows.call("POST", "flows/pump/enable").json)[:2] == ("invalid", "it")


def test_a_function_that_a_flow_calls_cannot_be_deleted(flows):
    flows.api.call("POST", "/udf/lua", {"id": "twice", "script": "function twice(n) return 2 * n end"})
    flows.deploy("pump", TRIGGER, node("it", "set_variable", path="flow.n", value={"expr": "twice(2)"}))
    refusal = flows.api.call("DELETE", "/udf/lua/twice")
    assert refusal.status == 400 and "pump" in refusal.text
    flows.deploy("pump", TRIGGER, node("it", "log", text="twice"))
    assert flows.api.call("DELETE", "/udf/lua/twice").status < 300


def test_a_switch_waits_for_apid(flows):
    flows.deploy("pump", *echo(1))
    boss = Switcher(flows)
    with flows.weir.down("apid"):
        boss.client.publish("disable", qos=1)
    wait_until(lambda: not flows.get("flows/pump")["enabled"], "the switch")
    assert boss.outcome()["changed"]


def test_a_switch_is_refused_once_its_target_or_its_right_is_gone(flows):
    flows.deploy("pump", *echo(1))
    boss = Switcher(flows, "{{ msg.payload }}")
    assert boss.ask("disable", "none") == "not_found"

    # The deploy takes its turn, and waits for ruled, before the message can ask for one.
    unconfirmed = json.dumps({**flows.get("flows/boss"), "enabled": False})
    flows.weir.freeze("ruled")
    with closing(HTTPConnection(HOST, flows.api.port)) as deploying:
        deploying.request("PUT", "/api/v1/flows/boss", unconfirmed.encode(),
                          {"Authorization": f"Bearer {flows.api.key}"})
        flows.api.post("publish", {"topic": "disable", "payload": "pump", "qos": 1})
        flows.weir.thaw()
        assert deploying.getresponse().status == 200
    assert boss.outcome() == "conflict" and flows.get("flows/pump")["enabled"]
