"""Tenants: brokers within the broker."""
import pytest
from support import republish
from support.access import (BAD_CREDENTIALS, NOT_AUTHORIZED, QUOTA_EXCEEDED, add_acl, add_user, farewell,
                            may_publish, topics, verdict)
from support.mqtt import Will

RULES = [{"expression": "t-a", "listener": "tls"}, {"expression": "t-a", "username": "a-*"},
         {"expression": "t-${username}"}]


@pytest.fixture
def start_tenants(start_weir):
    def start(**settings):
        weir = start_weir({"tenants.rules": RULES, **settings})
        for name in "t-a", "t-b":
            weir.api.post(f"mt/ns/{name}", status=204)
        return weir
    return start


def test_tenants_are_made_listed_and_refused(start_tenants):
    weir = start_tenants()
    api = weir.api
    for name, status in ("t-a", 409), ("default", 409), ("global", 400), ("x" * 129, 400), ("a%0Ab", 400):
        api.post(f"mt/ns/{name}", status=status)
    assert api.get("mt/ns_list") == ["default", "t-a", "t-b"]
    assert api.get("mt/managed_ns_list?last_ns=default&limit=1") == ["t-a"]
    api.delete("mt/ns/default", status=400)
    api.delete("mt/ns/unknown", status=204)
    api.get("mt/ns/unknown/client_count", status=404)
    api.get("/api/v1/auth/users?tenant=unknown", status=400)

    clients, outsider = [weir.mqtt(name, version=5, username=f"a-{name}") for name in "yx"], weir.mqtt()
    assert api.get("mt/ns/t-a/client_list") == ["x", "y"]
    assert api.get("mt/ns/t-a/client_count") == {"count": 2}
    api.post("mt/ns/t-a/kick_all_clients", status=202)
    assert [farewell(client) for client in clients] == [0x98] * 2
    outsider.ping()


def test_nothing_crosses_between_tenants(start_tenants):
    weir = start_tenants()
    logins = [add_user(weir, "a", "t-a"), add_user(weir, "b", "t-b"), {}]
    add_acl(weir, "t/#", tenant="t-a")
    clients = [weir.mqtt("same", clean=False, **login) for login in logins]
    for number, client in enumerate(clients):
        client.subscribe("t/#", qos=1)
        client.publish("t/kept", str(number), qos=1, retain=True)
    for number, client in enumerate(clients):
        assert [message.payload for message in client.drain()] == [b"%d" % number]
        client.disconnect()
    weir.mqtt(**logins[1]).publish("t/queued", qos=1)

    weir.restart("mqttd")
    for number, login in enumerate(logins):
        client = weir.mqtt(version=5, **login)
        client.subscribe("t/kept")
        assert [message.payload for message in client.drain()] == [b"%d" % number]
        assert may_publish(client, "elsewhere") == (number > 0)
        client.publish("t/mark", qos=1)
        back, expected = weir.mqtt("same", clean=False, **login), ["t/queued"] * (number == 1) + ["t/mark"]
        assert [back.receive().topic for _ in expected] == expected
    add_user(weir, "a-1", password="of default")
    assert verdict(weir, username="a-1", password="of default") == BAD_CREDENTIALS


def test_a_rule_stays_within_its_tenant(start_tenants, target):
    weir = start_tenants()
    api, sql = weir.api, 'SELECT payload FROM "in"'
    action = api.add_http_action("hook", target.url)
    for fields in ({"tenant": "unknown"}, {"tenant": "t-a", "actions": [action]},
                   {"tenant": "t-a", "actions": [{"type": "forwardconnector", "connector_id": "c"}]}):
        assert "tenant" in api.post("rules", {"sql": sql, **fields}, status=400)["message"]
    api.add_rule(sql, republish("out", payload="${payload}"), id="r", tenant="t-a")
    api.post("rules", {"id": "r", "sql": sql}, status=400)
    assert api.put("rules/r", {"description": "changed"})["tenant"] == "t-a"
    api.put("rules/r", {"tenant": "t-b"}, status=400)
    assert [len(api.get(f"rules?{query}")["data"]) for query in ("ns=t-a", "ns=t-b", "only_global=true")] == [
        1, 0, 0]

    inside, outside = weir.mqtt(username="a"), weir.mqtt()
    for client, payload in (outside, "outside"), (inside, "inside"):
        client.subscribe("out")
        client.publish("in", payload, qos=1)
    assert inside.receive().payload == b"inside" and topics(outside) == []
    assert api.rule_metrics("r")["matched"] == 1
    api.delete("rules/r")
    assert api.get("/api/v1/rules") == []


def test_deleting_a_tenant_removes_all_that_it_holds(start_tenants):
    weir = start_tenants()
    login = add_user(weir, "a", "t-a")
    add_acl(weir, "+/+", tenant="t-a")
    add_acl(weir, "$own/+", tenant="t-a")
    weir.api.add_rule('SELECT * FROM "t"', tenant="t-a")
    weir.mqtt("away", clean=False, **login).disconnect()
    client = weir.mqtt(version=5, will=Will("t/will", "x", retain=True), **login)
    for topic in "t/kept", "$own/kept":
        assert may_publish(client, topic, retain=True)

    weir.api.delete("mt/ns/t-a")
    assert farewell(client) == NOT_AUTHORIZED
    assert verdict(weir, **login) == BAD_CREDENTIALS
    weir.api.post("mt/ns/t-a")
    weir.restart()
    for path in "auth/users?tenant=t-a", "auth/acls?tenant=t-a", "rules":
        assert weir.api.get(f"/api/v1/{path}") == []
    assert weir.api.get("mt/ns/t-a/client_list") == []
    client = weir.mqtt(username="a")
    client.subscribe("#", "$own/#")
    assert topics(client) == []


def test_each_tenant_has_its_own_quotas(start_tenants):
    weir = start_tenants(quotas={"max_connections_per_tenant": 1, "max_sessions_per_tenant": 2,
                                 "max_retained_per_tenant": 1})
    weir.api.put("mt/ns/t-b/config", {"session": {"max_sessions": 1}})
    assert weir.api.get("mt/ns/t-b/config") == {"session": {"max_sessions": 1}}
    for name, sessions in ("a", 2), ("b", 1):
        client = weir.mqtt("first", version=5, username=name)
        assert verdict(weir, username=name) == QUOTA_EXCEEDED
        writes = ("x", "1"), ("y", "1"), ("x", "2"), ("x", ""), ("y", "1")
        assert [client.publish(*write, qos=1, retain=True).reason == QUOTA_EXCEEDED for write in writes] == [
            False, True, False, False, False]
        client.disconnect()
        for number in range(sessions):
            weir.mqtt(str(number), clean=False, username=name).disconnect()
        assert verdict(weir, username=name) == QUOTA_EXCEEDED
        assert verdict(weir, "0", username=name) == 0
