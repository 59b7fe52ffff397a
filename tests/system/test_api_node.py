"""Health, alarms, workers and dead letters, and the configuration while daemons come and go."""
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import DAEMONS, republish, wait_until

ALL = 'SELECT * FROM "in"'


def rule_ids(weir):
    return [rule["id"] for rule in weir.api.get("rules")["data"]]


def alarm_names(weir, query=""):
    return [alarm["name"] for alarm in weir.api.get(f"alarms{query}")["data"]]


def store_files(weir, daemon):
    return list(weir.data_dir.glob(f"{daemon}.db*"))


def assert_rows_flow(weir, target):
    count = len(target.accepted)
    weir.mqtt().publish("in", {"n": count})
    assert target.wait_for(count + 1)[-1].json == {"n": count}


@pytest.mark.parametrize("daemon", ["mqttd", "ruled", "sinkd"])
def test_health_names_the_daemon_that_is_missing(weir, daemon):
    assert weir.api.call("GET", "/healthz").text == "OK"
    with weir.down(daemon):
        wait_until(lambda: weir.api.call("GET", "/healthz").text == f"not ready: {daemon}")
        assert weir.api.call("GET", "/healthz").status == 503


def test_the_node_describes_itself(start_weir):
    weir = start_weir({"node.id": "box-1", "sinkd.workers": 2})
    weir.mqtt()
    weir.api.add_rule(ALL)
    node = weir.api.get("/api/v1/nodes")
    assert (node["node_id"], node["status"], node["connections"], node["rules"]) == ("box-1", "running", 1, 1)
    assert weir.api.call("GET", "/status").text == "Node box-1 is started\nweir is running"
    wait_until(lambda: len({worker["name"] for worker in weir.api.get("workers")}) == 2)


def test_a_change_is_refused_whole_while_its_daemon_stays_away(weir, target):
    weir.api.add_http_action("hook", target.url)
    with weir.down("mqttd"):
        wait_until(lambda: weir.api.call("GET", "/status").status == 503)
        weir.api.put("connectors/hook", {"url": target.url, "description": "needs only ruled"})
        assert "mqttd" in weir.api.post("rules", {"sql": ALL}, status=503)["message"]
        assert "daemon_unavailable:mqttd" in alarm_names(weir)
    assert rule_ids(weir) == alarm_names(weir) == []


def test_the_configuration_can_be_read_while_ruled_is_away(weir, target):
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url), id="r")
    with weir.down("ruled"):
        assert rule_ids(weir) == ["r"]
        assert "ruled" in weir.api.get("actions/hook")["status_reason"]


def test_a_change_outlasts_the_death_of_its_daemon(weir):
    weir.freeze("mqttd")
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(weir.api.add_rule, ALL, republish("out"), id="r")
        wait_until(lambda: rule_ids(weir))
        assert not creation.done()
        weir.kill("mqttd")
        assert creation.result() == "r"
    client = weir.mqtt()
    client.subscribe("out")
    client.publish("in", {"n": 1})
    assert client.receive().json == {"n": 1}


@pytest.mark.parametrize("daemon", DAEMONS)
def test_the_configuration_outlasts_the_loss_of_any_one_store(weir, target, daemon):
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url), id="r")
    before = weir.api.get("rules")
    weir.crash()
    assert bool(store_files(weir, daemon)) == (daemon != "sinkd")
    for file in store_files(weir, daemon):
        file.unlink()
    weir.start()
    assert weir.api.get("rules") == before
    assert weir.api.get("actions/hook")["rules"] == ["r"]
    assert_rows_flow(weir, target)


def test_objects_lost_to_damage_are_taken_back_even_after_another_restart(weir, target):
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url), id="r", description="fragile")
    weir.stop()
    store = weir.data_dir / "apid.db"
    store.write_bytes(store.read_bytes().replace(b"fragile", b"FRAGILE"))
    weir.spawn("apid")
    assert rule_ids(weir) == []
    assert "apid" in [alarm["details"]["daemon"] for alarm in weir.api.get("alarms")["data"]]
    weir.restart()
    assert weir.api.get("rules/r")["description"] == "fragile"
    assert_rows_flow(weir, target)


def test_a_restored_store_wins_over_the_daemons_copies(weir, target):
    weir.api.add_rule(ALL, weir.api.add_http_action("hook", target.url), id="old")
    weir.stop()
    backup = shutil.copy(weir.data_dir / "apid.db", weir.dir / "backup.db")
    weir.start()
    weir.api.delete("actions/hook?also_delete_dep_actions=true")
    weir.api.add_rule(ALL, id="new")
    weir.stop()
    shutil.copy(backup, weir.data_dir / "apid.db")
    weir.start()
    assert rule_ids(weir) == ["old"]
    assert_rows_flow(weir, target)


def test_an_alarm_is_listed_while_active_and_then_in_the_history(weir, target):
    target.stop()
    weir.api.add_http_action("hook", target.url, resource_opts={"health_check_interval": "50ms"})
    name = "action_unavailable:http:hook"
    wait_until(lambda: name in alarm_names(weir))
    assert alarm_names(weir, "?activated=false") == []
    target.start()
    wait_until(lambda: name not in alarm_names(weir))
    [ended] = [alarm for alarm in weir.api.get("alarms?activated=false")["data"] if alarm["name"] == name]
    assert ended["activate_at"] <= ended["deactivate_at"] and ended["message"]
    weir.api.delete("alarms", status=204)
    assert name not in alarm_names(weir, "?activated=false")


def test_dead_letters_are_listed_replayed_and_deleted_by_filter(weir, target):
    def count(query=""):
        return weir.api.get(f"dead_letters?{query}")["meta"]["count"]

    target.status = 400
    for name in "a", "b":
        weir.api.add_rule(ALL, weir.api.add_http_action(name, f"{target.url}/{name}"), id=f"rule-{name}")
    weir.mqtt().publish_all("in", [{"n": n} for n in range(3)], qos=1)
    wait_until(lambda: count() == 6)
    page = weir.api.get("dead_letters?rule=rule-a&limit=2&page=2")
    assert (len(page["data"]), page["meta"]) == (1, {"page": 2, "limit": 2, "count": 3, "hasnext": False})
    letter = page["data"][0]
    assert [count("action=b"), count("until=1"), count(f"since={letter['time'] + 3_600_000}")] == [3, 0, 0]

    weir.api.delete("dead_letters?rul=rule-a", status=400)
    weir.api.delete("dead_letters", {"rule": None}, status=400)
    weir.api.post("actions/a/stop")
    weir.api.post(f"dead_letters/{letter['id']}/replay", status=409)
    weir.api.post("actions/a/start")
    assert weir.api.delete(f"dead_letters/{letter['id']}") == {"count": 1, "left": 0}
    weir.api.delete(f"dead_letters/{letter['id']}", status=404)
    target.status = 200
    assert weir.api.post("dead_letters/replay", {"action": "http:a"}) == {"count": 2, "left": 0}
    assert [request.path for request in target.wait_for(2)] == ["/a"] * 2
    assert weir.api.delete("dead_letters") == {"count": 3, "left": 0}
    wait_until(lambda: count() == 0)


def test_health_misses_a_frozen_mqttd_before_its_link_ends(weir):
    weir.freeze("mqttd")
    answer = weir.api.call("GET", "/healthz")
    assert answer.status == 503 and "mqttd" in answer.text
