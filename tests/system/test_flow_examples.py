"""The examples of docs/flows.md, as they stand there."""
import json
import re

from support import ROOT, wait_until

MANUAL = (ROOT / "docs/flows.md").read_text()


def example(id, replacing="", by=""):
    text, = re.findall(rf'^```json\n(\{{"id": "{id}",.*?)```', MANUAL, re.M | re.S)
    assert replacing in text
    return json.loads(text.replace(replacing, by))


def listen(flows, topic):
    listener = flows.weir.mqtt()
    listener.subscribe(topic)
    return listener


def test_the_watchdog_reports_each_silent_device_once(flows):
    flows.post("flows?confirm=true", example("watchdog", "90000", "1500"))
    alerts, quiet, lively = listen(flows, "alerts/#"), flows.weir.mqtt("quiet"), flows.weir.mqtt("lively")
    lively.publish("plant/2/beat", qos=1)
    quiet.publish("plant/1/beat", qos=1)

    def beat_and_look():
        lively.publish("plant/2/beat", qos=1)
        return alerts.drain()
    alert, = wait_until(beat_and_look, "an alert")
    assert alert.json == {"name": "silence", "key": "quiet"}
    assert alerts.receive().json["key"] == "lively"
    assert flows.get("timers")["data"] == []


def test_the_lookup_adds_the_site_or_logs_why_not(flows, target):
    assets = {"/v1/devices/b1": (200, {}, b'{"site": "north"}')}
    target.respond = lambda request: assets.get(request.path, 404)
    flows.post("connections", example("assets", "https://assets.example.com", target.url))
    flows.post("flows?confirm=true", example("enrich"))
    enriched = listen(flows, "enriched")
    for device in "b1", "b2":
        flows.weir.mqtt(device).publish("plant/1/temp", {"t": 93}, qos=1)
    assert enriched.receive().json == {"t": 93, "site": "north"}
    assert [entry["text"] for entry in flows.wait_entries("enrich", 1, "log")] == ["b2: http_status"]


def test_the_hook_answers_with_the_last_level(flows):
    flows.post("flows", example("tank"))
    assert flows.hook("tank", method="GET").status == 404
    flows.weir.mqtt().publish("plant/tank/level", "0.75", qos=1)
    answer = flows.hook("tank", method="GET")
    assert (answer.json, answer.headers["Content-Type"]) == ({"level": 0.75}, "application/json")


def test_the_manual_names_every_block_and_setting(flows):
    pages = MANUAL + (ROOT / "docs/flow-calls.md").read_text()
    for block in flows.get("flow-blocks"):
        for name in block["type"], *block["config"]["properties"]:
            assert f"`{name}`" in pages or f"`{name}:" in pages, (block["type"], name)
