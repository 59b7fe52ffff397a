"""The [webhook] table of the configuration file."""
import base64
import random
import string
import subprocess
import time

import pytest

from support import wait_until
from support.local import BUILD, PATIENCE
from support.mqtt import Will

CONNACK, DISCONNECTED, PUBLISH = ({"event": f"on_{name}"}
                                  for name in ("client_connack", "client_disconnected", "message_publish"))


@pytest.fixture
def start_hook(start_weir, target):
    def start(*events, env=None, **settings):
        return start_weir({"webhook": {"url": target.url, "events": events, **settings}}, env=env)
    return start


def base62(data):
    digits = string.digits + string.ascii_uppercase + string.ascii_lowercase
    text, number = "", int.from_bytes(data, "big")
    while number:
        number, digit = divmod(number, 62)
        text = digits[digit] + text
    return "0" * (len(data) - len(data.lstrip(b"\0"))) + text


def test_the_three_bodies(start_hook, target):
    weir = start_hook(CONNACK, DISCONNECTED, PUBLISH,
                      headers={"content-type": "application/json", "x-a": "b"})
    before = int(time.time())
    client = weir.mqtt('pump "4"', version=5, keep_alive=30)
    client.publish("a/b", '{"t": "${ts}"}', 1, retain=True)
    client.disconnect()
    bodies = {request.json["action"]: request.json for request in target.wait_for(3)}
    assert before <= bodies["message_publish"].pop("ts") <= time.time()
    who = {"clientid": 'pump "4"', "username": "undefined"}
    assert bodies == {
        "client_connack": {"action": "client_connack", **who, "keepalive": 30, "proto_ver": 5,
                           "conn_ack": "success"},
        "client_disconnected": {"action": "client_disconnected", **who, "reason": "normal"},
        "message_publish": {"action": "message_publish", "from_client_id": 'pump "4"',
                            "from_username": "undefined", "topic": "a/b", "qos": 1, "retain": True,
                            "payload": '{"t": "${ts}"}'}}
    assert {(each.method, each.headers["x-a"], each.headers["content-type"]) for each in target.accepted} == {
        ("POST", "b", "application/json")}

    weir.mqtt_socket().connect("refused", username="eve", will=Will("$SYS/x"))
    weir.mqtt("lost").close()
    refused, _, lost = (request.json for request in target.wait_for(6)[3:])
    assert (refused["conn_ack"], refused["username"], lost["reason"]) == ("fail", "eve", "abnormal")


def test_a_message_that_matches_several_filters_is_posted_once(start_hook, target):
    weir = start_hook(*({**PUBLISH, "topic": each} for each in ("a/b/c", "a/#", "a/#", 'q"\\/+')))
    client = weir.mqtt()
    for topic in "a/b/c", "b", 'q"\\/1':
        client.publish(topic, "x", 1)
    assert sorted(request.json["topic"] for request in target.wait_for(2)) == ["a/b/c", 'q"\\/1']
    assert weir.api.rule_metrics("weir-webhook-publish")["matched"] == 2


@pytest.mark.parametrize("encoding", ["plain", "base64", "base62"])
def test_no_payload_is_corrupted(start_hook, target, encoding):
    large = b"\xff" * 300_000
    texts = [b"", b"\0\0text\n\"\\", "naïve".encode(), b"12", b"null"]
    payloads = [*texts, b"\xff\xfe", random.Random(1).randbytes(2000), large]
    client = start_hook(PUBLISH, body={"encoding": encoding}).mqtt()
    for number, payload in enumerate(payloads):
        client.publish(str(number), payload, 1)
    encoders = {"plain": bytes.decode, "base64": lambda data: base64.b64encode(data).decode(),
                "base62": base62}
    for request in target.wait_for(len(payloads)):
        payload = payloads[int(request.json["topic"])]
        used = "base64" if payload == large or (encoding == "plain" and payload not in texts) else encoding
        assert request.headers["X-Payload-Encoding"] == used
        assert request.json["payload"] == encoders[used](payload)


