"""$events/... as rule sources, and the figures under $SYS."""
import json

import pytest

from support import republish, wait_until
from support.mqtt import Will
from support.packets import PUBACK, PUBREC


class Rows:
    """The rows of a rule over some events. It acts through HTTP, so watching makes no events of its own."""

    def __init__(self, weir, target, *sources, where="true", **fields):
        self.target, self.seen = target, 0
        self.action = weir.api.add_http_action("rows", target.url, resource_opts={"inflight_window": 1})
        sources = ", ".join(f'"$events/{each}"' for each in sources)
        self.rule = weir.api.add_rule(f"SELECT * FROM {sources} WHERE {where}", self.action, **fields)

    def take(self, count=1):
        self.seen += count
        return [request.json for request in self.target.wait_for(self.seen)[self.seen - count:self.seen]]

    def expect(self, *names):
        """The next row's values for these columns."""
        row, = self.take()
        return tuple(row[name] for name in names)


def test_a_session_makes_its_events_in_order_with_the_listed_columns(weir, target):
    rows = Rows(weir, target, "#")
    client = weir.mqtt("pump", version=5, keep_alive=30, properties={"session_expiry": 60})
    client.subscribe("t/#", qos=1)
    client.publish("t/1", "hello", 1)
    client.receive()
    client.publish("nobody", "x")
    client.subscribe("t/#", no_local=True)
    client.publish("t/2", "mine")
    client.unsubscribe("t/#")
    client.disconnect()

    events = rows.take(16)
    assert [row["event"] for row in events if row["event"] != "client.check_authz_complete"] == [
        "client.check_authn_complete", "client.connack", "client.connected", "session.subscribed",
        "message.delivered", "message.acked", "message.dropped", "session.subscribed", "delivery.dropped",
        "session.unsubscribed", "client.disconnected"]
    listed = {each["title"]: each["columns"] for each in weir.api.get("rule_events")}
    assert [each["fields"] for each in weir.api.get("/api/v1/rules/sources")] == list(listed.values())
    for row in events:
        assert (sorted(row), row["clientid"]) == (sorted(listed[row["event"]]), "pump")

    expected = {
        "client.check_authn_complete": {"reason_code": "success", "is_anonymous": True},
        "client.connected": {"keepalive": 30, "proto_ver": 5, "expiry_interval": 60, "clean_start": True,
                             "sockname": f"127.0.0.1:{weir.mqtt_port}"},
        "message.acked": {"topic": "t/1", "payload": "hello", "qos": 1, "from_clientid": "pump"},
        "message.dropped": {"topic": "nobody", "reason": "no_subscribers", "peerhost": "127.0.0.1"},
        "delivery.dropped": {"topic": "t/2", "reason": "no_local"},
        "client.disconnected": {"reason": "normal"},
    }
    last = {row["event"]: row for row in events}
    for event, columns in expected.items():
        assert {name: last[event][name] for name in columns} == columns


def test_a_disconnect_says_why(weir, target):
    rows = Rows(weir, target, "client/disconnected", "client_disconnected")
    weir.mqtt("a").close()
    assert rows.expect("clientid", "reason") == ("a", "tcp_closed")
    for clean in False, False, True:
        weir.mqtt("b", clean=clean)
    weir.api.delete("clients/b")
    assert [row["reason"] for row in rows.take(3)] == ["takenover", "discarded", "kicked"]
    weir.mqtt("c").send(b"\x00\x00")
    assert rows.expect("reason")[0] in ("malformed_packet", "protocol_error")
    weir.mqtt("d", keep_alive=1)
    assert rows.expect("clientid", "reason") == ("d", "keepalive_timeout")


def test_refusals_are_events(weir, target):
    rows = Rows(weir, target, "client/connack", "auth/check_authz_complete")
    weir.mqtt_socket().connect("forger", will=Will("$SYS/x"))
    assert rows.expect("clientid", "reason_code") == ("forger", "not_authorized")
    weir.mqtt("c").publish("$SYS/x")
    assert rows.expect("reason_code") == ("success",)
    assert rows.expect("action", "topic", "result") == ("publish", "$SYS/x", "deny")


def test_what_is_dropped_says_why(start_weir, target):
    weir = start_weir({"session.max_offline_queue": 1})
    rows = Rows(weir, target, "delivery_dropped", "message_dropped")
    away, sender = weir.mqtt("away", clean=False), weir.mqtt("sender")
    away.subscribe("t", qos=1)
    away.disconnect()
    sender.publish("t", "zero")
    assert rows.expect("reason", "clientid", "from_clientid") == ("qos0_msg", "away", "sender")
    sender.publish_all("t", ["kept", "one too many"], 1)
    assert rows.expect("reason", "payload") == ("queue_full", "one too many")
    sender.send(sender.publish_packet("t", "twice", 2, id=7) * 2)
    sender.expect(PUBREC)
    assert [row["reason"] for row in rows.take(2)] == ["queue_full", "packet_identifier_inuse"]


