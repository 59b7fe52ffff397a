"""/api/openapi.json. The REST client checks each answer of every test; here each route gets a good call."""
import json
import os
import re
import subprocess
from contextlib import closing
from email import message_from_string
from http.client import HTTPConnection

import pytest

from support import HOST, PATIENCE, Weir, wait_until
from support.api import Api, Response
from support.contract import contract_of
from support.flows import node
from support.server import CONDA

V1, V5 = "/api/v1", "/api/v5"
USERS = f"{V5}/authentication/{{authenticator}}/users"
ACLS = f"{V5}/authorization/sources/built_in_database/rules"
RULES = [{"permission": "allow", "action": "all", "topic": "#", "qos": [0, 1, 2], "retain": "all"}]
PROTO = 'syntax = "proto3"; message M { int32 n = 1; }'
SQL = 'SELECT * FROM "x"'
SAMPLE = {"topic": "x", "payload": {"n": 1}}
MESSAGE = {"topic": "x", "payload": '{"n": 1}', "qos": 1, "retain": True}
STREAM_RULE = {"id": "s", "sql": "SELECT * FROM x", "actions": [{"log": {}}]}
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
FLOW = {"id": "x", "nodes": [
    node("in", "hook", ["x", "log", "timer", "call"], name="x", methods=METHODS), node("x", "debug"),
    node("log", "log"), node("timer", "timer", name="x"), node("call", "webhook", endpoint="x")]}
# What a placeholder stands for under these paths. Elsewhere it is "x".
NAMES = {
    f"{V1}/rules": "rule-1", f"{V1}/auth/acls": "2", f"{V1}/auth/users": "v1", f"{V1}/connectors": "v1",
    f"{V5}/kinds": "mqtt", f"{V5}/schema_registry": "r", "/rules/": "s", "/tables": "t", "/connections": "c",
}
QUERIES = {"/data/import": "?partial=true", f"{V1}/flows": "?confirm=x"}
PLACEHOLDERS = {"authenticator": "password_based:built_in_database", "enable": "true", "type": "mqtt"}


def bodies(broker, url):
    """The calls that make things, in order, and then the other bodies. A PUT that is not here sends the body
    that made the thing."""
    connector = {"type": "mqtt", "name": "x", "server": broker}
    action = {"type": "mqtt", "name": "x", "connector": "x", "parameters": {"topic": "${missing}"}}
    source = {**action, "parameters": {"topic": "in/#"}}
    makers = {
        f"{V5}/connectors": connector, f"{V5}/actions": action, f"{V5}/sources": source,
        f"{V5}/rules": {"id": "x", "sql": SQL, "actions": ["x"]},
        f"{V1}/rules": {"name": "x", "topic_filter": "x"},
        f"{V1}/connectors": {"id": "v1", "kind": "console"},
        f"{V1}/connections": {"id": "x", "type": "mqtt", "url": f"mqtt://{broker}"},
        f"{V1}/webhook-endpoints": {"id": "x", "url": url},
        f"{V1}/flows": FLOW,
        "/schemas/protobuf": {"name": "x", "content": PROTO},
        "/schemas/custom": {"name": "x", "content": "function decode(bytes) return {} end"},
        "/udf/lua": {"id": "x", "script": "function x() return 1 end"},
        f"{V5}/schema_registry": {"name": "r", "type": "protobuf", "source": PROTO},
        f"{V1}/auth/acls": {"client_pattern": "*", "action": "all", "topic_pattern": "#", "allow": True},
        f"{V1}/auth/users": {"username": "v1"},
        USERS: {"user_id": "x", "quotas": {"max_connections": 1}},
        f"{ACLS}/all": {"rules": RULES},
        f"{ACLS}/users": [{"username": "x", "rules": RULES}],
        f"{ACLS}/clients": [{"clientid": "x", "rules": RULES}],
        f"{V5}/mt/ns/{{id}}": None,
        f"{V5}/api_key": {"name": "x", "role": "viewer"},
        "/streams": {"sql": 'CREATE STREAM x (n bigint) WITH (DATASOURCE="x")'},
        "/tables": {"sql": 'CREATE TABLE t () WITH (DATASOURCE="t", TYPE="mqtt")'},
        "/rules": STREAM_RULE,
        "/ruletest": {"id": "x", "sql": "SELECT * FROM x"},
        "/connections": {"id": "c", "typ": "mqtt", "props": {"server": f"tcp://{broker}"}},
        f"{V5}/clients/{{id}}/subscribe": {"topic": "x"},
        f"{V5}/publish": MESSAGE,
        f"{V5}/publish/bulk": [MESSAGE, MESSAGE, {"topic": "nobody", "payload": ""}],
        "/hooks/{id}": None,
    }
    others = {
        f"{V1}/rules/test": {"sql_query": SQL, **SAMPLE},
        f"{V5}/rule_test": {"sql": SQL, "dialect": "emqx", "context": SAMPLE},
        f"{V5}/rules/{{id}}/test": SAMPLE,
        f"{V5}/rule_engine": {},
        f"{V5}/configuration": {"tenants": [{"name": "applied"}]},
        f"{V1}/flows/test": {"flow": "x", "msg": SAMPLE},
        f"{V1}/flows/{{id}}/debug/{{node}}": {"active": True},
        f"{V5}/connectors_probe": connector, f"{V5}/actions_probe": action, f"{V5}/sources_probe": source,
        f"{V5}/authentication": {},
        f"{ACLS}/users/{{id}}": makers[f"{ACLS}/users"][0],
        f"{ACLS}/clients/{{id}}": makers[f"{ACLS}/clients"][0],
        f"{V5}/mt/ns/{{id}}/config": {"session": {"max_sessions": 5}},
        f"{V5}/clients/kickout/bulk": [],
        f"{V5}/clients/{{id}}/unsubscribe": {"topic": "x"},
        f"{V5}/dead_letters/replay": {"rule": "other"},
        "/rules/validate": STREAM_RULE,
        "/ruleset/import": {"content": "{}"}, "/data/import": {"content": {}}, "/data/export": ["s"],
        **{f"/metadata/{of}/{{type}}/confKeys/{{id}}": {} for of in ("sources", "sinks", "connections")},
    }
    return makers, others


