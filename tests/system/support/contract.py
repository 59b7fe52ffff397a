"""Checks requests and answers against /api/openapi.json."""
import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import fastjsonschema

from .local import HOST, PATIENCE

TOO_LARGE_FOR_THE_HTTP_LIBRARY = (414, 431)
_contract = None


def contract_of(port):
    """Every Weir under test is of one build, so the first one speaks for all."""
    global _contract
    if not _contract:
        with closing(HTTPConnection(HOST, port, timeout=PATIENCE)) as connection:
            connection.request("GET", "/api/openapi.json")
            _contract = Contract(json.load(connection.getresponse()))
    return _contract


class Contract:
    def __init__(self, document):
        self.document = document
        self.operations = {(method.upper(), pattern): operation for pattern, item in document["paths"].items()
                           for method, operation in item.items()}
        self._routes = [(route, re.compile(re.sub(r"\{\w+\}", "[^/]+", route[1])))
                        for route in sorted(self.operations, key=lambda route: route[1].count("{"))]
        self._validators = {}

    def route_of(self, method, url):
        path = url.partition("?")[0]
        return next((route for route, form in self._routes if route[0] == method and form.fullmatch(path)),
                    None)

    def _strict(self, schema):
        """As plain JSON Schema, in which a member that the document does not name is an error."""
        if "$ref" in schema:
            return self._strict(self.document["components"]["schemas"][schema["$ref"].split("/")[-1]])
        strict = {key: value for key, value in schema.items() if key != "default"}
        if schema.get("format") != "date-time":
            strict.pop("format", None)
        if schema.get("nullable"):
            strict["type"] = [schema["type"], "null"]
        if "properties" in schema:
            strict["properties"] = {name: self._strict(each) for name, each in schema["properties"].items()}
            strict.setdefault("additionalProperties", False)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                strict[key] = self._strict(schema[key])
        for key in {"anyOf", "oneOf"} & schema.keys():
            strict[key] = [self._strict(each) for each in schema[key]]
        return strict

    def _validate(self, what, schema, value):
        if id(schema) not in self._validators:
            self._validators[id(schema)] = fastjsonschema.compile(self._strict(schema))
        try:
            self._validators[id(schema)](value)
        except fastjsonschema.JsonSchemaValueException as fault:
            raise AssertionError(f"{what} is not as apid/routes.c or apid/openapi/components.c has it: "
                                 f"{fault.message}: {fault.value!r:.600}") from None

    def check_request(self, method, url, body):
        operation = self.operations[self.route_of(method, url)]
        known = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
        assert parse_qs(urlsplit(url).query).keys() <= known, f"{method} {url} has an unlisted parameter"
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        assert (schema is None) == (body is None), f"{method} {url} and its route disagree on having a body"
        if schema:
            self._validate(f"the body of {method} {url}", schema, body)

    def check_answer(self, method, url, answer):
        route, media_type = self.route_of(method, url), answer.headers.get_content_type()
        is_console = route == ("GET", "/") and media_type == "text/html"
        if not route or is_console or answer.status in TOO_LARGE_FOR_THE_HTTP_LIBRARY:
            return
        what = f"the answer {answer.status} to {' '.join(route)}"
        responses = self.operations[route]["responses"]
        content = responses.get(str(answer.status), responses["default"]).get("content", {})
        if "*/*" in content:
            return
        assert str(answer.status) in responses or answer.status >= 400, f"{what} is not in its route's row"
        assert media_type in content if content else not answer.body, f"{what} is {media_type}"
        if media_type == "application/json":
            self._validate(what, content[media_type]["schema"], answer.json)
