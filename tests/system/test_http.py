"""The HTTP connector: what it sends, and what it makes of each answer."""
import base64
import hmac
import re
import time
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from support import HOST, free_port, wait_until
from support.delivery import Pipeline, probe

ARRAYS = {"body_format": "json_array"}
AWKWARD = 'a "quoted" \\ line\nbreak \N{ROCKET} ${n}'


def webhook(weir, target, parameters=None, connector=None, **options):
    return Pipeline(weir, "http", {"url": target.url, **(connector or {})}, parameters, **options)


def rows(count):
    return [{"n": n} for n in range(count)]


def answers(target, *replies):
    """Gives these in turn, then 200."""
    waiting = list(replies)
    target.respond = lambda request: waiting.pop(0) if waiting else 200


def test_each_row_is_one_post_with_its_own_key_on_a_few_kept_connections(weir, target):
    webhook(weir, target, connector={"pool_size": 3}).send(*rows(200)).wait_settled(200)

    assert sorted(request.json["n"] for request in target.requests) == list(range(200))
    assert {(r.method, r.path, r.headers["Content-Type"]) for r in target.requests} == {
        ("POST", "/", "application/json")}
    assert len({request.key for request in target.requests}) == 200
    assert all(re.fullmatch("[0-9a-f]{32}", request.key) for request in target.requests)
    assert len({request.connection for request in target.requests}) <= 3


def test_a_worker_maps_a_library_only_once_it_is_used(weir, target):
    maps = Path(f"/proc/{weir.pid('sinkd')}/maps")
    assert not re.search("libcurl|libhiredis", maps.read_text())

    webhook(weir, target).send({}).wait_settled(1)
    assert set(re.findall("libcurl|libhiredis", maps.read_text())) == {"libcurl"}


def test_a_server_that_closes_after_each_answer_gets_every_row(weir, start_target):
    target = start_target(protocol="HTTP/1.0")
    webhook(weir, target).send(*rows(50)).wait_settled(50)
    assert len(target.requests) == 50


def test_values_are_escaped_for_where_they_land(weir, target):
    parameters = {"path": "/by/${id}?note=${note}", "method": "put", "body": '{"note": "${note}", "n": ${n}}',
                  "headers": {"x-id": "${id}", "X-Empty": "${absent}"}}
    connector = {"url": f"{target.url}/base/?from=${{clientid}}", "headers": {"X-Id": "old", "X-Site": "7"}}
    webhook(weir, target, parameters, connector).send({"id": "@a/b?c#d", "note": AWKWARD, "n": 2**64 - 1})

    request, = target.wait_for(1)
    path, query = request.path.split("?")
    assert (request.method, path) == ("PUT", "/base/by/%40a%2Fb%3Fc%23d")
    assert parse_qs(query) == {"from": ["out-device"], "note": [AWKWARD]}
    assert request.json == {"note": AWKWARD, "n": 2**64 - 1}
    assert [request.headers.get_all(name) for name in ("X-Id", "X-Site", "X-Empty")] == [
        ["@a/b?c#d"], ["7"], [""]]


def test_a_template_can_name_the_rows_key(weir, target):
    webhook(weir, target, {"body": '{"key": "${idempotency_key}"}'}).send({})
    request, = target.wait_for(1)
    assert request.json == {"key": request.key}


def test_a_row_that_cannot_be_rendered_fails_alone(weir, target):
    pipeline = webhook(weir, target, {"path": "/a/${id}/b", "headers": {"X-Tag": "${tag}"}})
    pipeline.send({"id": ".."}, {}, {"id": 1, "tag": "x\r\nEvil: 1"}, {"id": "x" * 200_000}, {"id": "ok"})

    pipeline.wait_settled(1, failed=4)
    assert [request.path for request in target.requests] == ["/a/ok/b"]
    reasons = " ".join(letter["reason"] for letter in pipeline.dead_letters(4))
    assert all(cause in reasons for cause in ('".."', "${id} has no value", "line break", "128KB"))


@pytest.mark.parametrize("method", ["get", "delete"])
def test_get_and_delete_send_no_body(weir, target, method):
    webhook(weir, target, {"method": method, "path": "${n}"}).send({"n": 7})
    request, = target.wait_for(1)
    assert (request.method, request.path, request.body) == (method.upper(), "/7", b"")


