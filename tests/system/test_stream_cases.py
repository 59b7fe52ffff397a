"""tests/cases/stream-sql.jsonl, from MQTT in to MQTT out. The cases of one share run in the same Weir."""
import json
from pathlib import Path

import pytest

from support.streams import mqtt_sink

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/stream-sql.jsonl").open()]
SHARES = 2


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(member) for key, member in value.items()}
    if isinstance(value, list):
        return [approximately(item) for item in value]
    return value if value is None or isinstance(value, (bool, str)) else pytest.approx(value, rel=1e-9)


def payloads_of(streams, case):
    """The row of a second rule marks the end of what the case sends."""
    shape = {"sendSingle": False, **{key: case[key] for key in ("sendSingle", "dataTemplate") if key in case}}
    rules = {"case": {"sql": case["sql"], "options": {"lateTolerance": 0, **case["options"]},
                      "actions": [mqtt_sink("out/case", **shape)]},
             "end": {"sql": "SELECT * FROM the_end", "actions": [mqtt_sink("out/end")]}}
    statements = [*case["streams"], 'CREATE STREAM the_end () WITH (DATASOURCE="end")']
    streams.import_rules({"streams": dict(enumerate(statements)), "rules": rules}, "/data/import")
    for each in case["input"]:
        streams.publish(each["topic"], json.dumps(each["payload"]))
    streams.publish("end", {})
    payloads = []
    while (message := streams.subscriber.receive()).topic != "out/end":
        payloads.append(message.payload.decode())
    streams.text("DELETE", "/rules/case")
    return payloads


def fault_in(streams, case):
    try:
        payloads = payloads_of(streams, case)
    except AssertionError as refusal:
        return str(refusal)
    if "expect_text" in case:
        return payloads != case["expect_text"] and payloads
    return [json.loads(payload) for payload in payloads] != approximately(case["expect"]) and str(payloads)


@pytest.mark.parametrize("share", range(SHARES))
def test_each_case_gives_its_rows(streams, share):
    faults = {case["id"]: fault for case in CASES[share::SHARES] if (fault := fault_in(streams, case))}
    assert not faults, "\n".join(f"{id}: {fault}" for id, fault in faults.items())
