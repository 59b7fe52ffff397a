"""How an action's rows are batched, held and tried again."""
import glob
import re
import time
from pathlib import Path

import pytest

from support import BUILD, republish, wait_until

QUICK = {"initial_backoff": "1ms", "max_backoff": "20ms"}
FAKETIME = {"LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0], "DONT_FAKE_MONOTONIC": 1,
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def forward(weir, target, name="hook", topic="in", parameters=None, **options):
    action = weir.api.add_http_action(name, target.url, resource_opts=options, parameters=parameters or {})
    weir.api.add_rule(f'SELECT * FROM "{topic}"', action, id=name)
    return action


def send(weir, numbers, topic="in", qos=1, pad=0):
    weir.mqtt().publish_all(topic, [{"n": n, "pad": "x" * pad} for n in numbers], qos=qos)


def numbers(requests):
    bodies = [each.json for each in requests]
    return [row["n"] for body in bodies for row in (body if isinstance(body, list) else [body])]


def settled(weir, action, **expected):
    def metrics():
        return {name: weir.api.action_metrics(action)[name.replace("__", ".")] for name in expected}
    wait_until(lambda: metrics() == expected, lambda: f"{expected}, not {metrics()}")


ARRAYS = {"body_format": "json_array"}


def test_a_batch_leaves_when_full_and_the_rest_when_its_time_is_up(weir, target):
    action = forward(weir, target, parameters=ARRAYS, batch_size=4, batch_time="1h")
    send(weir, range(10))
    settled(weir, action, success=8, queuing=2)
    assert sorted(numbers([each]) for each in target.accepted) == [[0, 1, 2, 3], [4, 5, 6, 7]]

    forward(weir, target, "timed", "other", parameters=ARRAYS, batch_size=4, batch_time="50ms")
    send(weir, [99], "other")
    assert numbers(target.wait_for(3)[2:]) == [99]


@pytest.mark.parametrize("options, sizes", [
    ({"batch_size": 6, "batch_time": "1h", "worker_pool_size": 4}, [2, 4]),
    ({"batch_size": 6}, [1] * 6),
    ({"batch_size": 6, "batch_time": "1h", "batch_bytes": 1}, [1] * 6)])
def test_options_cut_a_batch_into_calls(weir, target, options, sizes):
    action = forward(weir, target, parameters=ARRAYS, **options)
    send(weir, range(6))
    settled(weir, action, success=6)
    assert sorted(len(each.json) for each in target.accepted) == sizes


def test_sync_mode_does_not_wait_for_a_batch(weir, target):
    forward(weir, target, batch_size=100, batch_time="1h", query_mode="sync")
    send(weir, [1])
    assert numbers(target.wait_for(1)) == [1]


def test_the_window_bounds_calls_under_way(weir, target):
    action = forward(weir, target, inflight_window=3)
    target.stall()
    send(weir, range(10))
    settled(weir, action, inflight=3, queuing=7)
    target.resume()
    assert sorted(numbers(target.wait_for(10))) == list(range(10))


@pytest.mark.parametrize("status", [500, 503])
def test_a_window_of_one_keeps_order_across_retries(weir, target, status):
    forward(weir, target, inflight_window=1, **QUICK)
    target.respond = lambda request: status if len(target.requests) % 7 < 3 else 200
    send(weir, range(60))
    assert numbers(target.wait_for(60)) == list(range(60))


def test_a_backlog_on_disk_drains_by_itself_and_gives_its_space_back(weir, target):
    action = forward(weir, target, parameters=ARRAYS, batch_size=500, batch_time="10ms", inflight_window=1,
                     **QUICK)
    store = weir.data_dir / "ruled.db"
    target.stop()
    send(weir, range(20_000), pad=1000)
    wait_until(lambda: store.stat().st_size > 10e6, "rows to reach the disk")

    target.start()

    settled(weir, action, success=20_000, queuing=0, dropped=0)
    assert numbers(target.accepted) == list(range(20_000))
    wait_until(lambda: store.stat().st_size < 2e6, "the store to shrink")


@pytest.mark.parametrize("daemon", ["sinkd", "ruled", None])
def test_a_row_that_was_sent_but_not_answered_is_sent_again_with_its_key(weir, target, daemon):
    forward(weir, target)
    target.stall()
    send(weir, range(200))
    first = wait_until(lambda: target.requests)[0]

    weir.restart(daemon)
    target.stop()
    target.start()

    wait_until(lambda: set(numbers(target.accepted)) == set(range(200)))
    assert {each.key for each in target.accepted if each.body == first.body} == {first.key}


def test_a_clean_restart_keeps_qos_0_rows_and_repeats_nothing(weir, target):
    action = forward(weir, target, **QUICK)
    target.respond = lambda request: 200 if request.json["n"] < 10 else 503
    send(weir, range(10))
    settled(weir, action, success=10)
    send(weir, range(10, 20), qos=0)
    settled(weir, action, matched=20)

    weir.restart()
    target.respond = lambda request: 200

    settled(weir, action, success=10, queuing=0)
    assert sorted(numbers(target.accepted)) == list(range(20))


def test_booting_with_the_target_down_loses_nothing(weir, target):
    action = forward(weir, target, **QUICK)
    disabled = weir.api.add_rule('SELECT * FROM "in"', action, enable=False)
    target.stop()
    weir.restart()
    send(weir, range(20))
    wait_until(lambda: weir.api.get(f"actions/{action}")["status"] == "disconnected")
    assert weir.api.get(f"actions/{action}")["status_reason"]
    assert f"action_unavailable:{action}" in [each["name"] for each in weir.api.get("alarms")["data"]]

    target.start()

    settled(weir, action, success=20, matched=20)
    assert weir.api.get(f"actions/{action}")["status"] == "connected"
    assert weir.api.get(f"rules/{disabled}")["enable"] is False
    wait_until(lambda: not weir.api.get("alarms")["data"], "the alarms to clear")


def test_a_health_check_notices_a_target_without_any_rows(weir, target):
    action = forward(weir, target, health_check_interval="20ms")
    for change, status in (target.stop, "disconnected"), (target.start, "connected"):
        change()
        wait_until(lambda: weir.api.get(f"actions/{action}")["status"] == status, status)
    assert target.requests == []


def test_a_bounded_buffer_drops_the_oldest_and_recovers(weir, target):
    action = forward(weir, target, max_buffer_bytes="1MB", **QUICK)
    target.stop()
    send(weir, range(30_000), qos=0, pad=480)
    send(weir, [-1], pad=2 << 20)
    settled(weir, action, matched=30_001)
    assert weir.api.action_metrics(action)["queuing_bytes"] <= 1 << 20

    target.start()

    settled(weir, action, queuing=0, inflight=0)
    metrics, arrived = weir.api.action_metrics(action), set(numbers(target.accepted))
    assert metrics["success"] + metrics["dropped.queue_full"] == 30_001 and metrics["success"] > 1500
    assert arrived >= set(range(28_500, 30_000)) and not arrived & {-1, 10_000}


def test_a_row_past_its_ttl_is_dropped_and_counted(weir, target):
    action = forward(weir, target, request_ttl="100ms")
    target.stop()
    send(weir, range(5))
    settled(weir, action, dropped__other=5, dropped=5, queuing=0)


def test_dead_targets_hurt_nobody_and_are_tried_no_more_for_a_longer_queue(weir, start_target):
    silent, busy, healthy = start_target(), start_target(), start_target()
    silent.stall()
    busy.status = 429
    for name, target in {"silent": silent, "busy": busy}.items():
        forward(weir, target, name)
    forward(weir, healthy, "healthy", "other")
    started = time.monotonic()

    send(weir, range(20_000), pad=500)
    send(weir, range(200), "other")

    healthy.wait_for(200)
    settled(weir, "busy", matched=20_000)
    assert len(busy.requests) < 110 + time.monotonic() - started


def test_a_deleted_rules_rows_are_still_delivered(weir, target):
    forward(weir, target, **QUICK)
    target.stop()
    send(weir, range(5))
    weir.api.delete("rules/hook")
    send(weir, [99])
    weir.restart("ruled")
    target.start()
    wait_until(lambda: set(numbers(target.accepted)) == set(range(5)))
    settled(weir, "hook", queuing=0, inflight=0)
    assert 99 not in numbers(target.requests)


def test_mending_a_connector_sends_the_backlog_to_the_new_address(weir, start_target):
    wrong, right = start_target(), start_target()
    wrong.status = 401
    action = forward(weir, wrong)
    send(weir, range(30))
    wait_until(lambda: "401" in weir.api.get(f"actions/{action}").get("status_reason", ""))

    weir.api.put(f"connectors/{action}", {"url": right.url})

    assert sorted(numbers(right.wait_for(30))) == list(range(30))


def test_republished_rows_wait_for_mqttd(weir):
    weir.api.add_rule('SELECT * FROM "in"', republish("out", retain=True))
    weir.freeze("ruled")
    send(weir, [7])
    weir.kill("mqttd")
    weir.thaw()
    weir.wait_ready()
    out = weir.mqtt()
    out.subscribe("out")
    assert b'"n": 7' in out.receive().payload


def test_a_step_of_the_wall_clock_expires_nothing(start_weir, target, tmp_path):
    offset = tmp_path / "offset"
    offset.write_text("+0")
    weir = start_weir(env={**FAKETIME, "FAKETIME_TIMESTAMP_FILE": offset, "FAKETIME_NO_CACHE": 1})
    action = forward(weir, target, request_ttl="1h", **QUICK)
    weir.api.add_rule('SELECT now_timestamp() AS t FROM "clock"', republish("time"))
    target.stop()
    client = weir.mqtt(keep_alive=60)
    client.subscribe("time")
    send(weir, range(5))

    for step, seconds in ("+1d", 86400), ("-1d", -86400):
        offset.write_text(step)
        tried = weir.api.get("workers")[0]["calls"]
        wait_until(lambda: weir.api.get("workers")[0]["calls"] > tried + 2, "more tries")
        client.publish("clock", "{}")
        assert abs(int(client.receive().payload[5:-1]) - time.time() - seconds) < 600

    target.start()
    settled(weir, action, success=5, dropped=0)


def test_a_batch_is_not_held_when_the_clock_comes_back_earlier_after_a_restart(weir, target):
    action = forward(weir, target, batch_size=100, batch_time="50ms", **QUICK)
    target.stop()
    send(weir, range(5))
    settled(weir, action, matched=5)
    weir.stop()
    target.start()
    weir.env.update(FAKETIME, FAKETIME="-1d")
    weir.start()
    settled(weir, action, success=5)


def test_an_action_is_connected_again_even_if_none_of_its_rows_is_left(weir, target):
    action = forward(weir, target, request_ttl="200ms", health_check_interval="20ms")
    target.stop()
    send(weir, [1])
    settled(weir, action, dropped=1)
    target.start()
    wait_until(lambda: weir.api.get(f"actions/{action}")["status"] == "connected", "the status to follow")
    wait_until(lambda: not weir.api.get("alarms")["data"], "the alarms to clear")


def test_batches_that_ruled_gets_twice_leave_its_rules_alone(start_weir, start_target):
    weir, away, target = start_weir({"node.max_disk": "20MB"}), start_target(), start_target()
    away.status = 503
    big = weir.api.add_http_action("big", away.url, resource_opts=QUICK)
    weir.api.add_rule('SELECT * FROM "big"', *[big] * 14)
    action = forward(weir, target)
    send(weir, [0], "big", pad=1_000_000)
    wait_until(lambda: "disk_full:ruled" in weir.log, "ruled to stop reading")

    brief = weir.api.add_rule('SELECT * FROM "brief"', action)
    send(weir, [1], "brief")
    weir.restart("mqttd")
    send(weir, [2], "brief")
    weir.api.delete(f"rules/{brief}")
    away.status = 200

    wait_until(lambda: set(numbers(target.accepted)) == {1, 2})


def test_a_batch_that_makes_more_than_ruled_may_hold_is_taken_in_parts(weir, target):
    action = weir.api.add_http_action("hook", target.url, resource_opts=QUICK)
    weir.api.add_rule('SELECT n FROM "in"', action)
    weir.api.add_rule('SELECT * FROM "in"', *[republish("out")] * 1000)

    send(weir, range(30), pad=4000)
    wait_until(lambda: target.accepted)
    status = Path(f"/proc/{weir.pid('ruled')}/status").read_text()
    weir.restart("ruled")

    wait_until(lambda: set(numbers(target.accepted)) == set(range(30)))
    assert len({each.key for each in target.accepted}) == 30
    assert "sanitize" in BUILD.name or int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 70_000


def test_forwardconnector_finds_a_v5_action_and_refuses_a_bare_v5_connector(weir, target):
    item = {"type": "forwardconnector", "connector_id": "hook"}
    rule = {"name": "r", "topic_filter": "in", "actions": [item]}
    weir.api.post("connectors", {"type": "http", "name": "hook", "url": target.url})
    assert "through an action" in weir.api.post("/api/v1/rules", rule, status=400)["error"]
    weir.api.post("actions", {"type": "http", "name": "hook", "connector": "hook"})
    weir.api.post("/api/v1/rules", rule)
    send(weir, [1])
    assert numbers(target.wait_for(1)) == [1]
