"""A REST client. A path that does not start with "/" lies under /api/v5/.

It checks every answer against the OpenAPI document.
"""
import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from functools import partialmethod

from .contract import contract_of
from .local import HOST, PATIENCE, as_bytes


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body) if self.body else None


class Api:
    def __init__(self, port, key):
        self.port, self.key = port, key

    def call(self, method, path, body=None, headers=None):
        """Returns the Response, whatever its status. A header given as None is left out."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json",
                   **(headers or {})}
        path = path if path.startswith("/") else f"/api/v5/{path}"
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, None if body is None else as_bytes(body),
                               {name: text for name, text in headers.items() if text is not None})
            answer = connection.getresponse()
            response = Response(answer.status, answer.headers, answer.read())
        contract_of(self.port).check_answer(method, path, response)
        return response

    def expect(self, method, path, body=None, status=None):
        """Returns the answer's JSON, having checked that its status is `status`, or else any 2xx."""
        answer = self.call(method, path, body)
        if answer.status not in ([status] if status else range(200, 300)):
            raise AssertionError(f"{method} {path} answered {answer.status}: {answer.body[:2000]}")
        return answer.json

    get = partialmethod(expect, "GET")
    post = partialmethod(expect, "POST")
    put = partialmethod(expect, "PUT")
    delete = partialmethod(expect, "DELETE")

    def is_healthy(self):
        try:
            return self.call("GET", "/healthz").status == 200
        except (OSError, http.client.HTTPException):
            return False

    def add_rule(self, sql, *actions, **fields):
        """Returns the rule's id."""
        return self.post("rules", {"sql": sql, "actions": actions, **fields}, status=201)["id"]

    def add_action(self, kind, name, connector, **fields):
        """Makes a connector of the given fields and an action on it, both `name`. Returns the action's id."""
        self.post("connectors", {"type": kind, "name": name, **connector}, status=201)
        self.post("actions", {"type": kind, "name": name, "connector": name, **fields}, status=201)
        return f"{kind}:{name}"

    def add_http_action(self, name, url, **fields):
        return self.add_action("http", name, {"url": url}, **fields)

    def rule_metrics(self, rule):
        return self.get(f"rules/{rule}/metrics")["metrics"]

    def action_metrics(self, action):
        return self.get(f"actions/{action}/metrics")["metrics"]


def republish(topic, **arguments):
    """An item for a rule's actions. It sends the whole row unless told otherwise."""
    return {"function": "republish", "args": {"topic": topic, "payload": "${.}", **arguments}}
