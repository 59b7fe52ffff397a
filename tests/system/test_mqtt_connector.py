"""The connector to another MQTT broker, against a real Mosquitto."""
import json

import pytest

from support import HOST, free_port, wait_until
from support.delivery import Pipeline, probe

USER = {"username": "weir", "password": "s3cret-word"}


def numbered(count, start=0):
    return [{"n": n} for n in range(start, start + count)]


@pytest.mark.parametrize("version, qos", [("v3", 1), ("v4", 0), ("v4", 2), ("v5", 1)])
def test_rows_arrive_in_order(weir, mosquitto, version, qos):
    reader = mosquitto.reader(qos=1)
    pipeline = Pipeline(weir, "mqtt", {"server": mosquitto.address, "proto_ver": version, "max_inflight": 10},
                        {"topic": "out", "qos": qos}).send(*numbered(300))
    assert [json.loads(reader.receive().payload) for _ in range(300)] == numbered(300)
    pipeline.wait_settled(300)


def test_each_parameter_takes_placeholders_and_a_bad_row_fails_alone(weir, mosquitto):
    reader = mosquitto.reader(version=5)
    pipeline = Pipeline(weir, "mqtt_bridge", {"server": mosquitto.address},
                        {"topic": "out/${t}", "qos": "${q}", "retain": "${r}", "payload": '{"t": "${t}"}'})
    pipeline.send({"t": "#", "q": 1, "r": False}, {"t": "a", "q": 3, "r": False},
                  {"t": 'a"', "q": 2, "r": True})
    message = reader.receive()
    assert (message.topic, message.qos, message.retain) == ('out/a"', 2, True)
    assert json.loads(message.payload) == {"t": 'a"'}
    assert [letter["reason"].split(":")[0] for letter in pipeline.dead_letters(2)] == ["topic", "qos"]


def test_nothing_is_lost_when_the_broker_stops_under_load(start_weir, mosquitto):
    weir = start_weir({"sinkd.workers": 2})
    mosquitto.reader(qos=1, clean=False).close()
    pipeline = Pipeline(weir, "mqtt", {"server": mosquitto.address, "max_inflight": 2, "clientid": "one"},
                        {"topic": "out"})
    pipeline.send(*numbered(10)).wait_settled(10)
    with weir.down("ruled"):
        pipeline.send(*numbered(4990, 10))
    reader = mosquitto.reader(qos=1, clean=False)
    seen = [json.loads(reader.receive().payload)["n"] for _ in range(200)]
    mosquitto.stop()
    pipeline.send(*numbered(100, 5000)).wait_disconnected("cannot connect")
    reader = mosquitto.start().reader(qos=1, clean=False)
    while seen[-1] != 5099:
        seen.append(json.loads(reader.receive().payload)["n"])
    assert list(dict.fromkeys(seen)) == list(range(5100))
    assert sum(worker["calls"] > 0 for worker in weir.api.get("workers")) == 1


def test_rows_wait_for_the_right_password(weir, start_mosquitto):
    mosquitto = start_mosquitto(users={USER["username"]: USER["password"]})
    reader = mosquitto.reader(**USER)
    pipeline = Pipeline(weir, "mqtt", {"server": mosquitto.address, **USER, "password": "wrong-word"},
                        {"topic": "out"}).send({"n": 1})
    pipeline.wait_disconnected("not authorized")
    weir.api.put("connectors/mqtt:out", {"server": mosquitto.address, **USER})
    assert json.loads(reader.receive().payload) == {"n": 1}
    assert "-word" not in weir.log + weir.api.call("GET", "connectors").text


def test_what_the_broker_refuses_is_not_counted_as_delivered(weir, start_mosquitto):
    mosquitto = start_mosquitto("max_packet_size 200", "max_inflight_messages 2",
                                acl="topic readwrite out/ok")
    pipeline = Pipeline(weir, "mqtt", {"server": mosquitto.address, "proto_ver": "v5"}, {"topic": "out/${t}"},
                        max_retries=1)
    pipeline.send({"t": "ok", "big": "x" * 200}, {"t": "no"}, *[{"t": "ok"}] * 50).wait_settled(50, 2)
    too_large, denied = (letter["reason"] for letter in pipeline.dead_letters(2))
    assert "at most 200 bytes" in too_large and "not authorized" in denied


def test_tls_verifies_the_broker_and_shows_a_certificate(weir, start_mosquitto, pki):
    port = free_port()
    mosquitto = start_mosquitto(f"listener {port} {HOST}", f"cafile {pki / 'ca.pem'}",
                                "require_certificate true",
                                f"certfile {pki / 'server.pem'}", f"keyfile {pki / 'server.key'}")
    reader, server = mosquitto.reader(), f"{HOST}:{port}"
    ssl = {"enable": True, "cacertfile": (pki / "ca.pem").read_text(), "certfile": str(pki / "client.pem"),
           "keyfile": str(pki / "client.key"), "password": "unlock"}
    for change, reason in [({"cacertfile": None}, "certificate"), ({"password": "no"}, "ssl.keyfile"),
                           ({"server_name_indication": "other.test"}, "mismatch"),
                           ({"certfile": None, "keyfile": None}, "")]:
        assert reason in probe(weir, "mqtt", server=server, ssl={**ssl, **change})
    unverified = {**ssl, "cacertfile": None, "verify": "verify_none"}
    assert probe(weir, "mqtt", server=server, ssl=unverified) is None
    row = {"text": "x" * 300_000}
    Pipeline(weir, "mqtt", {"server": server, "ssl": ssl}, {"topic": "out"}).send(row)
    assert json.loads(reader.receive().payload) == row


def test_an_idle_connection_is_kept_alive(weir, start_mosquitto, tmp_path):
    log = tmp_path / "log"
    mosquitto = start_mosquitto("log_type debug", f"log_dest file {log}")
    Pipeline(weir, "mqtt", {"server": mosquitto.address, "keepalive": "1s", "clientid_prefix": "plant-"},
             {"topic": "out"}).send({}).wait_settled(1)
    wait_until(lambda: "PINGREQ from plant-" in log.read_text(), "a ping")
