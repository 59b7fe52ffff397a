"""What each block of a flow does with a message, and the documents that are refused."""
from contextlib import closing

import pytest

from support import Weir
from support.flows import Flows, chain, node

IN = node("in", "flow_input")
PAYLOAD = {"path": "msg.payload"}


@pytest.fixture(scope="module")
def shared():
    with closing(Weir()) as weir:
        yield Flows(weir.start())


def change(id="change", **paths):
    """change(payload__a=value) sets msg.payload.a."""
    return node(id, "change", set=[{"path": "msg." + path.replace("__", "."), "value": value}
                                   for path, value in paths.items()])


def left(result, id):
    """The port and payload of each message that has left the node."""
    return [(step["port"], step["msg"].get("payload")) for step in result["steps"] if step["node"] == id]


def through(flows, block, payload, **msg):
    return left(flows.test(*chain(IN, block), msg={"payload": payload, **msg}), block["id"])


def each_through(flows, block, payloads):
    return left(flows.test(*chain(IN, node("each", "split"), block), msg={"payload": payloads}), block["id"])


def repeated(times):
    return {"template": "{{ msg.payload }}" * times}


def errors(result):
    return [step["msg"]["error"] for step in result["steps"] if step["port"] == "error"]


def test_a_publish_is_chosen_changed_and_published_with_a_key(shared):
    shared.deploy("hot", node("in", "mqtt_in", "hot", topic="plant/+"),
                  node("hot", "switch", wires={"yes": "mark"},
                       cases=[{"port": "yes", "when": "msg.payload.t > 9"}]),
                  *chain(change("mark", payload__by={"path": "msg.originator"},
                                payload__via={"path": "msg.actor"}),
                         node("out", "mqtt_out", broker="local", topic="hot/{{ msg.topic }}", qos=1)))
    client = shared.weir.mqtt("press", version=5)
    client.subscribe("hot/#", qos=1)
    client.publish_all("plant/1", [{"t": 1}, {"t": 10}], qos=1)
    message = client.receive()
    assert (message.topic, message.payload) == ("hot/plant/1", b'{"t":10,"by":"press","via":"device"}')
    assert "idempotency-key" in str(message.properties)
    assert shared.counters("hot", "hot") == {"in": 2, "out": 2, "error": 0, "too_old": 0}


def test_a_payload_that_no_block_changes_leaves_as_it_came(shared):
    shared.deploy("same", *chain(node("in", "mqtt_in", topic="same/in"),
                                 node("out", "mqtt_out", broker="local", topic="same/out")))
    client = shared.weir.mqtt()
    client.subscribe("same/out")
    payloads = [b'{ "n": 1.10, "big": 123456789012345678901234 }', b"plain", b"\xff\x00", b"", b"true",
                b"1.50"]
    client.publish_all("same/in", payloads)
    assert [client.receive().payload for _ in payloads] == payloads


@pytest.mark.parametrize("all, payload, ports",
                         [(False, 7, ["a"]), (True, 7, ["a", "b"]), (True, 0, ["else"])])
def test_switch_takes_the_first_case_or_all_or_else(shared, all, payload, ports):
    cases = [{"port": "a", "when": "msg.payload > 5"}, {"port": "b", "when": "msg.payload BETWEEN 1 AND 9"}]
    assert [port for port, _ in through(shared, node("s", "switch", cases=cases, all=all), payload)] == ports


def test_change_sets_each_kind_of_value_in_order_and_removes_with_null(shared):
    block = change(payload__a__b={"const": [1, 2]}, payload__a__b__0={"expr": "upper(msg.topic)"},
                   payload__gone=None,
                   payload__text={"template": "{{msg.payload.a.b[1]}}/{{ msg.none }}/{{ msg.raw }}"},
                   payload__copy={"path": "msg.payload.a.b"}, payload__never__there={"const": None})
    assert through(shared, block, {"gone": 1}, topic="t", raw="{{ msg.topic }}") == [
        ("out", {"a": {"b": ["T", 2]}, "text": "2//{{ msg.topic }}", "copy": ["T", 2]})]


