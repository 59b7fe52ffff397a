"""The webhook block and its deliveries."""
import json
import os
from datetime import datetime

import pytest

from support import ROOT, wait_until
from support.calls import Calling
from support.flows import Flows, chain, node
from support.server import CONDA, output
from test_outbox import FAKETIME

DELIVERIES = "webhook-endpoints/crm/deliveries"


def hooked(flows, target, **config):
    secret = flows.add_endpoint("crm", f"{target.url}/hook")["secret"]
    return Calling(flows, "webhook", endpoint="crm", **config), secret


def change(flows, target, **fields):
    flows.api.put("/api/v1/webhook-endpoints/crm", {"url": f"{target.url}/hook", **fields})


def wait_newest(flows, **expected):
    def newest():
        return [*flows.get(DELIVERIES)["data"], {}][0]
    wait_until(lambda: expected.items() <= newest().items(), lambda: f"{expected}, not {newest()}")
    return newest()


def test_the_receiver_gets_the_event(flows, target):
    call, _ = hooked(flows, target, topic="t/{{ msg.payload.n }}", body="payload_and_metadata",
                     metadata_keys=["qos", "absent"])
    msg = call.passes({"n": 1})
    request, = target.wait_for(1)

    assert request.json["type"] == "automation.message" and request.path == "/hook"
    assert abs(datetime.fromisoformat(request.json["timestamp"]).timestamp() * 1000 - msg["ts"]) < 1
    assert request.json["data"] == {"topic": "t/1", "payload": {"n": 1}, "originator": "device",
                                    "flowId": "f",
                                    "flowVersion": 1, "nodeId": "call", "actor": "device",
                                    "metadata": {"qos": 1}}
    assert request.key == request.headers["webhook-id"] == msg["metadata"]["webhook"]["deliveryId"]
    wait_newest(flows, id=request.key, status="delivered", attempts=1, last_status=200, last_error=None,
                flow="f")


@pytest.mark.npm
def test_the_stock_library_verifies_each_attempt(flows, target):
    target.respond = lambda request: 500 if len(target.requests) == 1 else 204
    call, secret = hooked(flows, target)
    call.passes({"note": "naïve 🙂"})
    wait_newest(flows, status="delivered", attempts=2)
    first, second = ({"secret": secret, "body": each.body.decode(), "headers": dict(each.headers)}
                     for each in target.requests)
    assert first["headers"]["webhook-id"] == second["headers"]["webhook-id"]
    assert first["headers"]["webhook-timestamp"] < second["headers"]["webhook-timestamp"]

    cases = [first, second, {**first, "body": first["body"] + " "}, {**first, "secret": "whsec_" + "A" * 32}]
    verdicts = output("node", ROOT / "tests/system/support/verify_webhook.js",
                      input=json.dumps(cases).encode(),
                      env={**os.environ, "NODE_PATH": CONDA / "npm/node_modules"})
    assert json.loads(verdicts) == [True, True, False, False]


@pytest.mark.parametrize("status", [302, 410])
def test_a_failed_delivery_is_listed_and_can_be_retried(flows, target, status):
    target.status = status
    call, _ = hooked(flows, target)
    call.passes()
    id = wait_newest(flows, status="failed", attempts=1, last_status=status,
                     last_error=f"HTTP {status}")["id"]
    assert call.dead_letters(1)[0]["key"] == id
    assert not flows.get(f"{DELIVERIES}?status=pending")["data"]

    target.status = 200
    flows.api.delete("/api/v1/flows/f")
    flows.weir.restart()
    change(flows, target, active=False)
    assert flows.call("POST", f"{DELIVERIES}/{id}/retry").status == 409
    change(flows, target, active=True)
    assert flows.post(f"{DELIVERIES}/{id}/retry")["status"] == "pending"
    wait_newest(flows, status="delivered", attempts=2)
    assert target.accepted[0].key == id and target.accepted[0].body == target.requests[0].body
    call.dead_letters(0)
    assert [flows.call("POST", f"{DELIVERIES}/{each}/retry").status for each in (id, "0")] == [409, 404]


