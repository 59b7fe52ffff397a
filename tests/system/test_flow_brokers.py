"""mqtt_out to another broker, which is a real Mosquitto."""
import signal

import pytest

from support.calls import QUICK, Calling
from support.flows import Flows


def publishing(flows, mosquitto, connection=None, **config):
    flows.add_connection("far", "mqtt", **{"url": f"mqtt://{mosquitto.address}", **(connection or {})})
    return Calling(flows, "mqtt_out", **{"broker": "far", "qos": 1, **QUICK, **config})


def key_of(message):
    return dict(message.properties["user"])["idempotency-key"]


def test_the_payload_is_published_with_its_key_and_the_message_goes_on(flows, mosquitto):
    reader = mosquitto.reader(version=5)
    call = publishing(flows, mosquitto, {"topic_prefix": "site/7/"}, topic="~/{{ msg.topic }}")
    keys = set()
    for qos, retain, payload, sent in (0, False, "text", b"text"), (1, True, [1], b"[1]"), (2, False, 5,
                                                                                            b"5"):
        call.deploy(qos=qos, retain=retain)
        assert call.passes(payload)["payload"] == payload
        got = reader.receive()
        assert (got.topic, got.payload, got.qos, got.retain) == ("site/7/in", sent, qos, retain)
        keys.add(key_of(got))
    assert len(keys) == 3


def test_a_topic_that_cannot_be_published_gives_bad_topic(flows, mosquitto):
    call = publishing(flows, mosquitto, topic="{{ msg.payload.to }}")
    for topic in "", "a/+", "#", "~/a":
        call.fails("bad_topic", {"to": topic})
    call.passes({"to": "~a"})


def test_refusals_are_not_tried_again(flows, start_mosquitto):
    mosquitto = start_mosquitto("max_qos 1", users={"weir": "right"}, acl="user weir\ntopic write open\n")
    call = publishing(flows, mosquitto, {"username": "weir", "password": "wrong"}, topic="{{ msg.payload }}")
    call.fails("auth", "open", attempts=1)
    flows.api.put("/api/v1/connections/far",
                  {"type": "mqtt", "url": f"mqtt://{mosquitto.address}", "username": "weir",
                   "password": "right"})
    call.passes("open")
    call.fails("auth", "closed", attempts=1)
    call.deploy(qos=2)
    call.fails("limit", "open", attempts=1)
    call.dead_letters(3)


def test_a_silent_broker_gives_timeout_and_an_absent_one_connect_until_the_breaker_opens(flows, mosquitto):
    call = publishing(flows, mosquitto, timeout_ms=1000, retry_attempts=1)
    call.passes()
    mosquitto.process.send_signal(signal.SIGSTOP)
    call.fails("timeout", attempts=1)
    mosquitto.process.send_signal(signal.SIGCONT)
    mosquitto.stop()
    call.deploy(retry_attempts=3)
    for _ in range(5):
        call.fails("connect", attempts=3)
    call.fails("circuit_open")


@pytest.mark.parametrize("max_parallel", [0, 1])
def test_with_late_send_the_backlog_arrives_in_order(flows, mosquitto, max_parallel):
    mosquitto.reader(clean=False).disconnect()
    mosquitto.stop()
    call = publishing(flows, mosquitto, {"proto_ver": "v4"}, late="send", max_parallel=max_parallel)
    call.send(*range(50))
    flows.weir.restart()
    mosquitto.start()
    call.results(50, "out")
    assert [each.json for each in mosquitto.reader(clean=False).drain()][:20] == list(range(20))


def test_mqtts_verifies_the_broker(flows, start_mosquitto, pki):
    mosquitto = start_mosquitto(f"certfile {pki / 'server.pem'}", f"keyfile {pki / 'server.key'}")
    connection = {"type": "mqtt", "url": f"mqtts://{mosquitto.address}"}
    call = publishing(flows, mosquitto, {"url": connection["url"]})
    assert "certificate" in call.fails("connect")["error"]["message"]
    flows.api.put("/api/v1/connections/far", {**connection, "tls": {"cacertfile": str(pki / "ca.pem")}})
    call.passes()


def test_a_private_broker_is_not_dialled(weir, target):
    flows = Flows(weir)
    flows.add_connection("far", "mqtt", url=f"mqtt://localhost:{target.port}")
    error = Calling(flows, "mqtt_out", broker="far").fails("ssrf_blocked", attempts=1)["error"]
    assert "flows.allow_private" in error["message"] and not target.connections


def test_a_test_run_publishes_nothing(flows, target):
    flows.add_connection("far", "mqtt", url=f"mqtt://localhost:{target.port}", topic_prefix="site")
    call = Calling(flows, "mqtt_out", broker="far", topic="~/a")
    sent, = flows.test(*call.nodes(), msg={"payload": 1})["would_send"]
    assert (sent["broker"], sent["topic"]) == ("far", "site/a") and not target.connections