def test_change_alters_neither_a_part_that_it_has_copied_nor_what_another_branch_sees(shared):
    block = change(payload__a__x={"const": 1}, payload__kept={"path": "msg.payload.a"},
                   payload__a__y=None, payload__a__z={"const": 2})
    payload = {"a": {"x": 0, "y": 0, "z": 0}}
    result = shared.test(node("in", "mqtt_in", wires={"out": ["change", "other"]}, topic="t"), block,
                         node("other", "log"), msg={"payload": payload})
    assert left(result, "change") == [("out", {"a": {"x": 1, "z": 2}, "kept": {"x": 1, "y": 0, "z": 0}})]
    assert left(result, "other") == [("out", payload)]


@pytest.mark.parametrize("settings, values, passed", [
    ({}, [1, 1.0, "a", "a", {"b": 1}, {"b": 1}, 2], [1, "a", {"b": 1}, 2]),
    ({"first": False}, [1, 1, 2], [2]),
    ({"deadband": 1}, [10, 10.5, 11, 11.5, 10], [10, 11.5, 10]),
    ({"deadband": 1, "hysteresis": 2}, [10, 12, 10, 8, 6], [10, 12, 8, 6]),
    ({"key": {"expr": "msg.payload mod 2"}}, [1, 2, 1, 2, 3], [1, 2, 3])])
def test_on_change_passes_only_what_has_changed_enough(shared, settings, values, passed):
    ports = each_through(shared, node("c", "on_change", **settings), values)
    assert [value for port, value in ports if port == "out"] == passed
    assert len(ports) == len(values)


def test_rate_limit_drops_the_excess_of_each_key(shared):
    block = node("r", "rate_limit", rate=2, per_ms=60000, key={"expr": "msg.payload > 10"})
    assert each_through(shared, block, [1, 2, 3, 11]) == [("out", 1), ("out", 2), ("dropped", 3), ("out", 11)]


@pytest.mark.parametrize("whole, again", [([[1, 2], [3]], None), ({"a": {"x": 1}, "b": [2]}, None),
                                          (["a\r\nb\n"], ["a\nb"])])
def test_join_puts_together_what_splits_took_apart(shared, whole, again):
    result = shared.test(*chain(IN, node("s1", "split"), node("s2", "split"), node("wait", "delay", ms=5),
                                node("j2", "join"), node("j1", "join")), msg={"payload": whole})
    assert left(result, "j1")[-1] == ("out", again or whole)
    assert "parts" not in result["steps"][-1]["msg"]


def test_join_counts_messages_by_name_and_gives_up_the_rest_in_time(shared):
    block = node("j", "join", count=2, name={"path": "msg.payload.k"})
    a1, a2, b, c = {"k": "a", "v": 1}, {"k": "a", "v": 2}, {"k": "b"}, {"k": "c"}
    assert [each for each in each_through(shared, block, [a1, a2, b, c]) if each[0]] == [
        ("out", {"a": a2, "b": b}), ("timeout", {"c": c})]


def test_a_function_reads_variables_and_chooses_its_port(shared):
    code = "if msg.payload == 0 then return nil end\nmsg.payload = msg.payload * flow.k\nreturn msg, 'big'"
    result = shared.test(*chain(IN, node("k", "set_variable", path="flow.k", value={"const": 3}),
                                node("s", "split"),
                                node("f", "function", code=code, ports=["big"])), msg={"payload": [0, 2]})
    assert left(result, "f") == [(None, 0), ("big", 6)]


def test_a_link_call_goes_on_at_the_port_that_is_returned(shared):
    result = shared.test(*chain(IN, node("call", "link_call", target="twice", returns=["out", "done"])),
                         *chain(node("link", "link_in", name="twice"),
                                change(payload={"expr": "msg.payload * 2"}),
                                node("back", "link_out", mode="return", name="done")), msg={"payload": 4})
    assert left(result, "call")[-1] == ("done", 8)


def test_catch_takes_errors_without_a_wire_but_not_its_own(shared):
    bad = {"expr": "1 / msg.payload"}
    result = shared.test(node("in", "flow_input", ["loose", "wired"]), change("loose", a=bad),
                         {**change("wired", a=bad), "wires": {"error": ["seen"]}}, node("seen", "debug"),
                         *chain(node("catch", "catch"), node("log", "log", text="{{ msg.error.node }}"),
                                change("again", a=bad)), msg={"payload": 0})
    assert [(entry["node"], entry["level"]) for entry in result["log"]] == [
        ("loose", "err"), ("log", "info"), ("again", "err")]
    assert result["log"][1]["text"] == "loose" and len(result["debug"]) == 1