@pytest.mark.parametrize("answer", [503, None])
def test_a_delivery_that_keeps_failing_holds_up_no_other(flows, target, answer):
    target.respond = lambda request: 200 if request.json["data"]["payload"] else answer
    call, _ = hooked(flows, target)
    call.passes(0)
    wait_until(lambda: flows.get(DELIVERIES)["data"][0]["attempts"], "an attempt")
    call.send(1, 2)
    target.wait_for(2)


def test_an_endpoint_that_is_made_again_starts_a_new_list(flows, target):
    target.status = 410
    hooked(flows, target)[0].passes()
    id = wait_newest(flows, status="failed")["id"]
    change(flows, target)
    assert len(flows.get(DELIVERIES)["data"]) == 1
    flows.api.delete("/api/v1/flows/f")
    flows.api.delete("/api/v1/webhook-endpoints/crm")
    flows.add_endpoint("crm", target.url)
    assert not flows.get(DELIVERIES)["data"] and flows.call("POST", f"{DELIVERIES}/{id}/retry").status == 404


def test_deliveries_outlast_an_outage_and_a_crash(flows, target):
    target.stop()
    call, _ = hooked(flows, target)
    call.send(*range(5))
    ids = {each["metadata"]["webhook"]["deliveryId"] for each in call.results(5, "out")}
    assert "connect" in wait_until(lambda: flows.get(DELIVERIES)["data"][-1]["last_error"])
    flows.weir.crash()
    target.start()
    flows.weir.start()
    wait_until(lambda: {each["id"] for each in flows.get(f"{DELIVERIES}?status=delivered")["data"]} == ids)
    assert {each.key for each in target.accepted} == ids
    assert len(flows.get(f"{DELIVERIES}?limit=2&page=3")["data"]) == 1


def test_a_listed_delivery_outlasts_a_crash_also_if_its_message_came_at_qos_0(flows, target):
    target.stall()
    call, _ = hooked(flows, target)
    call.device.publish("in", 1)
    wait_newest(flows, status="pending")
    flows.weir.crash()
    target.resume()
    flows.weir.start()
    wait_newest(flows, status="delivered")


@pytest.mark.parametrize("late, status", [("skip", "failed"), ("send", "delivered")])
def test_a_delivery_fails_after_a_day_unless_late_is_send(flows, target, late, status):
    target.stop()
    hooked(flows, target, late=late)[0].passes()
    flows.weir.stop()
    target.start()
    flows.weir.env.update(FAKETIME, FAKETIME="+25h")
    flows.weir.start()
    wait_newest(flows, status=status)


def test_an_endpoint_that_takes_no_messages_fails_the_block(flows, target):
    call, _ = hooked(flows, target)
    for fields in {"active": False}, {"events": []}:
        change(flows, target, **fields)
        call.fails("endpoint_inactive")
    change(flows, target)
    assert call.replay() == 2
    target.wait_for(2)


def test_an_endpoint_that_does_not_exist_fails_the_block(flows):
    result = flows.test(node("in", "mqtt_in", "call", topic="in"), node("call", "webhook", endpoint="gone"))
    assert result["steps"][-1]["msg"]["error"]["code"] == "endpoint_not_found"


def test_a_private_endpoint_is_not_called(weir, target):
    flows = Flows(weir)
    hooked(flows, target)[0].passes()
    error = wait_newest(flows, status="failed")["last_error"]
    assert "ssrf_blocked" in error and "flows.allow_private" in error and not target.connections


def test_a_test_run_makes_no_delivery(flows, target):
    flows.add_endpoint("crm", target.url)
    result = flows.test(*chain(node("in", "mqtt_in", topic="in"), node("call", "webhook", endpoint="crm")),
                        msg={"payload": 7})
    assert result["would_send"][0]["body"]["data"]["payload"] == 7
    assert not flows.get(DELIVERIES)["data"] and not target.connections
