"""Rules and dry runs, under /api/v1 and /api/v5."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import republish, wait_until

ALL = 'SELECT * FROM "in"'


def ids(page):
    return [rule["id"] for rule in page["data"]]


def test_a_v1_rule_is_live_from_its_201_to_its_204(weir):
    client = weir.mqtt()
    client.subscribe("out")
    for number in range(1, 21):
        rule = weir.api.post("/api/v1/rules", {
            "name": "hot", "topic_filter": "in",
            "sql_query": 'SELECT device, temp FROM "in" WHERE temp > 80.0',
            "actions": [{"type": "republish", "topic": "out", "qos": 0}]}, status=201)
        assert rule["id"] == f"rule-{number}"
        client.publish("in", {"device": "oven", "temp": 90 + number, "other": 1}, qos=1)
        weir.api.delete(f"/api/v1/rules/{rule['id']}", status=204)
        client.publish("in", {"device": "too late", "temp": 90}, qos=1)
        assert client.receive().json == {"device": "oven", "temp": 90 + number}
    assert weir.api.get("/api/v1/rules") == []


def test_both_families_show_the_same_rules(weir):
    actions = [{"type": "log"}]
    made = weir.api.post("/api/v1/rules", {"name": "raw", "topic_filter": "a/+", "actions": actions})
    assert (made["sql_query"], made["enabled"], made["actions"]) == (None, True, actions)
    shown = weir.api.get("rules/rule-1")
    assert (shown["sql"], shown["from"], shown["enable"]) == ('SELECT * FROM "a/+"', ["a/+"], True)

    weir.api.put("rules/rule-1", shown, status=200)
    weir.api.add_rule(ALL, id="a/b c")
    assert weir.api.get("/api/v1/rules") == [made, weir.api.get("/api/v1/rules/a%2Fb%20c")]


def test_a_v5_id_is_the_given_one_or_the_name_or_random(weir):
    assert weir.api.add_rule(ALL, id="given", name="named") == "given"
    assert weir.api.add_rule(ALL, name="named") == "named"
    assert re.fullmatch("[0-9a-f]{8}", weir.api.add_rule(ALL))
    assert weir.api.post("rules", {"sql": ALL, "id": "named"}, status=400)["code"] == "ALREADY_EXISTS"


def test_of_many_creations_at_once_with_one_id_one_succeeds(weir):
    bodies = [{"sql": ALL, "id": f"r{n // 4}"} for n in range(64)]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda body: weir.api.call("POST", "rules", body), bodies)
    assert sorted(answer.status for answer in answers) == [201] * 16 + [400] * 48


def test_an_update_changes_only_what_it_gives(weir):
    client = weir.mqtt()
    client.subscribe("out")
    rule = weir.api.add_rule('SELECT a FROM "in"', republish("out"), description="kept", metadata={"n": 1})
    before = weir.api.get(f"rules/{rule}")
    assert weir.api.put(f"rules/{rule}", {"enable": False})["enable"] is False
    client.publish("in", {"a": 1, "b": 1}, qos=1)
    after = weir.api.put(f"rules/{rule}", {"enable": True, "sql": 'SELECT b FROM "in"'})
    client.publish("in", {"a": 2, "b": 2})
    assert client.receive().json == {"b": 2}
    assert {key for key in before if before[key] != after[key]} - {"last_modified_at"} == {"sql"}
    weir.api.put(f"rules/{rule}", {"id": "other"}, status=400)
    weir.api.put("rules/unknown", {"sql": ALL}, status=404)


def test_a_bad_rule_is_refused_by_name_and_not_stored(weir):
    v5 = [({"sql": 'SELECT a FROM "in" WHERE )'}, "26"), ({"sql": None}, "sql"), ({"sql": ""}, "SELECT"),
          ({"colour": 1}, "colour"), ({"id": ""}, "id"), ({"id": "x" * 257}, "id"), ({"enable": 1}, "enable"),
          ({"tenant": "acme"}, "tenant"), ({"dialect": "cobol"}, "dialect"), ({"actions": {}}, "actions"),
          ({"actions": ["nowhere"]}, "actions[0]"), ({"actions": [7]}, "actions[0]"),
          ({"actions": [{"action": "http:x"}]}, "actions[0]"),
          ({"actions": [{"function": "m:f"}]}, "function"),
          ({"actions": [republish("out", colour=1)]}, "colour")]
    for fields, words in v5:
        assert words in weir.api.post("rules", {"sql": ALL, **fields}, status=400)["message"], fields
    v1 = [({"name": " "}, "name"), ({"topic_filter": "a/#/b"}, "topic_filter"), ({"enable": True}, "enable"),
          ({"actions": [{"type": "forwardconnector"}]}, "connector_id")]
    for fields, words in v1:
        body = {"name": "n", "topic_filter": "in", **fields}
        assert words in weir.api.post("/api/v1/rules", body, status=400)["error"], fields
    assert weir.api.get("rules")["meta"]["count"] == 0


def test_the_list_is_paged_and_filtered(weir, target):
    weir.api.add_http_action("hook", target.url)
    weir.api.add_rule('SELECT * FROM "hall/+"', "hook", id="hall", description="the big hall")
    weir.api.add_rule('SELECT * FROM "yard/#", "gate"', id="yard", enable=False)
    weir.api.add_rule('SELECT * FROM "gate"', id="gate")

    first, second = weir.api.get("rules?limit=2"), weir.api.get("rules?limit=2&page=2")
    assert first["meta"] == {"page": 1, "limit": 2, "count": 3, "hasnext": True}
    assert (ids(first), ids(second), second["meta"]["hasnext"]) == (["hall", "yard"], ["gate"], False)
    for query, expected in [("enable=false", ["yard"]), ("from=gate", ["yard", "gate"]),
                            ("like_from=ard", ["yard"]), ("like_description=big+hall", ["hall"]),
                            ("match_from=yard/a/b", ["yard"]), ("action=webhook:hook", ["hall"]),
                            ("from=gate&enable=true", ["gate"]), ("like_id=al", ["hall"]), ("page=9", [])]:
        assert ids(weir.api.get(f"rules?{query}")) == expected, query


def test_a_rule_keeps_the_dialect_that_it_was_made_under(start_weir):
    weir = start_weir({"rules_engine.dialect": "emqx"})
    assert weir.api.get("rule_engine")["dialect"] == "emqx"
    weir.api.add_rule(ALL, id="old")
    weir.configure({"rules_engine.dialect": None})
    weir.restart()
    weir.api.add_rule(ALL, id="new")
    weir.api.put("rules/old", {"description": "changed"})
    assert [rule["dialect"] for rule in weir.api.get("rules")["data"]] == ["emqx", "payload"]


def test_sql_that_looks_like_the_other_dialect_is_answered_with_a_warning(weir):
    rule = {"sql": 'SELECT payload.temp AS t, timestamp FROM "in"'}
    assert "emqx" in " ".join(weir.api.post("rules", rule)["warnings"])
    assert "warnings" not in weir.api.post("rules", {**rule, "dialect": "emqx"})


def test_counters_and_failures_can_be_read_and_reset(weir):
    rule = weir.api.add_rule('SELECT t FROM "in" WHERE t > 1')
    assert weir.api.rule_metrics(rule)["matched"] == 0
    weir.mqtt().publish_all("in", [{"t": 2}, {"t": 0}, "junk"], qos=1)
    wait_until(lambda: weir.api.rule_metrics(rule)["matched"] == 3)
    answer = weir.api.get(f"rules/{rule}/metrics")
    assert (answer["id"], answer["metrics"]["passed"], answer["metrics"]["failed"]) == (rule, 1, 2)
    assert [node["metrics"] for node in answer["node_metrics"]] == [answer["metrics"]]
    assert [failure["topic"] for failure in answer["failures"]] == ["in"]
    weir.api.put(f"rules/{rule}/metrics/reset", {}, status=204)
    assert weir.api.rule_metrics(rule)["matched"] == 0
    weir.api.get("rules/unknown/metrics", status=404)


def test_a_v1_dry_run_says_what_would_come_out(weir):
    def run(status=200, **fields):
        return weir.api.post("/api/v1/rules/test", {"topic": "in", "payload": {"a": 2**64 - 1, "b": [1, 2]},
                                                    **fields}, status=status)

    assert run(sql_query='SELECT a FROM "in"') == {"matched": True, "projected": {"a": 2**64 - 1}}
    assert run(sql_query='FOREACH b AS n DO n FROM "in"')["projected"] == [{"n": 1}, {"n": 2}]
    assert run(payload="ON") == {"matched": True, "projected": "ON"}
    for miss in [{"sql_query": f"{ALL} WHERE a < 0"}, {"sql_query": ALL, "topic_filter": "x"},
                 {"topic_filter": "x"}]:
        assert run(**miss) == {"matched": False, "projected": None}, miss
    assert "JSON" in run(sql_query=ALL, payload="junk")["error"]
    for bad in {"sql_query": "SELECT"}, {"topic": "in/#"}, {"topic_filter": "#/a"}, {"payload": None}:
        run(400, **bad)


def test_a_v5_dry_run_answers_in_the_manner_of_its_dialect(weir):
    def run(sql, status, **fields):
        context = {"event_type": "message_publish", "topic": "in", "payload": '{"a": 1}'}
        return weir.api.post("rule_test", {"sql": sql, "context": context, **fields}, status=status)

    assert run(ALL, 200) == {"matched": True, "projected": {"a": 1}, "output": {"a": 1}}
    assert run(f"{ALL} WHERE a > 1", 200) == {"matched": False, "projected": None, "output": None}
    row = run('SELECT payload.a AS a, clientid FROM "in"', 200, dialect="emqx")
    assert row == {"a": 1, "clientid": "c_emqx"}
    assert run('SELECT * FROM "other"', 412, dialect="emqx")["code"] == "NOT_MATCH"
    assert run('FOREACH payload.a FROM "in"', 200, dialect="emqx") == []
    assert run('FOREACH [1] FROM "in" WHERE qos = 9', 412, dialect="emqx")["code"] == "NOT_MATCH"
    assert run("""SELECT jq('.a + 1', payload) AS x FROM "in" """, 200, dialect="emqx") == {"x": [2]}
    assert run('SELECT 1 div 0 AS x FROM "in"', 400, dialect="emqx")["code"] == "BAD_REQUEST"


@pytest.mark.parametrize("dialect, expected", [
    ("emqx", {"a": 1}), ("payload", {"matched": True, "projected": {"a": 1}, "output": {"a": 1}})])
def test_a_stored_rule_can_be_tried_without_moving_its_counters(weir, dialect, expected):
    rule = weir.api.add_rule('SELECT payload.a AS a FROM "in"', dialect=dialect)
    body = {"context": {"topic": "in", "payload": '{"a": 1}'}}
    assert weir.api.post(f"rules/{rule}/test", body) == expected
    assert weir.api.rule_metrics(rule)["matched"] == 0
    assert weir.api.post("rules/unknown/test", body, status=404)["code"] == "RULE_NOT_FOUND"


def test_the_engine_describes_itself(weir):
    assert "abs" in [function["name"] for function in weir.api.get("/api/v1/rules/functions")]
    weir.api.put("rule_engine", weir.api.get("rule_engine"), status=200)
    for key, value in ("ignore_sys_message", False), ("dialect", "emqx"):
        assert key in weir.api.put("rule_engine", {key: value}, status=400)["message"]
