"""The feed from mqttd to the rules, while ruled is away or behind, and across crashes."""
import shutil
import signal

import pytest

from support import republish, wait_until
from support.packets import PUBACK


def with_rule(weir):
    """Whatever the rule makes is kept for the session that output() resumes."""
    weir.api.add_rule('SELECT payload FROM "in"', republish("out", qos=1, payload="${payload}"))
    client = weir.mqtt("output", clean=False)
    client.subscribe("out", qos=1)
    client.disconnect()
    return weir


def output(weir):
    """All that the rule has made, in order of first arrival: a crash may repeat a row."""
    client, seen = weir.mqtt("output", clean=False), {}
    weir.mqtt().publish("in", "end", 1)
    while (payload := client.receive().payload.decode()) != "end":
        seen[payload] = True
    return list(seen)


def wait_for_rows(weir, count):
    [rule] = weir.api.get("rules")["data"]
    wait_until(lambda: weir.api.rule_metrics(rule["id"])["matched"] >= count, f"{count} matches")


def numbers(count, start=0):
    return [str(number) for number in range(start, start + count)]


def start_with_policy(start_weir, policy):
    engine = {"window_channel_depth": 5, "backpressure_policy": policy}
    return with_rule(start_weir({"rules_engine": engine}))


def test_acknowledged_messages_of_several_boots_are_replayed_in_order(weir):
    with_rule(weir)
    with weir.down("ruled", "mqttd"):
        for boot in range(3):
            weir.spawn("mqttd")
            weir.mqtt().publish_all("in", numbers(300, boot * 300), 1 + boot % 2)
            weir.kill("mqttd")
    assert output(weir) == numbers(900)


def test_the_default_policy_spills_qos_0_and_a_clean_stop_stores_the_rest(start_weir):
    weir = with_rule(start_weir({"rules_engine.window_channel_depth": 100}))
    with weir.down("ruled"):
        wait_until(lambda: "mqttd: lost the link to ruled" in weir.log)  # QoS 0 is sent only once
        client = weir.mqtt()
        client.publish_all("in", numbers(5000))
        client.ping()
        weir.kill("mqttd", signal.SIGTERM)
    assert output(weir) == numbers(5000)


def test_a_frozen_ruled_holds_no_publisher_up(start_weir):
    weir = with_rule(start_weir({"rules_engine.window_channel_depth": 100}))
    weir.freeze("ruled")
    weir.mqtt().publish_all("in", [each.ljust(10_000) for each in numbers(2000)], 1)
    weir.thaw()
    assert [each.strip() for each in output(weir)] == numbers(2000)


def test_a_backlog_gives_its_disk_space_back(weir):
    def size():
        return (weir.data_dir / "mqttd.db").stat().st_size
    weir.api.add_rule('SELECT topic FROM "in"', republish("out", payload="${topic}"))
    with weir.down("ruled"):
        weir.mqtt().publish_all("in", [bytes(20_000)] * 2000, 1)
        assert size() > 30 << 20
    wait_for_rows(weir, 2000)
    wait_until(lambda: size() < 10 << 20, "the file to shrink")


def test_a_rule_changes_at_its_place_in_a_backlog(weir):
    with_rule(weir)
    [rule] = weir.api.get("rules")["data"]
    with weir.down("ruled"):
        weir.mqtt().publish("in", "before", 1)
        weir.api.delete(f"rules/{rule['id']}")
        assert weir.mqtt(version=5).publish("in", "after", 1).reason == 0x10
    assert weir.mqtt("output", clean=False).receive().payload == b"before"


@pytest.mark.parametrize("qos", [0, 1])
@pytest.mark.parametrize("policy, kept", [("DropNewest", numbers(5)), ("DropOldest", numbers(5, 15))])
def test_a_dropping_policy_keeps_the_depth(start_weir, policy, kept, qos):
    weir = start_with_policy(start_weir, policy)
    with weir.down("ruled"):
        wait_until(lambda: "mqttd: lost the link to ruled" in weir.log, "mqttd to notice")
        client = weir.mqtt()
        client.publish_all("in", numbers(20), qos)
        client.ping()
    wait_for_rows(weir, 5)
    assert output(weir) == kept


def test_reject_publisher_tells_the_publisher(start_weir):
    weir = start_with_policy(start_weir, "RejectPublisher")
    with weir.down("ruled"):
        wait_until(lambda: "mqttd: lost the link to ruled" in weir.log, "mqttd to notice")
        answers = weir.mqtt(version=5).publish_all("in", numbers(7), 1)
        assert [each.reason for each in answers] == [0] * 5 + [0x97] * 2
        old = weir.mqtt(version=4)
        old.send(old.publish_packet("in", "x", 1))
        assert old.read_until_closed() == []
    wait_for_rows(weir, 5)
    assert output(weir) == numbers(5)


def test_block_makes_the_publisher_wait_and_loses_nothing(start_weir):
    weir = start_with_policy(start_weir, "Block")
    client, watcher = weir.mqtt(), weir.mqtt()
    watcher.subscribe("in")
    with weir.down("ruled"):
        wait_until(lambda: "mqttd: lost the link to ruled" in weir.log, "mqttd to notice")
        client.send(b"".join(client.publish_packet("in", each, int(each) % 2) for each in numbers(20)))
        assert [client.expect(PUBACK).id for _ in range(2)] == [1, 2]
        assert len(watcher.drain()) == 5
    assert [client.expect(PUBACK).id for _ in range(8)] == list(range(3, 11))
    assert output(weir) == numbers(20)


def test_a_feed_at_the_disk_bound_drains_and_takes_what_waited(start_weir):
    weir = start_weir({"node.max_disk": "4MB"})
    weir.api.add_rule('SELECT topic FROM "in"', republish("out", payload="${topic}"))
    client, sent = weir.mqtt(), 0
    with weir.down("ruled"):
        while "disk_full:mqttd" not in weir.log:
            sent += len(client.publish_all("in", [bytes(20_000)], 1))
        client.send(client.publish_packet("in", "held", 1))
        client.ping()
    assert client.expect(PUBACK).id == sent + 1
    wait_for_rows(weir, sent + 1)


def test_a_new_ruled_takes_the_feed_from_one_that_is_not_missed_yet(start_weir, make_weir):
    weir = with_rule(start_weir({"node.socket_dir": "sockets"}))
    weir.mqtt().publish("in", "before", 1)
    wait_for_rows(weir, 1)
    weir.freeze("ruled")
    weir.mqtt().publish("in", "meanwhile", 1)
    other = make_weir({"node.socket_dir": weir.dir / "sockets"}, only=["ruled"])
    shutil.copytree(weir.data_dir, other.data_dir)
    other.start()
    assert output(weir) == ["before", "meanwhile"]
