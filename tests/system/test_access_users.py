"""Who may connect: users, passwords, quotas, and a store that cannot be trusted."""
import socket
import sqlite3
import time
from contextlib import closing

import pytest
from support import HOST, PATIENCE, republish, wait_until
from support.access import (BAD_CREDENTIALS, NOT_AUTHORIZED, QUOTA_EXCEEDED, UNAVAILABLE, USERS, add_acl,
                            add_user, farewell, may_publish, topics, verdict)
from support.mqtt import Client, Will
from support.packets import CONNACK

# Of "opensesame", by mosquitto_passwd and by libargon2.
IMPORTED = [
    "$6$n8DVDhf26JquARrH$"
    "o5+P+b5tKDtoA9xgOOtPEj34oiCelvn44oBL5hA2vtVPK9Z0LUpfC8ObtOerZvW+wVdc9qTfkSNNfQk1RISP1w==",
    "$7$101$JDOEmsivYcCrcqxw$"
    "k0x5hkBoL8W9OC+/JUx2sTZuZ50IipwEJIz3CBPT+Yhfqq23vtGwHPZhWdRo+b1PEBIQ77L2NYNrtgosttKnKQ==",
    "$argon2id$v=19$m=4096,t=3,p=4$c2l4dGVlbiBieXRlIHNhbA$sPnwWJ6ZsYR+GRws1aB0RUqymIWqH4rTtT7Szlfblqs",
]


@pytest.fixture
def closed(start_weir):
    return start_weir({"auth.allow_anonymous": None, "logging.level": "debug"})


def test_each_kind_of_password_opens_and_no_other_does(closed):
    logins = [add_user(closed, "generated"), add_user(closed, "chosen", password="pässword")]
    for number, hashed in enumerate(IMPORTED):
        add_user(closed, f"old{number}", password_hash=hashed)
        logins.append({"username": f"old{number}", "password": "opensesame"})
    for login in logins * 2:
        assert verdict(closed, **login) == 0
        for wrong in login["password"] + "x", "":
            assert verdict(closed, username=login["username"], password=wrong) == BAD_CREDENTIALS
    assert verdict(closed, username="unknown", password="opensesame") == BAD_CREDENTIALS
    assert {verdict(closed, username=name) for name in (None, "chosen", "unknown")} == {NOT_AUTHORIZED}
    assert closed.mqtt_socket(4).connect(username="chosen", password="x").reason == 4

    shown = closed.log + str(closed.api.get(USERS)) + str(closed.api.get("/api/v1/auth/users"))
    for secret in "$argon2", "$secret$", "$6$", "$7$", *(login["password"] for login in logins):
        assert secret not in shown


def test_users_are_one_set_under_both_apis(closed):
    api = closed.api
    assert api.post(USERS, {"user_id": "a/b", "password": "one"}, status=201) == {
        "user_id": "a/b", "is_superuser": False}
    api.post("/api/v1/auth/users", {"username": "a/b"}, status=409)
    add_user(closed, "boss", is_superuser=True, quotas={"max_connections": 3})
    assert api.get("/api/v1/auth/users")[1] == {
        "username": "boss", "is_superuser": True, "quotas": {"max_connections": 3}}
    for query, names in ("is_superuser=true", ["boss"]), ("like_user_id=a", ["a/b"]), ("", ["a/b", "boss"]):
        assert [user["user_id"] for user in api.get(f"{USERS}?{query}")["data"]] == names

    assert api.put(f"{USERS}/a%2Fb", {"is_superuser": True})["is_superuser"]
    assert verdict(closed, username="a/b", password="one") == 0
    for body, fault in [({"password": ""}, "password"), ({"password_hash": "$6$x$y"}, "password_hash"),
                        ({"password_hash": "$argon2id$v=19$m=4000000,t=2,p=1$c2FsdHNhbHQ$aGFzaA"},
                         "password_hash"),
                        ({"password": "x", "generate_password": True}, "only one"),
                        ({"quotas": {"max_connections": -1}}, "max_connections")]:
        assert fault in api.post(USERS, {"user_id": "new", **body}, status=400)["message"]
    api.get("authentication/jwt/users", status=404)
    api.delete("/api/v1/auth/users/a%2Fb", status=204)
    api.get(f"{USERS}/a%2Fb", status=404)