def test_reconnects_keep_their_order_across_retries(start_hook, target):
    target.respond = lambda request: {40: 503, 41: 500, 150: None}.get(len(target.requests), 200)
    weir = start_hook(CONNACK, DISCONNECTED)
    for number in range(200):
        weir.mqtt("same", keep_alive=1000 + number)
    seen = [request.json.get("keepalive", "gone") for request in target.wait_for(399)]
    assert seen == [each for number in range(200) for each in ("gone", 1000 + number)][1:]


def test_messages_go_side_by_side_and_outlast_a_crash(start_hook, target):
    weir = start_hook(PUBLISH, CONNACK, pool_size=4)
    client = weir.mqtt()
    client.publish("t", "first", 1)
    target.wait_for(2)
    target.stall()
    client.publish_all("t", map(str, range(10)), 1)
    wait_until(lambda: len(target.requests) >= 6, "four requests under way")
    weir.crash()
    assert len(target.requests) == 6
    target.stop()
    target.start()
    weir.start()
    wait_until(lambda: {each.json.get("payload") for each in target.accepted} >= set(map(str, range(10))),
               "every message")


def test_its_objects_follow_the_file_and_only_the_file(start_hook, target):
    weir = start_hook({**PUBLISH, "topic": "old"}, CONNACK)
    rule = weir.api.get("rules/weir-webhook-publish")
    for method, path, body in [("PUT", "rules/weir-webhook-publish", {"enable": False}),
                               ("DELETE", "/api/v1/rules/weir-webhook-connack", None),
                               ("POST", "rules",
                                {"id": "weir-webhook-disconnected", "sql": 'SELECT * FROM "t"'}),
                               ("PUT", "connectors/http:weir-webhook", {"url": target.url}),
                               ("POST", "actions/http:weir-webhook-messages/stop", None)]:
        assert "configuration file" in weir.api.call(method, path, body).text
    weir.restart("apid")
    assert weir.api.get("rules/weir-webhook-publish") == rule

    weir.configure({"webhook.events": [{**PUBLISH, "topic": "new"}]})
    weir.restart()
    client = weir.mqtt()
    for topic in "old", "new":
        client.publish(topic, "x", 1)
    assert [request.json["topic"] for request in target.wait_for(1)] == ["new"]
    weir.configure({"webhook.events": None})
    weir.restart()
    assert weir.api.get("rules")["data"] == weir.api.get("actions") == weir.api.get("connectors") == []


def test_the_url_and_headers_may_be_secrets(start_hook, target):
    weir = start_hook(CONNACK, url="env:WEIR_SECRET_URL",
                      headers={"x-a": "env:WEIR_SECRET_A", "x-b": "hunter2"},
                      env={"WEIR_SECRET_URL": target.url + "/hook", "WEIR_SECRET_A": "hunter1"})
    weir.mqtt()
    request, = target.wait_for(1)
    assert (request.path, request.headers["x-a"], request.headers["x-b"]) == ("/hook", "hunter1", "hunter2")
    assert "hunter" not in weir.api.call("GET", "connectors").text + weir.log


@pytest.mark.parametrize("settings, words", [
    ({"events": [PUBLISH]}, "webhook.url"),
    ({"url": "ftp://127.0.0.1", "events": [PUBLISH]}, "http://"),
    ({"events": [{"event": "on_sunrise"}]}, "on_client_connack"),
    ({"events": [{**CONNACK, "topic": "t"}]}, "only for on_message_publish"),
    ({"events": [{**PUBLISH, "topic": "$events/#"}]}, "no client publishes"),
])
def test_a_bad_table_is_refused_by_name(make_weir, settings, words):
    weir = make_weir({"webhook": settings})
    result = subprocess.run([BUILD / "apid/apid", "--config", weir.config], capture_output=True, text=True,
                            timeout=PATIENCE)
    assert result.returncode != 0 and words in result.stderr
