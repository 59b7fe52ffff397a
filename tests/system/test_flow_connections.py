"""The routes for connections and webhook endpoints."""
import base64

MASK = "******"


def stored(flows):
    return b"".join(file.read_bytes() for file in flows.weir.data_dir.glob("apid.db*"))


def test_a_connections_secrets_are_write_only_and_a_mask_keeps_them(flows):
    bodies = [
        {"id": "mes", "type": "http", "url": "https://mes.test/v1?key=hush-1",
         "auth": {"type": "oauth2", "token_url": "https://mes.test/t", "client_id": "me",
                  "client_secret": "hush-2"}},
        {"id": "erp", "type": "http", "url": "https://erp.test",
         "auth": {"type": "header", "name": "X-Key", "value": "hush-3"}},
        {"id": "cloud", "type": "mqtt", "url": "mqtts://cloud.test", "username": "me", "password": "hush-4"},
        {"id": "tsdb", "type": "influxdb", "url": "https://tsdb.test", "org": "plant", "token": "hush-5"},
    ]
    for body in bodies:
        made = flows.call("POST", "connections", body)
        assert made.status == 201 and MASK in made.text
        again = flows.call("PUT", f"connections/{body['id']}", made.json)
        assert again.status == 200 and "hush" not in made.text + again.text
    flows.weir.restart()
    listed = flows.call("GET", "connections")
    assert [each["type"] for each in listed.json] == [each["type"] for each in bodies]
    assert "hush" not in listed.text + flows.weir.log and MASK.encode() not in stored(flows)
    assert flows.call("DELETE", "connections/mes").status == 204
    assert flows.call("GET", "connections/mes").json["code"] == "not_found"


def test_a_bad_connection_is_refused_by_its_field(flows):
    good = {"id": "mes", "type": "http", "url": "https://mes.test"}
    flows.post("connections", good)
    for method, changes, status, field in [
        ("POST", {}, 409, "id"),
        ("POST", {"id": "local"}, 400, "id"),
        ("POST", {"id": "No Good"}, 400, "id"),
        ("POST", {"id": "a", "type": "ftp"}, 400, "type"),
        ("POST", {"id": "a", "url": "ftp://mes.test"}, 400, "url"),
        ("POST", {"id": "a", "colour": "red"}, 400, "colour"),
        ("POST", {"id": "a", "auth": {"type": "bearer", "token": MASK}}, 400, "auth.token"),
        ("PUT", {"id": "other"}, 400, "id"),
        ("PUT", {"type": "influxdb"}, 400, "type"),
    ]:
        answer = flows.call(method, "connections" + "/mes" * (method == "PUT"), {**good, **changes})
        assert (answer.status, answer.json.get("field")) == (status, field), answer.text
    assert [each["url"] for each in flows.get("connections")] == [good["url"]]


def test_an_endpoints_secret_is_generated_shown_once_and_kept(flows):
    made = flows.add_endpoint("erp", "https://erp.test/in")
    assert (made["events"], made["active"]) == (["automation.message"], True)
    assert len(base64.b64decode(made["secret"].removeprefix("whsec_"))) == 32
    assert flows.get("webhook-endpoints") == [{**made, "secret": MASK}]
    for body in {"url": made["url"], "active": False}, {**made, "secret": MASK}:
        assert flows.api.put("/api/v1/webhook-endpoints/erp", body)["secret"] == MASK
    flows.weir.restart()
    assert stored(flows).count(b"whsec_") == stored(flows).count(made["secret"].encode()) > 0
    short = flows.call("POST", "webhook-endpoints", {"id": "a", "url": made["url"], "secret": "whsec_AAAA"})
    assert (short.status, short.json["field"]) == (400, "secret")
    assert flows.call("GET", "webhook-endpoints/none/deliveries").status == 404