def test_a_new_password_disconnects_and_a_removed_user_loses_its_sessions(closed):
    login, other = add_user(closed, "dev", password="first"), add_user(closed, "other")
    away = closed.mqtt("away", clean=False, **login)
    away.subscribe("t", qos=1)
    away.disconnect()
    client = closed.mqtt(version=5, **login)
    renewed = {**login, "password": closed.api.put(f"{USERS}/dev", {"generate_password": True})["password"]}
    assert farewell(client) == NOT_AUTHORIZED
    assert verdict(closed, **login) == BAD_CREDENTIALS

    watcher, client = closed.mqtt(**other), closed.mqtt(version=5, will=Will("last"), **renewed)
    watcher.subscribe("last")
    closed.api.delete(f"{USERS}/dev")
    assert farewell(client) == NOT_AUTHORIZED
    assert topics(watcher) == []
    closed.restart("mqttd")
    assert verdict(closed, **renewed) == BAD_CREDENTIALS
    assert not closed.mqtt("away", clean=False, **add_user(closed, "dev")).connack.session_present


def test_a_session_is_its_users_alone(weir):
    squatter = weir.mqtt("box", clean=False)
    squatter.subscribe("planted", qos=1)
    alice, bob = add_user(weir, "alice"), add_user(weir, "bob")
    owner = weir.mqtt("box", clean=False, **alice)
    assert not owner.connack.session_present
    owner.subscribe("mail", qos=1)
    assert verdict(weir, "box", **bob) == NOT_AUTHORIZED
    owner.disconnect()
    weir.mqtt().publish("mail", "private", qos=1)
    weir.restart("mqttd")
    for login in bob, {}:
        for clean in True, False:
            assert verdict(weir, "box", clean=clean, **login) == NOT_AUTHORIZED
    assert weir.mqtt("box", clean=False, **alice).receive().payload == b"private"


def test_an_unproven_name_earns_nothing(start_weir):
    weir = start_weir({"auth.superusers": ["root"]})
    add_acl(weir, "own/${username}")
    add_acl(weir, "guests", anonymous=True)
    claimer = weir.mqtt(version=5, username="root", password="anything")
    assert [may_publish(claimer, topic) for topic in ("own/root", "guests")] == [False, True]

    root, plain = add_user(weir, "root"), add_user(weir, "plain")
    assert not may_publish(claimer, "own/root")
    assert [verdict(weir, username=name, password="x")
            for name in ("root", "nobody")] == [BAD_CREDENTIALS] * 2
    assert verdict(weir) == 0
    assert may_publish(weir.mqtt(version=5, **root), "anywhere")
    client = weir.mqtt(version=5, **plain)
    assert [may_publish(client, topic) for topic in ("own/plain", "guests")] == [True, False]


def test_a_will_does_not_bear_a_name_that_has_become_a_users(weir):
    weir.api.add_rule('SELECT username FROM "gone"', republish("out", payload="${.}"))
    listener = weir.mqtt()
    listener.subscribe("out")
    claimer = weir.mqtt(username="alice", will=Will("gone", "{}"))
    add_user(weir, "alice")
    claimer.close()
    assert b"alice" not in listener.receive().payload