def test_a_form_holds_the_row_percent_encoded(weir, target):
    webhook(weir, target, {"body_format": "form"}).send({"a": "b&c=d"})
    request, = target.wait_for(1)
    form = parse_qs(request.body.decode())
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert (form["topic"], form["qos"], form["payload"]) == (["in/out/x"], ["1"], ['{"a":"b&c=d"}'])


def test_a_large_body_does_not_wait_for_a_continue(weir, target):
    webhook(weir, target).send({"text": "x" * 2_000_000})
    request, = target.wait_for(1)
    assert len(request.json["text"]) == 2_000_000 and "Expect" not in request.headers


def test_a_proxy_in_the_environment_is_not_used(start_weir, start_target, target):
    proxy = start_target()
    weir = start_weir(env={"http_proxy": proxy.url, "ALL_PROXY": proxy.url,
                           "no_proxy": None, "NO_PROXY": None})
    webhook(weir, target).send({}).wait_settled(1)
    assert (len(target.requests), proxy.connections) == (1, 0)


@pytest.mark.parametrize("auth, credentials, header, expected", [
    ({"type": "basic", "username": "ada", "password": "p:w"}, "", "Authorization", "Basic YWRhOnA6dw=="),
    ({"type": "none"}, "ada:p%3Aw@", "Authorization", "Basic YWRhOnA6dw=="),
    ({"type": "bearer", "token": "t${n}"}, "", "Authorization", "Bearer t${n}"),
    ({"type": "apikey", "header_name": "X-Key", "key": "k"}, "", "X-Key", "k"),
])
def test_requests_log_in(weir, target, auth, credentials, header, expected):
    Pipeline(weir, "http", {"url": f"http://{credentials}{HOST}:{target.port}", "auth": auth}).send({})
    assert target.wait_for(1)[0].headers.get_all(header) == [expected]


@pytest.mark.parametrize("algorithm, encoding, encode", [
    ("sha256", "hex", bytes.hex),
    ("sha1", "base64", lambda digest: base64.b64encode(digest).decode()),
])
def test_the_signature_covers_the_body(weir, target, algorithm, encoding, encode):
    signature = {"header_name": "X-Signature", "secret": "key", "algorithm": algorithm, "encoding": encoding}
    webhook(weir, target, connector={"signature": signature}).send({"n": 1})
    request, = target.wait_for(1)
    assert request.headers["X-Signature"] == encode(hmac.digest(b"key", request.body, algorithm))


def test_a_row_waits_out_every_passing_failure_and_keeps_its_key(weir, start_target, target):
    elsewhere = start_target()
    failures = [(302, {"Location": elsewhere.url}, b""), (307, {"Location": elsewhere.url}, b""), None,
                401, 403, 404, 408, 429, 500, 502, 503, 504]
    answers(target, *failures)
    webhook(weir, target, initial_backoff="5ms", max_backoff="10ms").send({"n": 1}).wait_settled(1)

    assert len(target.requests) == len(failures) + 1
    assert len({request.key for request in target.requests}) == 1
    assert elsewhere.connections == 0


def test_a_refused_row_is_a_dead_letter_with_the_start_of_the_answer(weir, target):
    answers(target, (422, {}, b"no such sensor\n" + b"x" * 5_000_000))
    pipeline = webhook(weir, target).send({"n": 1})
    letter, = pipeline.dead_letters(1)
    assert "HTTP 422: no such sensor xxx" in letter["reason"] and len(letter["reason"]) < 600
    assert len(target.requests) == 1


def test_a_row_whose_own_url_is_not_found_holds_up_no_other(weir, target):
    target.respond = lambda request: 404 if request.path == "/0" else 200
    webhook(weir, target, {"path": "${n}"}, {"pool_size": 1}).send(*rows(30))
    assert {request.path for request in target.wait_for(29)} == {f"/{n}" for n in range(1, 30)}


def test_retry_after_is_obeyed(weir, target):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return (429, {"Retry-After": "1"}, b"") if len(times) == 1 else 200

    target.respond = respond
    webhook(weir, target, max_backoff="3s").send({}).wait_settled(1)
    assert times[1] - times[0] >= 0.95


def test_a_request_that_is_never_answered_is_sent_again(weir, target):
    target.stall()
    pipeline = webhook(weir, target, connector={"request_timeout": "300ms"}).send({})
    wait_until(lambda: len(target.requests) >= 2, "a second try")
    target.resume()
    pipeline.wait_settled(1)