class Tour:
    def __init__(self, weir, bodies):
        self.api, self.bodies, self.contract = weir.api, bodies, contract_of(weir.api_port)
        self.left, self.placeholders = list(self.contract.operations), dict(PLACEHOLDERS)

    def url(self, pattern):
        name = next((name for start, name in NAMES.items() if pattern.startswith(start)), "x")
        if "dead_letters/" in pattern:
            name = str(wait_until(lambda: self.api.get("dead_letters")["data"], "a dead letter")[0]["id"])
        return re.sub(r"\{(\w+)\}", lambda found: self.placeholders.get(found[1], name), pattern)

    def visit(self, method, pattern):
        url, body = self.url(pattern), None
        if method in ("POST", "PUT"):
            url += QUERIES.get(pattern.removesuffix("/{id}"), "")
            body = self.bodies.get(pattern, self.bodies.get(pattern.removesuffix("/{id}")))
        self.contract.check_request(method, url, body)
        answer = self.watch(url) if pattern == "/test/{id}" else self.api.call(method, url, body)
        promised = min(self.contract.operations[method, pattern]["responses"])
        assert answer.status // 100 == int(promised[0]), f"{method} {url}: {answer.status} {answer.text}"
        self.left.remove((method, pattern))

    def watch(self, url):
        with closing(HTTPConnection(HOST, self.api.port, timeout=PATIENCE)) as connection:
            connection.request("GET", url, headers={"Authorization": f"Bearer {self.api.key}"})
            events = connection.getresponse()
            answer = Response(events.status, events.headers, b"")
        self.contract.check_answer("GET", url, answer)
        return answer

    def visit_all(self, method, is_wanted=lambda pattern: True):
        for route in [route for route in self.left if route[0] == method and is_wanted(route[1])]:
            self.visit(*route)


@pytest.fixture(scope="module")
def contract():
    with closing(Weir()) as weir:
        return contract_of(weir.start().api_port)


def test_every_route_takes_and_gives_what_the_document_says(flows, mosquitto, target):
    makers, others = bodies(mosquitto.address, target.url)
    tour = Tour(flows.weir, makers | others)
    target.status = 410
    flows.weir.mqtt("x")
    for pattern in makers:
        tour.visit("POST", pattern)
    failed = f"{V1}/webhook-endpoints/x/deliveries?status=failed"
    tour.placeholders["delivery"] = wait_until(lambda: flows.api.get(failed)["data"], "a failure")[0]["id"]

    tour.visit_all("GET")
    tour.visit_all("POST", lambda pattern: "hooks/" in pattern or pattern.endswith(("/retry", "/replay")))
    tour.visit_all("PATCH")
    tour.visit_all("DELETE", lambda pattern: "hooks/" in pattern or "dead_letters/" in pattern)
    tour.visit_all("PUT")
    tour.visit_all("POST")
    tour.visit("DELETE", "/ruletest/{id}")
    # What names a thing goes before the thing, and a whole list after its items.
    last = re.compile(f"{V5}/connectors|^/streams|/(all|rules|messages)$")
    tour.visit_all("DELETE", lambda pattern: not last.search(pattern))
    tour.visit_all("DELETE")
    assert not tour.left


@pytest.mark.parametrize("status, media_type, body, fault", [
    (200, "application/json", {"count": "1"}, "must be integer"),
    (200, "application/json", {}, "must contain"),
    (200, "application/json", {"count": 1, "more": 2}, "must not contain"),
    (200, "text/plain", {"count": 1}, "is text/plain"),
    (201, "application/json", {"count": 1}, "not in its route's row"),
    (404, "application/json", {"error": "gone"}, "must contain"),
])
def test_the_check_notices_an_answer_that_strays(contract, status, media_type, body, fault):
    answer = Response(status, message_from_string(f"Content-Type: {media_type}"), json.dumps(body))
    with pytest.raises(AssertionError, match=fault):
        contract.check_answer("GET", f"{V5}/mt/ns/a/client_count", answer)


def test_the_document_needs_no_key_and_gives_each_operation_a_name_and_its_roles(weir):
    operations = contract_of(weir.api_port).operations
    assert Api(weir.api_port, "").get("/api/openapi.json")["openapi"] == "3.0.3"
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    assert operations["GET", f"{V5}/rules/{{id}}"]["operationId"] == "getV5RulesById"
    assert operations["POST", f"{V5}/publish"]["x-roles"] == ["publisher", "administrator"]
    assert operations["GET", "/healthz"]["security"] == []


@pytest.mark.npm
def test_a_stock_validator_accepts_the_document(contract):
    env = {**os.environ, "NODE_PATH": CONDA / "npm/node_modules"}

    def validate(document):
        script = "require('@apidevtools/swagger-parser').validate(JSON.parse(fs.readFileSync(0)))"
        return subprocess.run(["node", "-e", script], input=json.dumps(document), text=True,
                              capture_output=True, env=env)
    verdict = validate(contract.document)
    assert verdict.returncode == 0, verdict.stderr[:3000]
    assert validate({**contract.document, "components": {}}).returncode
