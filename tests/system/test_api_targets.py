"""Connectors and actions, under /api/v5 and /api/v1."""
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from support import HOST, free_port, wait_until

ALL = 'SELECT * FROM "in"'
SHOWN = {"id", "enable", "status", "status_reason", "node_status", "created_at", "last_modified_at"}


def add_v1(weir, kind, config, status=201, id="c"):
    return weir.api.post("/api/v1/connectors", {"id": id, "kind": kind, "config": config}, status=status)


def forward(weir, connector="c"):
    actions = [{"type": "forwardconnector", "connector_id": connector}]
    return weir.api.post("/api/v1/rules", {"name": "n", "topic_filter": "in", "actions": actions})["id"]


def test_a_webhook_is_live_at_its_201_and_counts_its_rows(weir, start_target):
    target = start_target(protocol="HTTP/1.0")
    weir.api.add_action("webhook", "hook", {"url": target.url}, parameters={"path": "/docs"}, resource_opts={
        "batch_size": 2, "batch_time": "20s", "inflight_window": 3, "worker_pool_size": 2,
        "max_buffer_bytes": "1MB", "request_ttl": "30s", "query_mode": "async",
        "health_check_interval": "1h"})
    weir.api.add_rule(ALL, "hook")
    weir.mqtt().publish_all("in", [{"n": 1}, {"n": 2}])
    assert [request.path for request in target.wait_for(2)] == ["/docs"] * 2
    wait_until(lambda: weir.api.action_metrics("hook")["success"] == 2)
    assert "retried" not in weir.api.action_metrics("hook")
    weir.api.put("actions/hook/metrics/reset", {}, status=204)
    assert weir.api.action_metrics("http%3Ahook")["matched"] == 0


def test_an_object_shows_only_what_was_given_and_can_be_sent_back(weir, target):
    connector = {"type": "webhook", "name": "hook", "url": target.url, "tags": ["a"],
                 "resource_opts": {"health_check_interval": "1m"}}
    action = {"type": "http", "name": "post", "connector": "hook", "parameters": {"max_retries": 2}}
    for path, given, users in ("connectors", connector, "actions"), ("actions", action, "rules"):
        weir.api.post(path, given, status=201)
        shown = weir.api.get(f"{path}/{given['name']}")
        assert {key: shown[key] for key in shown.keys() - SHOWN - {users, "sources"}} == given
        again = weir.api.put(f"{path}/{shown['id']}", shown, status=200)
        assert again.keys() - SHOWN == shown.keys() - SHOWN
        assert again["created_at"] == shown["created_at"]
        assert [each["id"] for each in weir.api.get(path)] == [f"http:{given['name']}"]
        assert weir.api.post(path, given, status=400)["code"] == "ALREADY_EXISTS"
        weir.api.put(f"{path}/{shown['id']}", {**shown, "name": "other"}, status=400)
        weir.api.put(f"{path}/unknown", shown, status=404)


def test_an_update_sends_rows_to_the_new_place(weir, start_target):
    old, new = start_target(), start_target()
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", old.url))
    weir.api.put("connectors/http:hook", {"url": new.url})
    weir.api.put("actions/http:hook", {"connector": "hook", "parameters": {"path": "new"}})
    weir.mqtt().publish("in", {})
    assert (new.wait_for(1)[0].path, old.requests) == ("/new", [])