def test_quotas_bound_connections_and_slow_a_publisher_without_loss(closed):
    login = add_user(closed, "dev",
                     quotas={"max_connections": 1, "max_publish_rate": 200, "max_publish_burst": 20})
    reader = closed.mqtt(**add_user(closed, "reader"))
    reader.subscribe("t")
    closed.mqtt("one", **login)
    assert verdict(closed, "two", **login) == QUOTA_EXCEEDED
    client, payloads = closed.mqtt("one", **login), [b"%d" % number for number in range(120)]
    started = time.monotonic()
    client.publish_all("t", payloads)
    client.disconnect()
    assert [reader.receive().payload for _ in payloads] == payloads
    assert time.monotonic() - started > 0.45
    assert verdict(closed, "two", **login) == 0


def test_one_address_cannot_keep_another_waiting_for_the_hasher(closed, cleanup):
    login = add_user(closed, "dev", password="chosen")
    connected = closed.mqtt(**add_user(closed, "early"))
    crowd = [closed.mqtt_socket(5) for _ in range(300)]
    for each in crowd:
        each.send(each.connect_packet(username="dev", password="wrong"))
    assert crowd[0].expect(CONNACK).reason == BAD_CREDENTIALS
    wire = socket.create_connection((HOST, closed.mqtt_port), PATIENCE, source_address=("127.0.0.2", 0))
    assert cleanup.enter_context(closing(Client(over=wire))).connect(**login).reason == 0
    connected.ping()
    crowd[-1].socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        crowd[-1].socket.recv(1)


def test_the_hashers_queue_is_bounded_in_bytes(closed):
    add_user(closed, "slow", password_hash=IMPORTED[1].replace("$101$", "$100000$"))
    large = "x" * 65000
    crowd = [closed.mqtt_socket(5) for _ in range(350)]
    connect = crowd[0].connect_packet(large, will=Will(large, large), username="slow", password=large)
    for each in crowd:
        each.send(connect)
    wait_until(lambda: "server busy" in closed.log, "a client to be turned away")


def lose_the_store(path):
    for file in path.parent.glob(path.name + "*"):
        file.unlink()


def lose_the_rules(path):
    with closing(sqlite3.connect(path)) as store, store:
        assert store.execute("DELETE FROM objects WHERE kind = 'acl'").rowcount


@pytest.mark.parametrize("harm", [None, lose_the_store, lose_the_rules])
def test_mqttd_boots_alone_but_never_on_a_copy_that_lacks_something(start_weir, harm):
    weir = start_weir(only=["mqttd", "ruled", "apid"])
    login = add_user(weir, "dev")
    add_acl(weir, "open")
    weir.stop()
    if harm:
        harm(weir.data_dir / "mqttd.db")
    weir.spawn("mqttd")
    if harm:
        weir.stop()
        weir.spawn("mqttd")
        assert verdict(weir) == UNAVAILABLE
        weir.wait_ready()
    for client in weir.mqtt(version=5), weir.mqtt(version=5, **login):
        assert [may_publish(client, topic) for topic in ("open", "shut")] == [True, False]


def test_a_certificate_names_its_user(start_listeners, pki):
    listeners = start_listeners({"auth": {"allow_anonymous": None, "use_certificate_name": True},
                                 "listeners.tls": {"ca_file": pki / "ca.pem",
                                                   "client_certificates": "optional"}},
                                only=None)
    add_acl(listeners.weir, "from/${username}")
    client = Client(version=5, over=listeners.open("tls", context=pki.client_context("device")))
    assert client.connect(username="boss").reason == 0
    assert [may_publish(client, topic) for topic in ("from/device", "from/boss")] == [True, False]
    assert Client(version=5, over=listeners.open("tls")).connect(username="device").reason == NOT_AUTHORIZED


def test_a_session_that_is_away_is_listed_under_its_user(weir):
    client = weir.mqtt("box", clean=False, **add_user(weir, "dev"))
    client.subscribe("mail")  # its SUBACK waits for the commit
    client.disconnect()
    weir.restart("mqttd")
    assert [(each["clientid"], each["username"])
            for each in weir.api.get("clients?username=dev")["data"]] == [("box", "dev")]
