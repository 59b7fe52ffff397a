"""Flows, their connections and their hooks, through the API."""
from .local import wait_until


def node(id, type, out=None, wires=None, **config):
    """`out`, and each port of `wires`, is one node's id or a list of them."""
    ports = {**({"out": out} if out else {}), **(wires or {})}
    return {"id": id, "type": type, "config": config,
            "wires": {port: [to] if isinstance(to, str) else to for port, to in ports.items()}}


def chain(*nodes):
    """The nodes, with each one's `out` wired to the next."""
    return [{**each, "wires": {**each["wires"], "out": [after["id"]]}}
            for each, after in zip(nodes, nodes[1:])] + [nodes[-1]]


class Flows:
    def __init__(self, weir):
        self.weir, self.api = weir, weir.api

    def call(self, method, path, body=None):
        """The Response, for a path under /api/v1/."""
        return self.api.call(method, f"/api/v1/{path}", body)

    def get(self, path):
        return self.api.get(f"/api/v1/{path}")

    def post(self, path, body=None):
        return self.api.post(f"/api/v1/{path}", body)

    def save(self, id, *nodes, query=None, **fields):
        """Creates or replaces the flow, confirmed unless `query` is given. Returns the Response."""
        query = f"?confirm={id}" if query is None else query
        exists = self.call("GET", f"flows/{id}").status == 200
        return self.call("PUT" if exists else "POST", f"flows{f'/{id}' if exists else ''}{query}",
                         {"id": id, "nodes": nodes, **fields})

    def deploy(self, id, *nodes, **fields):
        answer = self.save(id, *nodes, **fields)
        assert answer.status in (200, 201), answer.text
        return answer.json

    def refusal(self, id, *nodes, **fields):
        """The fault of a deploy that must get 400."""
        answer = self.save(id, *nodes, **fields)
        assert answer.status == 400, answer.text
        return answer.json

    def test(self, *nodes, **arguments):
        """A test run of these nodes; the arguments are `msg` and `node`."""
        return self.post("flows/test", {"flow": {"nodes": nodes}, **arguments})

    def add_connection(self, id, type, **fields):
        return self.post("connections", {"id": id, "type": type, **fields})

    def add_endpoint(self, id, url, **fields):
        """The answer holds the secret."""
        return self.post("webhook-endpoints", {"id": id, "url": url, **fields})

    def hook(self, name, body=None, method="POST", headers=None):
        return self.api.call(method, f"/hooks/{name}", body, headers)

    def counters(self, id, node):
        return self.get(f"flows/{id}/metrics")["nodes"][node]

    def wait_entries(self, id, count, kind="debug"):
        """The flow's debug or log entries, once there are at least `count`."""
        path = f"flows/{id}/{kind}"
        return wait_until(lambda: len(entries := self.get(path)) >= count and entries,
                          lambda: f"{count} entries, not {self.get(path)}")

    def wait_debug(self, id, count):
        """The values that its debug blocks have shown."""
        return [entry.get("value") for entry in self.wait_entries(id, count)]