def test_bad_settings_are_refused_by_name_and_not_stored(weir, target):
    connector = {"type": "http", "name": "hook", "url": target.url}
    for fields, words in [({"type": "telex"}, "type"), ({"name": "a:b"}, "name"), ({"url": None}, "url"),
                          ({"colour": 1}, "colour"), ({"resource_opts": {"batch_size": 2}}, "batch_size"),
                          ({"resource_opts": 1}, "resource_opts")]:
        assert words in weir.api.post("connectors", {**connector, **fields}, status=400)["message"], fields
    assert weir.api.get("connectors") == []

    weir.api.post("connectors", connector)
    refused_options = {"batch_size": 0, "batch_time": "infinity", "inflight_window": 0,
                       "max_buffer_bytes": "0", "worker_pool_size": 1025, "dispatch_strategy": "random",
                       "health_check_timeout": "30s", "health_check_interval_jitter": "1s", "query_mode": "x"}
    for fields, words in [
            ({"connector": None}, "connector"), ({"connector": "redis:hook"}, "connector"),
            ({"type": "redis", "parameters": {"command_template": ["PING"]}}, "connector"),
            ({"parameters": {"colour": 1}}, "parameters.colour"), ({"url": "x"}, "url"),
            ({"parameters": {"max_retries": -1}}, "parameters.max_retries"),
            ({"resource_opts": {"batch_time": "2s", "request_ttl": "1s"}}, "batch_time"),
            *(({"resource_opts": {key: value}}, key) for key, value in refused_options.items())]:
        body = {"type": "http", "name": "post", "connector": "hook", **fields}
        assert words in weir.api.post("actions", body, status=400)["message"], fields
    assert weir.api.get("actions") == []


def test_two_types_may_share_a_name(weir, target, redis):
    weir.api.add_http_action("out", target.url)
    weir.api.add_action("redis", "out", {"parameters": {"server": redis.address}},
                        parameters={"command_template": ["RPUSH", "rows", "${.}"]})
    assert "http:out" in weir.api.get("actions/out", status=400)["message"]
    assert weir.api.get("actions/redis:out")["type"] == "redis"


def test_all_29_kinds_of_action_are_listed(weir):
    names = set("""http webhook pgsql mysql mssql oracle alloydb cockroachdb redshift clickhouse tdengine
                   greptimedb iotdb opentsdb doris datalayers influxdb timestream cassandra mongodb couchbase
                   elasticsearch kafka confluent rabbitmq pulsar rocketmq mqtt_bridge redis""".split())
    assert len(names) == 29 and names <= set(weir.api.get("action_types"))


def test_what_is_in_use_cannot_be_deleted(weir, target):
    weir.api.add_http_action("hook", target.url)
    weir.api.add_rule(ALL, "hook", {"function": "console"}, {"id": "http:hook"}, id="twice")
    weir.api.add_rule(ALL, {"name": "hook"}, id="once")
    assert weir.api.get("rules/once")["actions"] == ["hook"]
    weir.restart()
    assert weir.api.delete("connectors/hook", status=400)["actions"] == ["http:hook"]
    assert weir.api.delete("actions/hook", status=400)["rules"] == ["twice", "once"]
    weir.api.put("rules/once", {"actions": []})
    [summary] = weir.api.get("actions_summary")
    assert summary.keys() >= {"name", "type", "enable", "status", "node_status"}
    assert summary["rules"] == ["twice"]

    weir.api.delete("actions/hook?also_delete_dep_actions=true", status=204)
    assert weir.api.get("rules/twice")["actions"] == [{"function": "console"}]
    weir.api.delete("connectors/hook", status=204)
    weir.api.delete("connectors/hook", status=404)


def test_the_status_follows_the_target(weir, target):
    body = {"type": "http", "name": "hook", "url": target.url}
    weir.api.post("connectors", body)
    wait_until(lambda: weir.api.get("connectors/hook")["status"] == "connected")
    weir.api.post("connectors_probe", body, status=204)
    action = {"type": "http", "name": "post", "connector": "hook"}
    weir.api.post("actions_probe", action, status=204)

    target.stop()
    assert weir.api.post("connectors_probe", body, status=400)["code"] == "TEST_FAILED"
    assert weir.api.post("actions_probe", action, status=400)["code"] == "TEST_FAILED"
    weir.api.post("connectors/hook/start", status=204)
    wait_until(lambda: weir.api.get("connectors/hook")["status"] == "disconnected")
    shown = weir.api.get("connectors/hook")
    assert shown["status_reason"] and shown["node_status"][0]["status"] == "disconnected"
    assert weir.api.get("actions") == []