def test_a_test_run_sends_stores_and_waits_for_nothing(shared):
    nodes = chain(IN, node("v", "set_variable", path="global.trial.persist:a", value=PAYLOAD),
                  node("wait", "delay", ms=3_600_000), node("t", "timer", name="trial"),
                  node("e", "emit_event", kind="trial"),
                  node("out", "mqtt_out", broker="local", topic="trial"))
    client = shared.weir.mqtt()
    client.subscribe("trial")
    result = shared.test(*nodes, msg={"payload": 5})
    assert [(each["node"], each.get("ms") or each.get("data") or each["payload"])
            for each in result["would_send"]] == [
        ("t", 60000), ("e", {"value": 5}), ("out", "5")]
    assert result["variables"]["global"]["trial"] == {"persist:a": 5}
    assert "trial" not in shared.get("variables") and not shared.get("timers")["data"]
    client.publish("trial", "marker")
    assert client.receive().payload == b"marker"


def test_a_response_keeps_values_as_values_and_only_the_first_is_sent(shared):
    block = node("r", "http_response", body="template",
                 template='{"a": {{ msg.payload }}, "b": "<{{ msg.payload }}>"}',
                 headers=[{"name": "X-Topic", "value": "{{ msg.topic }}"},
                          {"name": "location", "value": "/"}])
    result = shared.test(*chain(IN, block, node("again", "http_response")),
                         msg={"payload": '"1"', "topic": "t", "statusCode": 201})
    (sent,) = result["would_send"]
    assert (sent["status"], sent["headers"]) == (201, {"content-type": "application/json", "x-topic": "t"})
    assert sent["body"] == r'{"a": "\"1\"", "b": "<\"1\">"}'
    assert [error["code"] for error in errors(result)] == ["reply_sent"]


DOUBLE = [change(f"d{n}", a={"path": "msg"}, b={"path": "msg"}) for n in range(30)]
FAILURES = [
    ("function_error", [change(a={"expr": "msg.payload / 0"})], {"payload": 1}),
    ("function_error", [node("x", "function", code="error('no')")], {}),
    ("function_error", [node("x", "function", code="return 1")], {}),
    ("function_error", [node("x", "function", code="return msg, 'unknown'")], {}),
    ("bad_topic", [node("x", "mqtt_out", broker="local")], {"topic": ""}),
    ("bad_topic", [node("x", "mqtt_out", broker="local")], {"topic": "a/#"}),
    ("bad_topic", [node("x", "mqtt_out", broker="local")], {"topic": "~/a"}),
    ("bad_topic", [node("x", "mqtt_out", broker="local")], {"topic": "$SYS/a"}),
    ("limit", [node("x", "http_response", max_bytes=2)], {"payload": "abc"}),
    ("invalid_value", [node("x", "http_response")], {"statusCode": 199}),
    ("invalid_value", [node("x", "http_response", headers=[{"name": "x-a", "value": "{{ msg.topic }}"}])],
     {"topic": "a\r\nb"}),
    ("invalid_value", [node("x", "emit_event", kind="{{ msg.topic }}")], {"topic": "Bad"}),
    ("rate_limited", [node("s", "split"), node("x", "emit_event", kind="many")], {"payload": [0] * 1001}),
    ("invalid_value", [node("v", "set_variable", path="flow.a", value={"const": 1}),
                       node("x", "set_variable", path="flow.a.b", value={"const": 1})], {}),
    ("limit", [node("x", "set_variable", path="flow.a", value=repeated(11))], {"payload": "x" * 100_000}),
    ("limit", [node("x", "set_variable", path="global.a", value=repeated(42))], {"payload": "x" * 100_000}),
    ("invalid_value", [node("x", "timer", name="t")], {"ms": -1}),
    ("not_configured", [node("x", "flow_enable", flow="{{ msg.none }}")], {}),
    ("not_configured", [node("x", "run_flow", flow="{{ msg.none }}")], {}),
    ("invalid_value", [node("x", "run_flow", flow="{{ msg.topic }}")], {"topic": "absent"}),
    ("invalid_value", [node("x", "split")], {"payload": 1}),
    ("limit", [node("x", "split")], {"payload": [0] * 10001}),
    ("invalid_value", [node("x", "join")], {}),
    ("invalid_value", [node("x", "on_change", value={"path": "msg.none"})], {}),
    ("limit", DOUBLE, {}),
]


