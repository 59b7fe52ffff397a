"""/hooks/NAME."""
from concurrent.futures import ThreadPoolExecutor

from support import wait_until
from support.flows import chain, node

NO_KEY = {"Authorization": None}


def deploy_hook(flows, name, *rest, **config):
    rest = rest or [node("show", "debug", property="msg")]
    flows.deploy(name, *chain(node("in", "hook", name=name, **config), *rest))


def test_a_hook_brings_the_body_and_the_request_without_its_credentials(flows):
    deploy_hook(flows, "door", methods=["POST", "GET"])
    headers = {"X-Site": "north", "Cookie": "session=1", "Proxy-Authorization": "Basic eA=="}
    assert flows.hook("door?a=1&a=2&b=%C3%A9", {"open": True}, headers=headers).status == 202
    assert flows.call("POST", "hooks/door", "not { JSON").status == 202
    assert flows.hook("door", method="GET").status == 202
    first, second, third = flows.wait_debug("door", 3)
    assert (first["payload"], first["actor"], second["payload"]) == ({"open": True}, "api", "not { JSON")
    metadata = first["metadata"]
    assert (metadata["method"], metadata["query"]) == ("POST", {"a": ["1", "2"], "b": "é"})
    assert metadata["headers"]["x-site"] == "north"
    assert not {"authorization", "cookie", "proxy-authorization"} & set(metadata["headers"])
    assert (third["metadata"]["method"], third["metadata"]["query"]) == ("GET", {})


def test_a_hook_refuses_strangers_other_methods_and_large_bodies(flows):
    deploy_hook(flows, "keyed")
    deploy_hook(flows, "open", auth="none")
    for role, status in ("viewer", 403), ("publisher", 202):
        key = flows.api.post("api_key", {"name": role, "role": role})["api_secret"]
        assert flows.hook("keyed", headers={"Authorization": f"Bearer {key}"}).status == status
    for name, status in ("keyed", 401), ("none", 401), ("%ff", 401), ("open", 202):
        assert flows.hook(name, headers=NO_KEY).status == status
    assert flows.hook("none").json["code"] == "not_found"
    wrong = flows.hook("open", method="PUT", headers=NO_KEY)
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    assert [flows.hook("open", "x" * (256 * 1024 + more)).status for more in (0, 1)] == [202, 413]
    wait_until(lambda: flows.counters("open", "show")["in"] == 2, "both calls")
    flows.post("flows/open/disable")
    assert (flows.hook("open", headers=NO_KEY).status, flows.hook("open").status) == (401, 404)


def test_a_hook_that_got_202_runs_after_a_crash(flows):
    deploy_hook(flows, "door")
    flows.weir.freeze("ruled")
    assert [flows.hook("door", {"n": n}).status for n in range(3)] == [202] * 3
    flows.weir.crash()
    flows.weir.start()
    assert [msg["payload"]["n"] for msg in flows.wait_debug("door", 3)] == [0, 1, 2]


def test_each_caller_gets_its_own_answer(flows):
    deploy_hook(flows, "echo", node("wait", "delay", ms=20),
                node("reply", "http_response", status=201, body="template",
                     template="<b>{{ msg.payload.n }}</b>",
                     headers=[{"name": "Content-Type", "value": "text/html"},
                              {"name": "X-N", "value": "{{ msg.payload.n }}"}]), reply="response")
    with ThreadPoolExecutor(10) as callers:
        answers = list(callers.map(lambda n: flows.hook("echo", {"n": n}), range(30)))
    for n, answer in enumerate(answers):
        assert (answer.status, answer.text, answer.headers["X-N"]) == (201, f"<b>{n}</b>", str(n))
        assert answer.headers.get_all("Content-Type") == ["text/html"]
        assert answer.headers["Content-Security-Policy"] == "sandbox"


def test_a_caller_without_an_answer_gets_204_or_after_the_timeout_504(flows):
    deploy_hook(flows, "mute", reply="response")
    deploy_hook(flows, "slow", node("wait", "delay", ms=600_000), node("reply", "http_response"),
                reply="response", timeout_ms=1000)
    assert [flows.hook(name).status for name in ("mute", "slow")] == [204, 504]


def test_what_follows_a_response_is_done_although_a_crash_has_taken_its_caller(flows, target):
    flows.add_connection("api", "http", url=target.url)
    deploy_hook(flows, "door", node("call", "http_request", endpoint="api"), node("reply", "http_response"),
                node("show", "debug", property="msg.topic"), reply="response", timeout_ms=100)
    target.stall()
    assert flows.hook("door").status == 504
    wait_until(lambda: target.requests, "the call")
    flows.weir.kill("ruled")
    flows.weir.wait_ready()
    target.resume()
    assert flows.wait_debug("door", 1) == ["hook/door"]
