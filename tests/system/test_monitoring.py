"""/metrics, the overview, the alert rules and the log."""
import json
import os
import re
import subprocess

from support import BUILD, ROOT, republish, wait_until
from support.api import Api
from support.delivery import Pipeline
from support.flows import chain, node

ALERTS = ROOT / "systemd/weir-alerts.yml"


def promtool(*arguments, given=None):
    run = subprocess.run(["promtool", *arguments], input=given, capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


def scrape(weir):
    lines = weir.api.call("GET", "/metrics").text.split("\n")
    return {name: float(number) for name, _, number in (line.rpartition(" ") for line in lines)
            if name.startswith("weir_")}


def wait_for(weir, **wanted):
    """Returns the samples, once each name's sum over its labels is as wanted."""
    def sums(samples):
        return {name: sum(samples[series] for series in samples if series.split("{")[0] == f"weir_{name}")
                for name in wanted}
    return wait_until(lambda: sums(samples := scrape(weir)) == wanted and samples,
                      lambda: f"{wanted}, not {sums(scrape(weir))}")


def test_a_viewer_scrapes_counters_that_promtool_accepts_whatever_the_names(weir, target):
    name = 'a "rule" \\ é'
    weir.api.add_rule('SELECT n FROM "in/#" WHERE n > 1', republish("out"), id=name)
    pipeline = Pipeline(weir, "http", {"url": target.url}).send({"n": 1}, {"n": 2}, {"n": 3}, "no JSON")
    samples = wait_for(weir, action_delivered_total=5, delivery_duration_seconds_count=5, connector_up=1)
    rule = f"{{rule={json.dumps(name, ensure_ascii=False)}}}"
    for counter, count in {"matched": 4, "passed": 2, "errors": 1, "delivered": 2}.items():
        assert samples[f"weir_rule_{counter}_total{rule}"] == count
    assert samples[f'weir_action_delivered_total{{action="{pipeline.action}"}}'] == 3
    assert (samples["weir_messages_received_total"], samples["weir_connections"]) == (4, 1)
    for daemon in "mqttd", "ruled":
        store = f'{{daemon="{daemon}"}}'
        assert 0 < samples[f"weir_disk_used_bytes{store}"] < samples[f"weir_disk_allowed_bytes{store}"]
        assert samples[f"weir_commit_duration_seconds_sum{store}"] > 0

    viewer = Api(weir.api_port, weir.api.post("api_key", {"name": "p", "role": "viewer"})["api_secret"])
    answer = viewer.call("GET", "/metrics")
    assert "version=0.0.4" in answer.headers["Content-Type"]
    promtool("check", "metrics", given=answer.body)
    manual = (ROOT / "docs/monitoring.md").read_text()
    families = re.findall(r"^# TYPE (\w+)", answer.text, re.M)
    assert [name for name in families if f"`{name}`" not in manual] == []
    assert set(re.findall(r"weir_\w+", ALERTS.read_text().replace("_bucket", ""))) <= set(families)

    totals, each = (viewer.get(path)["ruled"]["rules"] for path in ("overview", "overview?each=true"))
    assert totals == {"count": 2, "matched": 8, "passed": 5, "errors": 2, "delivered": 5, "undelivered": 0}
    assert [row["id"] for row in each["each"]] == [name, pipeline.rule]
    some = viewer.get(f"overview?rule={pipeline.rule}&rule=gone&action=http:out")["ruled"]
    assert some["rules"]["each"] == each["each"][1:]
    assert [row["id"] for row in some["actions"]["each"]] == ["http:out"]
    assert viewer.get("overview?backlogs=true")["ruled"]["actions"]["each"] == []


def test_a_flows_runs_errors_and_late_messages_are_counted(flows):
    flows.deploy("f", *chain(node("in", "mqtt_in", topic="in", time={"path": "msg.payload.at"}),
                             node("emit", "emit_event", kind="seen")))
    flows.weir.mqtt().publish_all("in", [{}, {"at": "never"}, {"at": 1}, {"at": 2}])
    samples = wait_for(flows.weir, flow_runs_total=4, flow_errors_total=1, flow_too_old_total=2)
    assert samples['weir_flow_runs_total{flow="f"}'] == flows.api.get("overview")["ruled"]["flows"]["runs"]


def test_an_outage_shows_as_a_backlog_that_ages_and_then_as_dead_letters(weir, target):
    pipeline = Pipeline(weir, "http", {"url": target.url})
    target.stop()
    pipeline.send({}, {}, {})
    samples = wait_for(weir, action_backlog_rows=3, connector_up=0, alarm=2)
    assert samples['weir_alarm{daemon="ruled",name="connector_unavailable:http:out"}'] == 1
    wait_until(lambda: 0.2 < weir.api.get("overview")["ruled"]["actions"]["backlog_age"] < 60, "rows to age")
    [waiting] = weir.api.get("overview?backlogs=true")["ruled"]["actions"]["each"]
    assert waiting["backlog"] == 3
    target.status = 400
    target.start()
    wait_for(weir, action_backlog_rows=0, action_backlog_age_seconds=0, action_failed_total=3, dead_letters=3)
    weir.api.delete(f"dead_letters/{pipeline.dead_letters(3)[0]['id']}")
    wait_for(weir, dead_letters=2)
    weir.restart()
    wait_for(weir, dead_letters=2)
    target.status = 200
    weir.api.post("dead_letters/replay")
    wait_for(weir, dead_letters=0, action_delivered_total=2)


def test_a_daemon_that_is_away_shows_as_down_and_the_others_still_report(weir):
    weir.api.add_rule('SELECT * FROM "in"', republish("out"))
    with weir.down("ruled"):
        wait_for(weir, daemon_up=2)
        weir.mqtt().publish_all("in", [{}] * 7, qos=1)
        samples = wait_for(weir, feed_backlog_messages=7)
        assert samples['weir_daemon_up{daemon="ruled"}'] == 0 and "weir_rules" not in samples
        wait_until(lambda: 0.1 < scrape(weir)["weir_feed_backlog_age_seconds"] < 60, "the feed to age")
        assert weir.api.get("overview")["ruled"] is None
        promtool("check", "metrics", given=weir.api.call("GET", "/metrics").body)
    wait_for(weir, daemon_up=4, feed_backlog_messages=0, feed_backlog_age_seconds=0, rule_matched_total=7)


def test_the_alert_rules_fire_when_they_should(tmp_path):
    promtool("check", "rules", ALERTS)

    def case(alert, series, values, labels, summary):
        fired = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
        return {"interval": "1m", "input_series": [{"series": series, "values": values}],
                "alert_rule_test": [{"eval_time": "4m", "alertname": alert, "exp_alerts": []},
                                    {"eval_time": "9m", "alertname": alert, "exp_alerts": fired}]}
    cases = [case("WeirDaemonDown", 'weir_daemon_up{daemon="ruled"}', "1x4 0x5",
                  {"severity": "critical", "daemon": "ruled"}, "ruled is not running."),
             case("WeirActionBehind", 'weir_action_backlog_age_seconds{action="a"}', "5x4 900x5",
                  {"severity": "warning", "action": "a"}, "A row for a has waited 15m 0s."),
             case("WeirDeadLetters", "weir_dead_letters", "3x4 4x5", {"severity": "warning"},
                  "Rows have become dead letters; GET /api/v5/dead_letters has the reasons.")]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_a_log_line_stays_one_line_of_text_whatever_a_client_sends(weir):
    weir.api.add_rule('SELECT clientid FROM "in"', {"type": "log"})
    weir.mqtt("one\u2028two é end").publish("in", {})
    wait_until(lambda: "one   two é end" in weir.log, "the line")
    weir.spawn("sinkd", "--name", b"a\n<0>b\r\x1b[2J\xc2\x85c\xff\xc3")
    wait_until(lambda: "worker a <0>b  [2J  c?? has joined\n" in weir.log, "the line")


def test_what_clients_can_provoke_is_logged_only_so_often(weir, target):
    weir.api.add_rule('SELECT * FROM "in"', weir.api.add_http_action("off", target.url, enable=False))
    weir.mqtt().publish_all("in", [{}] * 500, qos=1)
    wait_for(weir, dead_letters=500)
    assert weir.log.count("is a dead letter") in (10, 20)


def test_lines_carry_priorities_only_if_they_go_to_the_journal(make_weir, tmp_path):
    weir = make_weir({"node.data_dir": "/dev/null/data"})
    for is_journal in True, False:
        with open(tmp_path / "stream", "w+") as stream:
            file = os.fstat(stream.fileno())
            subprocess.run([BUILD / "ruled/ruled", "--config", weir.config], stderr=stream,
                           env={"JOURNAL_STREAM": f"{file.st_dev}:{file.st_ino if is_journal else 0}"})
        assert re.match("<3>" if is_journal else r"\S+Z error ruled: ", (tmp_path / "stream").read_text())
