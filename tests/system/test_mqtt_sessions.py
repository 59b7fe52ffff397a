"""Persistent sessions and retained messages, across disconnects and SIGKILL."""
from pathlib import Path

import pytest

from support import wait_until
from support.mqtt import Will
from support.packets import DISCONNECT, PUBACK, PUBCOMP, PUBLISH, PUBREC, PUBREL

restarts = pytest.mark.parametrize(
    "restart", [lambda weir: weir.restart("mqttd"), lambda weir: weir.restart()], ids=["killed", "stopped"])


def resume(broker, name="device", expiry=600, will=None, **properties):
    properties["session_expiry"] = expiry
    return broker.mqtt(name, version=5, clean=False, will=will, properties=properties)


def leave_subscribed(broker, filter="t", name="device", **options):
    client = resume(broker, name, **options)
    client.subscribe(filter, qos=2)
    client.disconnect()


def commit(broker):
    """Returns once all that came before is on disk."""
    broker.mqtt().publish("commit", "x", 1, retain=True)


def assert_nothing_more(broker, client):
    broker.mqtt().publish("t", "end", 1)
    assert client.receive().payload == b"end"


def written(broker):
    files = broker.data_dir.glob("mqttd.db*")
    return {path.name: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


@restarts
def test_an_offline_queue_survives(broker, restart):
    client = resume(broker)
    client.subscribe("t", qos=2, properties={"subscription_ids": [5]})
    client.subscribe("dropped", qos=2)
    client.unsubscribe("dropped")
    client.disconnect()
    publisher = broker.mqtt(version=5)
    for qos in range(3):
        publisher.publish("t", str(qos), qos, properties={"user": [("k", "v")]})
    restart(broker)
    broker.mqtt().publish("dropped", "x", 1)
    broker.mqtt().publish("t", "after", 1)

    client = resume(broker)
    assert client.connack.session_present
    arrived = [client.receive() for _ in range(3)]
    assert [(each.payload, each.qos, each.dup) for each in arrived] == [
        (b"1", 1, False), (b"2", 2, False), (b"after", 1, False)]
    assert arrived[0].properties == {"user": [("k", "v")], "subscription_ids": [5]}
    client.disconnect()
    assert_nothing_more(broker, resume(broker))


@pytest.mark.parametrize("interrupt", [lambda broker: broker.restart("mqttd"), lambda broker: None],
                         ids=["killed", "taken over"])
def test_what_was_in_flight_is_sent_again_as_it_was(broker, interrupt):
    client = resume(broker)
    client.subscribe("t", qos=2)
    publisher = broker.mqtt()
    for payload, qos in ("open 1", 1), ("done", 1), ("released", 2), ("open 2", 2):
        publisher.publish("t", payload, qos)
    open_1, done, released, open_2 = (client.receive(False) for _ in range(4))
    client.acknowledge(PUBACK, done.id)
    client.acknowledge(PUBREC, released.id)
    client.expect(PUBREL)
    interrupt(broker)

    client = resume(broker)
    again = [client.read() for _ in range(3)]
    assert [(each.kind, each.id, each.payload) for each in again] == [
        (PUBLISH, open_1.id, b"open 1"), (PUBREL, released.id, b""), (PUBLISH, open_2.id, b"open 2")]
    assert again[0].dup and again[2].dup
    assert_nothing_more(broker, client)


def test_qos_2_stays_exactly_once_across_a_crash(broker):
    leave_subscribed(broker)
    publisher = resume(broker, "publisher")
    for dup in False, True:
        publisher.send(publisher.publish_packet("t", "once", 2, id=7, dup=dup))
        publisher.expect(PUBREC)
        if dup:
            publisher.acknowledge(PUBREL, 7)
            assert publisher.expect(PUBCOMP).reason == 0
        broker.restart("mqttd")
        publisher = resume(broker, "publisher")
    publisher.publish("t", "same id", 2, id=7)
    client = resume(broker)
    assert [client.receive().payload for _ in range(2)] == [b"once", b"same id"]


def test_a_clean_start_discards_the_session_for_good(broker):
    leave_subscribed(broker)
    broker.mqtt().publish("t", "stale", 1)
    assert not broker.mqtt("device").connack.session_present
    commit(broker)
    broker.restart("mqttd")
    client = resume(broker)
    assert not client.connack.session_present
    client.subscribe("t", qos=1)
    assert_nothing_more(broker, client)


def test_a_session_expires_and_takes_its_will_along(broker):
    watcher = broker.mqtt()
    watcher.subscribe("will")
    client = resume(broker, will=Will("will", "gone", properties={"will_delay": 600}))
    client.disconnect(4, {"session_expiry": 1})
    assert watcher.receive().payload == b"gone"
    assert not resume(broker).connack.session_present


def test_a_persistent_sessions_will_outlives_a_crash(broker):
    leave_subscribed(broker, "will", "watcher")
    resume(broker, will=Will("will", "gone", 1, properties={"will_delay": 1})).subscribe("t")
    broker.restart("mqttd")
    assert resume(broker, "watcher").receive().payload == b"gone"


def test_expired_messages_are_not_delivered(broker):
    leave_subscribed(broker)
    publisher = broker.mqtt(version=5)
    publisher.publish("t", "brief", 1, retain=True, properties={"message_expiry": 1})
    publisher.publish("t", "lasting", 1, properties={"message_expiry": 600})
    wait_until(lambda: publisher.subscribe("t") and not publisher.drain(), "the retained message to expire")
    broker.restart("mqttd")

    def seconds_left():
        message = resume(broker).receive(False)
        return message.payload == b"lasting" and message.properties["message_expiry"]
    assert 0 < seconds_left() < 600


@pytest.mark.parametrize("online", [False, True])
def test_a_queue_overflows_to_disk_and_keeps_its_order(broker, online):
    client = resume(broker, receive_maximum=10)
    client.subscribe("t", qos=1)
    if not online:
        client.disconnect()
    sent = [b"%04d" % number + bytes(4000) for number in range(3000)]
    broker.mqtt().publish_all("t", sent, 1)
    client = client if online else resume(broker)
    assert all(client.receive().payload == each for each in sent)
    assert_nothing_more(broker, client)


def test_a_message_for_many_sessions_is_stored_once_until_the_last_has_it(broker):
    names = [f"device {number}" for number in range(30)]
    for name in names:
        leave_subscribed(broker, name=name)
    broker.mqtt().publish("t", bytes(1 << 20), 1)
    broker.restart("mqttd")
    assert sum(size for _, size in written(broker).values()) < 10 << 20
    for name in names:
        assert len(resume(broker, name).receive().payload) == 1 << 20
        commit(broker)


def test_max_offline_queue_bounds_a_queue_when_it_is_given(start_weir):
    broker = start_weir({"session.max_offline_queue": 3}, only=["mqttd"])
    leave_subscribed(broker)
    broker.mqtt().publish_all("t", "abcde", 1)
    client = resume(broker)
    assert [client.receive().payload for _ in range(3)] == [b"a", b"b", b"c"]
    assert_nothing_more(broker, client)
    assert "session.max_offline_queue" in broker.log


@restarts
def test_retained_messages_survive(broker, restart):
    publisher = broker.mqtt()
    for topic, payload in ("kept", "old"), ("kept", "new"), ("removed", "x"), ("removed", ""):
        publisher.publish(topic, payload, 1, retain=True)
    restart(broker)
    client = broker.mqtt()
    client.subscribe("#")
    assert [(each.topic, each.payload, each.retain) for each in client.drain()] == [("kept", b"new", True)]


def test_a_retained_topic_stays_as_it_was_last_acknowledged(broker):
    steps = {"gone": [("x", 1), ("", 0), ("", 1)], "again": [("x", 1), ("", 0), ("y", 1), ("", 1)],
             "back": [("x", 1), ("", 0), ("y", 0), ("z", 1)], "twice": [("x", 1), ("y", 1)]}
    for _ in range(2):
        publisher = broker.mqtt()
        for topic, payload, qos in ((topic, *step) for topic in steps for step in steps[topic]):
            publisher.publish(topic, payload, qos, retain=True)
        broker.kill("mqttd")
        client = broker.wait_ready().mqtt()
        client.subscribe("#")
        assert {each.topic: each.payload for each in client.drain()} == {"back": b"z", "twice": b"y"}


def test_new_retained_topics_cost_the_disk_little_in_whatever_order_they_come(broker):
    client = broker.mqtt()
    for group in range(100):
        client.send(b"".join(client.publish_packet(f"{number * 2654435761 % 2**32:x}", "x", 1, retain=True)
                             for number in range(group * 500, group * 500 + 500)))
        assert all(client.read().reason < 0x80 for _ in range(500))
    written = Path(f"/proc/{broker.pid('mqttd')}/io").read_text().split("wchar:")[1].split()[0]
    assert int(written) / 50_000 < 600


def test_a_retained_qos_0_message_reaches_the_disk_by_itself(broker):
    broker.mqtt().publish("t", "a telltale payload", retain=True)
    wait_until(lambda: b"a telltale payload" in (broker.data_dir / "mqttd.db-wal").read_bytes(), "the write")


def test_clean_sessions_write_nothing(broker):
    before = written(broker)
    client = broker.mqtt(will=Will("t", "x", 1))
    client.subscribe("t", qos=2)
    for qos in range(3):
        broker.mqtt().publish("t", "x", qos)
        client.receive()
    assert written(broker) == before


def test_acknowledgements_keep_their_order_behind_a_commit(broker):
    client = broker.mqtt()
    client.send(b"".join(client.publish_packet("t", "x", 1, retain=each % 7 == 0) for each in range(5000)))
    assert [client.read().id for _ in range(5000)] == list(range(1, 5001))


def test_commit_interval_holds_acknowledgements_back(start_weir):
    broker = start_weir({"node.commit_interval": "60s"}, only=["mqttd"])
    watcher, client = broker.mqtt(), broker.mqtt(version=5)
    client.publish("first", "x", 1, retain=True)
    watcher.subscribe("t")
    for qos in 1, 2:
        client.send(client.publish_packet("t", str(qos), qos, retain=True))
    client.ping()
    assert [each.payload for each in watcher.drain()] == [b"1"]  # QoS 2 leaves only after its commit
    broker.crash()
    assert client.read_until_closed() == []


def test_at_the_disk_bound_publishes_wait_until_a_queue_drains(start_weir):
    broker = start_weir({"node.max_disk": "4MB"}, only=["mqttd"])
    leave_subscribed(broker)
    publisher, sent = broker.mqtt(), []
    while "disk_full" not in broker.log:
        sent.append(b"%d" % len(sent) + bytes(20_000))
        publisher.publish("t", sent[-1], 1)
    assert "disk_filling" in broker.log

    sent += [b"held", b"held too"]
    publisher.send(b"".join(publisher.publish_packet("t", each, 1) for each in sent[-2:]))
    publisher.ping()
    assert broker.mqtt().publish("elsewhere", "x", 1).reason == 0
    flooder = broker.mqtt(version=5)
    flooder.send(b"".join(flooder.publish_packet("t", bytes(600_000), 1) for _ in range(3)))
    assert [(each.kind, each.reason) for each in flooder.read_until_closed()] == [(DISCONNECT, 0x97)]

    client = resume(broker)
    assert all(client.receive().payload == each for each in sent)
    assert [publisher.expect(PUBACK).id for _ in range(2)] == [len(sent) - 1, len(sent)]