def test_an_action_may_come_before_its_connector(weir, target):
    action = weir.api.post("actions", {"type": "http", "name": "post", "connector": "hook"}, status=201)
    assert action["status"] == "disconnected" and "connector" in action["status_reason"]
    weir.api.post("connectors", {"type": "http", "name": "hook", "url": target.url})
    weir.api.add_rule(ALL, "post")
    weir.mqtt().publish("in", {})
    target.wait_for(1)


@pytest.mark.parametrize("off, on", [
    ("PUT actions/hook/enable/false", "PUT actions/hook/enable/true"),
    ("POST actions/hook/stop", "POST actions/hook/start"),
    ("PUT connectors/hook/enable/false", "POST connectors/hook/start")])
def test_a_disabled_target_gets_no_rows(weir, target, off, on):
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url))
    client = weir.mqtt()
    weir.api.expect(*off.split(), status=204)
    assert weir.api.get(off.split()[1].split("/")[0])[0]["enable"] is False
    client.publish("in", {"n": 1})
    wait_until(lambda: weir.api.action_metrics("hook")["dropped.resource_stopped"] == 1)
    weir.api.expect(*on.split(), status=204)
    client.publish("in", {"n": 2})
    assert [request.json for request in target.wait_for(1)] == [{"n": 2}]


def test_there_are_at_most_1024_actions_beside_those_of_v1(weir):
    def create(name):
        return weir.api.call("POST", "actions", {"type": "http", "name": name, "connector": "hook"})

    config = {"url": f"http://{HOST}:{free_port()}"}
    add_v1(weir, "webhook", config, id="before")
    assert {create(f"a{n}").status for n in range(1024)} == {201}
    weir.stop()
    backup = shutil.copy(weir.data_dir / "apid.db", weir.dir / "backup.db")
    weir.start()
    assert "action_limit_exceeded" in create("extra").json["message"]
    add_v1(weir, "webhook", config, id="after")
    weir.api.put("actions/a0", {"connector": "other"}, status=200)
    weir.api.delete("actions/a0")
    assert create("extra").status == 201

    # A backup that is marked as lacking objects takes "extra" back from ruled, on top of its own 1,024.
    weir.stop()
    with closing(sqlite3.connect(shutil.copy(backup, weir.data_dir / "apid.db"))) as store, store:
        store.execute("DELETE FROM whole_catalogs")
    weir.start()
    assert len(weir.api.get("actions")) == 1025
    assert "action_limit_exceeded" in [alarm["name"] for alarm in weir.api.get("alarms")["data"]]
    assert create("more").status == 400


def test_a_v1_webhook_is_stored_and_can_be_replaced(weir, target):
    rule = forward(weir)
    assert add_v1(weir, "HTTP", {"url": f"{target.url}/old"}) == {"id": "c", "kind": "webhook"}
    add_v1(weir, "webhook", {
        "url": target.url + "/${topic}/${client_id}", "method": "put",
        "auth": {"type": "bearer", "token": "t0"},
        "body_format": "jsonbatcharray", "batch_size": 2, "linger_ms": 20_000, "timeout_ms": 9000,
        "initial_backoff_ms": 1, "max_backoff_ms": 2})
    weir.restart()
    assert [(each["id"], each["kind"]) for each in weir.api.get("/api/v1/connectors")] == [("c", "webhook")]
    assert weir.api.get("connectors") == weir.api.get("actions") == []

    weir.mqtt("pump").publish_all("in", [{"n": 1}, {"n": 2}])
    [request] = target.wait_for(1)
    assert (request.method, request.path, request.json) == ("PUT", "/in/pump", [{"n": 1}, {"n": 2}])
    assert request.headers["Authorization"] == "Bearer t0"
    wait_until(lambda: weir.api.action_metrics("c")["success"] == 2)
    weir.api.delete("/api/v1/connectors/c", status=204)
    assert weir.api.get("/api/v1/connectors") == []
    assert weir.api.get(f"/api/v1/rules/{rule}")["actions"][0]["connector_id"] == "c"


