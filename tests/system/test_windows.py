"""Windows in running rules: their timers, their failures, and their state across kills."""
import json
import random
from statistics import mean

import pytest

from support import republish, wait_until

T0 = 1_767_225_600_000


def add_rule(weir, sql, *actions, **fields):
    rule = {"id": "w", "sql": sql, "actions": actions, **fields}
    return weir.api.post("/api/v5/rules", rule, status=201)["id"]


@pytest.mark.parametrize("dialect, v", [("payload", "v"), ("emqx", "payload.v")])
def test_a_window_closes_by_itself_and_a_bad_row_fails_alone(weir, dialect, v):
    client = weir.mqtt()
    client.subscribe("out")
    rule = add_rule(weir, f"""SELECT topic, sum({v}) AS total, window_end() AS ends FROM "in/+"
                              GROUP BY topic, TUMBLINGWINDOW(ms, 200)""", republish("out"), dialect=dialect)
    weir.mqtt().publish_all("in/a", ['{"v": 1}', '{"v": "x"}', '{"v": 2}'], qos=1)

    total = 0
    while total < 3:  # the rows may straddle an edge
        row = json.loads(client.receive().payload)
        assert row["topic"] == "in/a" and row["ends"] % 200 == 0
        total += row["total"]
    assert total == 3
    wait_until(lambda: weir.api.rule_metrics(rule)["failed"] == 1)


def publish_across_kills(weir, dice, messages):
    client = weir.mqtt()
    kills = dice.sample(range(len(messages)), 4)
    for number, (topic, row) in enumerate(messages):
        client.publish(topic, json.dumps(row), qos=1)
        if number in kills:
            weir.kill("ruled")


def delivered(target):
    """Each row once: a kill may have it sent again, under the same key."""
    rows = {}
    for request in list(target.requests):
        row = json.loads(request.body)
        assert rows.setdefault(request.key, row) == row
    return sorted(rows.values(), key=lambda row: (row["at"], row["k"]))


def assert_delivers(target, expected):
    wait_until(lambda: len(delivered(target)) >= len(expected))
    assert delivered(target) == sorted(expected, key=lambda row: (row["at"], row["k"]))


def test_count_windows_and_running_sums_count_each_message_once_across_kills(weir, target):
    dice = random.Random(1)
    rows = [{"n": n, "k": dice.randrange(3), "v": dice.randrange(100)} for n in range(200)]
    add_rule(weir, """SELECT k, min(n) AS at, avg(v) AS mean, max(acc_sum(v)) AS running, count(*) AS rows
                      FROM "in" GROUP BY k, COUNTWINDOW(10)""", weir.api.add_http_action("out", target.url))
    publish_across_kills(weir, dice, [("in", row) for row in rows])

    groups = [[row for row in rows[end - 10:end] if row["k"] == k]
              for end in range(10, 201, 10) for k in range(3)]
    assert_delivers(target, [
        {"k": group[0]["k"], "at": group[0]["n"], "mean": pytest.approx(mean(row["v"] for row in group)),
         "running": sum(row["v"] for row in rows[:group[-1]["n"] + 1]), "rows": len(group)}
        for group in groups if group])


def test_a_join_in_hopping_event_time_agrees_with_a_naive_model_across_kills(weir, streams, target):
    dice = random.Random(2)
    messages = [(dice.choice("ab"), {"ts": T0 + n * 100 + dice.randrange(400), "k": dice.randrange(3),
                                     "v": dice.randrange(100)}) for n in range(200)]
    streams.run(*(f'CREATE STREAM {name} () WITH (DATASOURCE="{name}", TIMESTAMP="ts")' for name in "ab"))
    streams.add_rule("j", """SELECT window_end() AS at, a.k, sum(a.v * b.v) AS total
                             FROM a JOIN b ON a.k = b.k GROUP BY a.k, HOPPINGWINDOW(ss, 2, 1)""",
                     {"rest": {"url": target.url, "method": "post", "sendSingle": True}},
                     isEventTime=True, lateTolerance=500)
    publish_across_kills(weir, dice, messages + [(name, {"ts": T0 + 60_000}) for name in "ab"])

    def values(name, k, end):
        return [row["v"] for topic, row in messages
                if topic == name and row["k"] == k and end - 2000 <= row["ts"] < end]

    products = {(end, k): [x * y for x in values("a", k, end) for y in values("b", k, end)]
                for end in range(T0 + 1000, T0 + 25_000, 1000) for k in range(3)}
    assert_delivers(target, [{"at": end, "k": k, "total": sum(each)}
                             for (end, k), each in products.items() if each])