def test_a_message_that_is_never_acknowledged_makes_no_event(weir, target):
    rows = Rows(weir, target, "message_acked")
    client = weir.mqtt()
    client.subscribe("t", qos=1)
    client.publish_all("t", ["ignored", "taken"], 1)
    client.receive(False)
    client.acknowledge(PUBACK, client.receive(False).id)
    client.disconnect()
    assert rows.expect("payload") == ("taken",)
    assert weir.api.rule_metrics(rows.rule)["matched"] == 1


def test_events_about_republished_events_end(weir):
    rule = weir.api.add_rule('SELECT topic FROM "$events/message_delivered", "$events/message_acked", '
                             '"$events/message_dropped"', republish("echo", qos=1), republish("nobody"))
    client = weir.mqtt()
    client.subscribe("t", "echo", qos=1)
    for _ in range(2):
        client.publish("t", "x")
        assert [client.receive().topic, json.loads(client.receive().payload)] == ["t", {"topic": "t"}]
    assert weir.api.rule_metrics(rule)["matched"] == 2


def test_events_survive_a_crash_of_the_broker(weir, target):
    rows = Rows(weir, target, "client_connected")
    with weir.down("ruled"):
        weir.mqtt("early").publish("t", "its commit covers the event", 1, retain=True)
        weir.kill("mqttd")
    assert rows.expect("clientid") == ("early",)


def test_another_daemons_alarm_is_an_event(weir, target, start_target):
    rows = Rows(weir, target, "sys/+", where="name = 'action_unavailable:http:flaky'")
    flaky = start_target()
    weir.api.add_rule('SELECT * FROM "t"', weir.api.add_http_action("flaky", flaky.url))
    flaky.stop()
    weir.mqtt().publish("t", "{}", 1)
    assert rows.expect("event", "details") == ("alarm.activated", {"daemon": "ruled"})
    flaky.start()
    event, start, end = rows.expect("event", "activated_at", "deactivated_at")
    assert event == "alarm.deactivated" and start <= end


def test_dry_runs_take_every_event(weir):
    for each in weir.api.get("rule_events"):
        sql = f'SELECT * FROM "{each.get("alias", each["event"])}"'
        row = weir.api.post("rule_test", {"sql": sql, "event_type": each["event_type"]})["output"]
        assert (sorted(row), row["event"]) == (sorted(each["columns"]), each["title"])
        assert {name for name, sample in row.items() if sample is None} <= {"mountpoint"}

    def trial(status=200, **context):
        sql = 'SELECT clientid, reason FROM "$events/client_disconnected"'
        return weir.api.post("rule_test", {"sql": sql, "dialect": "emqx", "context": context}, status=status)
    kicked = trial(event_type="client_disconnected", reason="kicked")
    assert kicked == {"clientid": "c_emqx", "reason": "kicked"}
    trial(412, event_type="client_connected")
    assert "event_type" in trial(400, event_type="sunrise")["message"]
    assert "colour" in trial(400, event_type="client_connected", colour="red")["message"]


def test_a_subscriber_gets_the_figures_at_once(broker):
    client = broker.mqtt()
    client.publish("t", "12345", retain=True)
    client.subscribe("#")
    assert [message.topic for message in client.drain()] == ["t"]
    client.subscribe("$SYS/#")
    figures = {message.topic.removeprefix("$SYS/broker/"): message.payload for message in client.drain()}
    expected = {"clients/connected": b"1", "subscriptions/count": b"2", "retained messages/count": b"1",
                "publish/messages/received": b"1", "publish/bytes/sent": b"5", "messages/received": b"4"}
    assert {name: figures[name] for name in expected} == expected


@pytest.mark.parametrize("prefix", ["", "$share/all/"])
def test_the_figures_are_renewed_unseen_by_rules(start_weir, prefix):
    weir = start_weir({"sys.interval": "20ms"})
    rule = weir.api.add_rule('SELECT * FROM "$SYS/#", "$events/message_delivered", "$events/message_dropped"')
    client = weir.mqtt()
    client.subscribe(prefix + "$SYS/broker/clients/connected")
    weir.mqtt()
    wait_until(lambda: client.receive().payload == b"2", "the new count")
    assert weir.api.rule_metrics(rule)["matched"] == 0
    assert weir.api.get("mqtt/retainer/messages")["data"] == []