@pytest.mark.parametrize("family", ["v1", "v5"])
def test_max_retries_bounds_the_tries(weir, target, family):
    target.status = 500
    if family == "v1":
        add_v1(weir, "webhook", {"url": target.url, "max_retries": 2, "initial_backoff_ms": 1})
        forward(weir)
    else:
        weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url, parameters={"max_retries": 2}))
    weir.mqtt().publish("in", {}, qos=1)
    wait_until(lambda: weir.api.get("dead_letters")["data"])
    assert len(target.requests) == 3


def test_v1_redis_commands_store_the_row(weir, redis):
    commands = {"set": {"key_template": "last:${topic}", "ttl_seconds": 600},
                "hset": {"key_template": "hash", "field_template": "${topic}"},
                "xadd": {"stream_template": "stream", "maxlen": 10}, "publish": {"channel_template": "news"}}
    for command, settings in commands.items():
        config = {"endpoint": f"redis://{redis.address}", "command": command, **settings}
        add_v1(weir, "redis", config, id=command)
        weir.api.add_rule(f'SELECT n FROM "in" INTO connector("{command}")')
    weir.mqtt().publish("in", {"n": 1, "other": 2})
    wait_until(lambda: all(weir.api.action_metrics(command)["success"] for command in commands))
    row = json.dumps({"n": 1}, separators=(",", ":")).encode()
    assert redis.command("GET", "last:in") == redis.command("HGET", "hash", "in") == row
    assert 0 < redis.command("TTL", "last:in") <= 600
    assert redis.command("XRANGE", "stream", "-", "+")[0][1] == [b"payload", row]
    assert b"cmdstat_publish:calls=1," in redis.command("INFO", "commandstats")


def test_a_v1_console_writes_rows_to_the_log(weir):
    assert add_v1(weir, "logger", None)["kind"] == "console"
    forward(weir)
    weir.mqtt().publish("in", {"seen": "in the log"})
    wait_until(lambda: "in the log" in weir.log)


def test_a_bad_v1_connector_is_refused_in_its_own_words(weir):
    hook, store = {"url": f"http://{HOST}:{free_port()}"}, {"endpoint": f"redis://{HOST}:{free_port()}"}
    for kind, config, words in [
            ("telex", {}, "kind"), ("webhook", {}, "config.url"), ("webhook", [], "config"),
            ("webhook", {**hook, "colour": 1}, "config.colour"), ("console", hook, "config.url"),
            ("webhook", {**hook, "linger_ms": "1s"}, "config.linger_ms"),
            ("webhook", {**hook, "max_backoff_ms": 0}, "config.max_backoff_ms"),
            ("webhook", {**hook, "body_format": "xml"}, "config.body_format"),
            ("redis", {**store, "command": "set"}, "config.key_template"),
            ("redis", {**store, "command": "set", "key_template": "k", "maxlen": 1}, "config.maxlen"),
            ("redis", {"endpoint": "x", "command": "set", "key_template": "k"}, "config.endpoint")]:
        assert add_v1(weir, kind, config, 400)["error"].startswith(words), config
    assert "action:" in add_v1(weir, "webhook", hook, 400, id="action:x")["error"]
    assert weir.api.get("/api/v1/connectors") == []


def test_each_kind_describes_its_bodies_as_json_schema(weir):
    for kind in weir.api.get("kinds"):
        assert list(weir.api.get(f"kinds/{kind['type']}")) == kind["objects"]
    schemas = weir.api.get("kinds/webhook")
    connector, action = (schemas[name]["properties"] for name in ("connector", "action"))
    assert connector["auth"]["properties"]["token"]["format"] == "password"
    assert all(name.startswith("health_check_") for name in connector["resource_opts"]["properties"])
    assert action["parameters"]["properties"]["method"]["default"] == "post"
    assert "batch_size" in action["resource_opts"]["properties"]
    weir.api.get("kinds/carrier_pigeon", status=404)