def test_an_outage_costs_a_few_requests_however_many_rows_wait(weir, target):
    target.status = 503
    pipeline = webhook(weir, target, connector={"pool_size": 2}, initial_backoff="1h", max_backoff="1h")
    pipeline.send(*rows(500)).wait_disconnected("HTTP 503")
    wait_until(lambda: pipeline.metrics["queuing"] == 500, "all rows to wait")
    assert len(target.requests) < 20


def test_a_window_of_one_keeps_order_across_retries(weir, target):
    answers(target, 200, 503, 200, 200, 500, 200, 400)
    pipeline = webhook(weir, target, inflight_window=1, batch_size=10, batch_time="50ms").send(*rows(30))
    pipeline.wait_settled(29, failed=1)
    assert [request.json["n"] for request in target.accepted] == [n for n in range(30) if n != 4]


def test_an_array_keeps_its_key_when_it_is_tried_again(weir, target):
    answers(target, 503)
    webhook(weir, target, ARRAYS, batch_size=10, batch_time="10s").send(*rows(10)).wait_settled(10)
    first, second = target.requests
    assert first.json == second.json == rows(10) and first.key == second.key


@pytest.mark.parametrize("window", [1, 100])
def test_one_bad_row_in_an_array_costs_no_other(weir, target, window):
    target.respond = lambda request: 400 if {"n": 4} in request.json else 200
    pipeline = webhook(weir, target, ARRAYS, batch_size=10, batch_time="10s", inflight_window=window)
    pipeline.send(*rows(10)).wait_settled(9, failed=1)

    stored = [row["n"] for request in target.accepted for row in request.json]
    assert (stored if window == 1 else sorted(stored)) == [n for n in range(10) if n != 4]
    assert len({request.key for request in target.requests}) == len(target.requests)


def test_an_array_is_sent_for_each_url(weir, target):
    parameters = {**ARRAYS, "path": "${site}", "body": "${n}"}
    pipeline = webhook(weir, target, parameters, batch_size=7, batch_time="10s")
    pipeline.send(*({"n": n, "site": "ab"[n % 2]} for n in range(6)), {"n": 6}).wait_settled(6, failed=1)
    assert sorted((r.path, r.json) for r in target.requests) == [("/a", [0, 2, 4]), ("/b", [1, 3, 5])]


def test_a_payload_that_is_not_json_is_one_item_of_an_array(weir, target):
    weir.api.post("/api/v1/connectors", {"id": "raw", "kind": "webhook", "config": {
        "url": target.url, "body_format": "jsonbatcharray", "batch_size": 6, "linger_ms": 10_000}})
    weir.api.post("/api/v1/rules", {"name": "raw", "topic_filter": "t",
                                    "actions": [{"type": "forwardconnector", "connector_id": "raw"}]})
    weir.mqtt().publish_all("t", [b"ON", b"1,2", b"", b"\xef\xbb\xbf[1]", b'{"a":1}\0', b"\xff\0"], qos=1)
    assert target.wait_for(1)[0].json == ["ON", "1,2", "", [1], {"a": 1}, "/wA="]


def test_a_probe_dials_and_sends_nothing(weir, target):
    assert probe(weir, "http", url=target.url) is None
    assert probe(weir, "http", url=f"http://localhost:{target.port}") is None
    wait_until(lambda: target.connections == 2, "both dials")
    assert not target.requests
    assert "connect" in probe(weir, "http", url=f"http://{HOST}:{free_port()}")


def test_settings_that_cannot_work_are_refused_by_name(weir, target):
    for connector, named in [
        ({"url": "ftp://localhost/x"}, "url"),
        ({"url": "http://${host}/x"}, "placeholder"),
        ({"url": "http://localhost:${port}/x"}, "placeholder"),
        ({"url": "http://localhost${path}"}, "placeholder"),
        ({"url": "http://localhost:0"}, "port"),
        ({"url": f"{target.url}/a b"}, "space"),
        ({"headers": {"A": "b\r\nC: d"}}, "line break"),
        ({"headers": {"A: b": "c"}}, "name"),
        ({"headers": {"Content-Length": "1"}}, "Content-Length"),
        ({"headers": {"Host": "${host}"}}, "Host"),
        ({"auth": {"type": "bearer"}}, "auth.token"),
        ({"auth": {"token": "t"}}, "auth.token"),
        ({"signature": {"secret": "s"}}, "signature"),
        ({"pool_type": "hash"}, "pool_type"),
        ({"ssl": {"enable": True}}, "ssl.enable"),
    ]:
        body = {"type": "http", "name": "bad", "url": target.url, **connector}
        assert named in weir.api.post("connectors", body, status=400)["message"]
