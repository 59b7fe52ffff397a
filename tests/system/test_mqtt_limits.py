"""Large, slow and idle clients cost bounded memory and time, and nobody else pays."""
import contextlib
import sys
import time
from pathlib import Path

import pytest

from support import wait_until
from support.access import farewell
from support.local import BUILD, HOST
from support.packets import PINGREQ, PINGRESP, PUBACK, packet

MIB = 1 << 20
MQTTD = BUILD / "mqttd/mqttd"


def memory(broker):
    status = Path(f"/proc/{broker.pid('mqttd')}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def is_served(broker):
    with contextlib.suppress(ConnectionError):
        return broker.mqtt_socket().connect().reason == 0


def test_names_may_be_as_long_as_mqtt_allows_and_packets_large(broker):
    topic, payload = "t" * 65535, bytes(range(256)) * (15 * MIB // 256)
    subscribers = [broker.mqtt(name * 65535, username="u" * 65535, clean=name == "a") for name in "ab"]
    for each in subscribers:
        each.subscribe(topic, qos=1)
    broker.mqtt().publish_all(topic, [b"before", payload, b"after"], 1)
    for each in subscribers:
        each.send(packet(PINGREQ))  # its answer must not land inside the payload
        assert all(each.receive().payload == sent for sent in (b"before", payload, b"after"))


def test_a_declared_size_costs_nothing_until_it_arrives(broker):
    before = memory(broker)
    for _ in range(100):
        broker.mqtt().send(b"\x30\xff\xff\xff\x06" + bytes(1000))
    broker.mqtt().ping()
    assert memory(broker) - before < 20 * MIB


def test_a_client_that_never_finishes_connect_is_closed(broker):
    mute, halting = broker.mqtt_socket(), broker.mqtt_socket()
    halting.send(halting.connect_packet()[:-1])
    for each in mute, halting:
        each.socket.settimeout(60)
        assert each.read_until_closed() == []


def test_a_slow_client_that_is_still_sending_gets_to_read_why_it_was_closed(broker):
    client = broker.mqtt(version=5)
    client.send(client.connect_packet())
    for _ in range(60):  # for longer than a silent one is waited for
        client.send(packet(PINGREQ))
        time.sleep(0.1)
    assert farewell(client) == 0x82


def test_a_subscriber_that_never_reads_has_a_bounded_queue_and_slows_nobody(broker):
    deaf, keen, publisher = broker.mqtt(), broker.mqtt(), broker.mqtt()
    for each in deaf, keen:
        each.subscribe("t")
    for number in range(100):
        publisher.publish_all("t", [b"%02d" % number + bytes(10_000)] * 40)
        assert all(keen.receive().payload.startswith(b"%02d" % number) for _ in range(40))
    assert "dropped a QoS 0 message" in broker.log

    publisher.publish("t", "newest", 1)
    first = deaf.receive().payload
    assert first.startswith(b"00") and len(first) == 10_002


def test_max_qos0_backlog_bounds_what_waits(start_weir):
    broker = start_weir({"session.max_qos0_backlog": 2}, only=["mqttd"])
    client, publisher = broker.mqtt(version=5, properties={"receive_maximum": 1}), broker.mqtt()
    client.subscribe("t", qos=1)
    for payloads, qos in ("ab", 1), ("cdef", 0), ("g", 1):
        publisher.publish_all("t", payloads, qos)
    assert b"".join(client.receive().payload for _ in range(5)) == b"abcdg"


def test_a_client_that_asks_and_never_reads_is_no_longer_read(broker):
    client, pings = broker.mqtt(), packet(PINGREQ) * (MIB // 2)
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(200):
            client.send(pings)
    broker.mqtt().ping()
    assert client.read().kind == PINGRESP


@pytest.mark.parametrize("clean", [True, False])
def test_a_slow_new_subscriber_gets_every_retained_message(broker, clean):
    publisher, topics = broker.mqtt(), {f"r/{number}" for number in range(50_000)}
    publisher.send(b"".join(publisher.publish_packet(topic, bytes(200), retain=True) for topic in topics))
    publisher.ping()
    client = broker.mqtt(clean=clean)
    client.subscribe("r/#", qos=1)
    publisher.publish("r/0", "newer", 1)
    assert {client.receive().topic for _ in topics} == topics
    assert client.receive().payload == b"newer"


def test_replaced_retained_messages_count_against_the_queue_that_still_holds_them(broker):
    client, publisher = broker.mqtt(version=5, properties={"receive_maximum": 1}), broker.mqtt()
    client.subscribe("first", qos=1)
    publisher.publish_all("first", "ab", 1)  # the second waits, and all else behind it
    for _ in range(70):
        publisher.publish("large", bytes(MIB), retain=True)
        publisher.ping()
        reasons = client.subscribe("large")
        client.unsubscribe("large")
    assert reasons == [0x97]


def test_one_subscribe_cannot_ask_for_the_retained_messages_without_end(broker):
    broker.mqtt().publish("large", bytes(MIB), 1, retain=True)
    client = broker.mqtt(clean=False)
    client.subscribe(*["large"] * 100, qos=1)
    assert "sent no retained messages" in broker.log
    assert len(client.receive().payload) == MIB


def test_an_unacknowledged_message_is_passed_by_only_so_many(start_weir):
    broker = start_weir({"session.max_qos0_backlog": 100_000}, only=["mqttd"])
    client, publisher = broker.mqtt(version=5, properties={"receive_maximum": 2}), broker.mqtt()
    client.subscribe("t", qos=1)
    publisher.publish_all("t", "abc", 1)
    publisher.send(publisher.publish_packet("t") * 65_535)
    publisher.ping()
    first, _ = client.receive(acknowledge=False), client.receive()
    for _ in range(65_533):
        client.receive()
    assert client.drain() == []
    client.acknowledge(PUBACK, first.id)
    assert len(client.drain()) == 3


def test_at_the_file_limit_it_refuses_and_goes_on(make_weir):
    broker = make_weir(only=["mqttd"])
    broker.launch("prlimit", "--nofile=64:64", MQTTD, "--config", broker.config)
    wait_until(lambda: is_served(broker), "mqttd to listen")
    first = broker.mqtt()
    assert not all(is_served(broker) for _ in range(64))
    assert first.publish("t", "x", 1, retain=True).reason == 0
    first.disconnect()
    wait_until(lambda: is_served(broker), "room for another")
    assert "open files" in broker.log


def test_max_connections_is_kept(start_weir):
    broker = start_weir({"listeners.tcp.max_connections": 2}, only=["mqttd"])
    assert [bool(is_served(broker)) for _ in range(3)] == [True, True, False]


ACTIVATE = """import os, socket, sys
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
os.dup2(os.dup(listener.fileno()), 3)
os.execve(sys.argv[3], sys.argv[3:], {**os.environ, "LISTEN_PID": str(os.getpid()), "LISTEN_FDS": "1"})
"""


def test_it_takes_a_socket_from_the_service_manager(make_weir):
    broker = make_weir(only=["mqttd"])
    activate = sys.executable, "-c", ACTIVATE, HOST, str(broker.mqtt_port)
    broker.launch(*activate, MQTTD, "--config", broker.config)
    wait_until(lambda: is_served(broker), "mqttd to serve the socket")