@pytest.mark.parametrize("code, nodes, msg", FAILURES,
                         ids=[f"{n[-1]['type']}-{code}" for code, n, _ in FAILURES])
def test_a_block_fails_with_its_code(shared, code, nodes, msg):
    assert [entry["code"] for entry in shared.test(*chain(IN, *nodes), msg=msg)["log"]] == [code]


def test_a_link_that_never_returns_times_out(shared):
    result = shared.test(*chain(IN, node("call", "link_call", target="hole")),
                         node("link", "link_in", name="hole"))
    assert [error["code"] for error in errors(result)] == ["timeout"]


def test_a_run_ends_after_ten_thousand_steps(shared):
    result = shared.test(node("in", "flow_input", "wait"), node("wait", "delay", "wait", ms=1))
    assert result["truncated"] and "10,000 steps" in result["log"][0]["text"]


@pytest.mark.parametrize("bad, field", [
    (node("x", "nonsense"), "type"),
    (node("x", "log", colour=1), "colour"),
    (node("x", "log", text="{{ msg.a"), "text"),
    (node("x", "log", text="{{ payload }}"), "text"),
    (node("x", "log", "absent"), "wires.out"),
    (node("x", "log", "in"), "wires.out"),
    (node("x", "debug", "x"), "wires.out"),
    (node("x", "delay", ms=-1), "ms"),
    (node("x", "http_response", status=101), "status"),
    (node("x", "flow_input"), "type"),
    (node("x", "mqtt_in", topic="a/#/b"), "topic"),
    (node("x", "switch", cases=[{"port": "a", "when": "t > 1"}]), "cases[0].when"),
    (node("x", "switch", cases=[{"port": "a", "when": "lag(msg.t) > 1"}]), "cases[0].when"),
    (node("x", "switch", cases=[{"port": "a", "when": "msg.t 1"}]), "cases[0].when"),
    (node("x", "switch", cases=[{"port": "error", "when": "true"}]), "cases[0].port"),
    (node("x", "change", set=[{"path": "flow.a", "value": PAYLOAD}]), "set[0].path"),
    (node("x", "change", set=[{"path": "msg.a", "value": 1}]), "set[0].value"),
    (node("x", "set_variable", path="flow"), "path"),
    (node("x", "function", code="return )"), "code"),
    (node("x", "schedule"), "every_ms"),
    (node("x", "schedule", cron="* * * * *", timezone="Mars/Base"), "timezone"),
    (node("x", "event", source="client", kind="left"), "kind"),
    (node("x", "emit_event", kind="Bad"), "kind"),
    (node("x", "flow_enable", flow="bad"), "flow"),
    (node("x", "http_response", headers=[{"name": "x-forwarded-for", "value": "a"}]), "headers[0].name")])
def test_a_bad_document_is_refused_with_its_node_and_field(shared, bad, field):
    fault = shared.refusal("bad", IN, bad)
    assert (fault["code"], fault["node"], fault["field"]) == ("invalid", "x", field)


@pytest.mark.parametrize("type, field, most, others", [
    ("log", "text", 512, {}), ("mqtt_out", "topic", 256, {"broker": "local"}),
    ("http_response", "template", 4096, {}), ("webhook", "topic", 256, {"endpoint": "e"}),
    ("http_request", "path", 1024, {"endpoint": "e"}), ("http_request", "template", 4096, {"endpoint": "e"})])
def test_a_templates_length_is_counted_in_characters(shared, type, field, most, others):
    def tried(length):
        nodes = [IN, node("x", type, **{field: "温" * length}, **others)]
        return shared.call("POST", "flows/test", {"flow": {"nodes": nodes}})

    assert tried(most).status == 200 and f"at most {most} characters" in tried(most + 1).json["message"]


def test_a_loop_of_wires_needs_a_delay(shared):
    assert shared.refusal("loop", node("a", "log", "b"), node("b", "log", "a"))["code"] == "cycle_sync"
    assert shared.refusal("loop", node("a", "delay", wires={"error": "a"}, ms=1))["code"] == "cycle_sync"
    shared.deploy("loop", node("a", "log", "b"), node("b", "delay", "a", ms=1))


def test_every_block_and_setting_is_described(shared):
    for block in shared.get("flow-blocks"):
        assert block["doc"] and "error" in block["ports"]
        assert all(each.get("description") for each in block["config"].get("properties", {}).values()), block
