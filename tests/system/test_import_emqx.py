"""weir import, on files in the forms that EMQX 5.8 writes. No EMQX runs here."""
import hashlib
import json

import pytest

from support import free_port, wait_until
from support.importing import SAVED

CLUSTER = '''\
node {name = "emqx@127.0.0.1", cookie = "hunter2"}
connectors {
  http {
    plant {
      connect_timeout = 15s
      enable = true
      enable_pipelining = 100
      headers {content-type = "application/json", x-line = 7}
      pool_size = 8
      pool_type = hash
      resource_opts {health_check_interval = 15s, start_after_created = true, start_timeout = 5s}
      ssl {ciphers = [], depth = 10, enable = false, verify = verify_none}
      url = "URL"
    }
  }
  mqtt.hub {server = "BROKER", clean_start = true, keepalive = 160s, password = "", static_clientids = []}
  rabbitmq.q {server = "127.0.0.1", port = CLOSED, username = u, password = hunter2, enable = false}
  kafka_producer.k {
    authentication = none, bootstrap_hosts = "127.0.0.1:CLOSED", enable = false
    ssl {enable = true, server_name_indication = auto, verify = verify_none}
  }
  syskeeper_forwarder.gap {server = "127.0.0.1:CLOSED"}
}
actions {
  http {
    alert {
      connector = plant
      created_at = 1772352900000
      parameters {body = "${temp}", headers {}, max_retries = 2, method = post, path = "/alerts"}
      resource_opts {
        health_check_interval = 15000
        inflight_window = 100
        max_buffer_bytes = 256MB
        query_mode = async
        request_ttl = 45s
        worker_pool_size = 16
      }
    }
  }
  mqtt.up {connector = hub, parameters {topic = up, qos = 0, retain = false, payload = "${temp}"}}
  syskeeper_forwarder.gap {connector = gap}
}
sources {
  mqtt.down {connector = hub, parameters {topic = "down/#", qos = 1}}
  rabbitmq.q {connector = q, parameters {queue = orders, no_ack = true}}
}
rule_engine {
  ignore_sys_message = true
  rules {
    hot {
      actions = ["http:alert", "mqtt:up", "syskeeper_forwarder:gap"]
      description = ""
      metadata {created_at = 1772352900000}
      sql = """~
        SELECT
          payload.temp AS temp

        FROM "t/#"
        WHERE temp > 80~"""
    }
    down {
      actions = [
        {
          args {
            direct_dispatch = false
            mqtt_properties {}
            payload = "${payload}"
            qos = "${qos}"
            retain = "${retain}"
            topic = "local/${topic}"
            user_properties = ""
          }
          function = republish
        },
        {function = console}
      ]
      enable = false
      sql = """SELECT * FROM "$bridges/mqtt:down""""
    }
  }
}
'''
ACL = '''\
%% A comment.
{allow, {username, {re, "^dashboard$"}}, subscribe, ["$SYS/#"]}.
{allow, {ipaddr, "127.0.0.1"}, all, ["$SYS/#", "#"]}.
{deny, {ipaddr, "127.0.0.2"}, publish, ["lab/#"]}.
{deny, all, publish, ["vault/${cert_common_name}/#"]}. % a placeholder that Weir lacks
{allow, {'and', [{user, <<"ann">>}, {clientid, "c1"}]},
    {publish, [{qos, [1]}, {retain, false}]}, ["own/${clientid}"]}.
{deny, {'or', [{username, "ann"}, {username, "bob"}]}, all, ["own/#"]}.
{deny, all, subscribe, ["$SYS/#", {eq, "#"}]}.
'''
BCRYPT = "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW"  # of "U*U"


def cluster(url, broker, closed):
    return CLUSTER.replace("URL", url).replace("BROKER", broker).replace("CLOSED", str(closed))


def database(algorithm):
    return ("authentication = [{mechanism = password_based, backend = built_in_database, "
            f"password_hash_algorithm {{{algorithm}}}}}]\n")


def admits(weir, name, password):
    return weir.mqtt_socket().connect(username=name, password=password).reason == 0


def test_rules_and_their_targets_work_and_all_that_is_lost_or_weak_is_named(folder, weir, target, mosquitto):
    folder.write(conf=cluster(target.url, mosquitto.address, free_port()),
                 later="rule_engine.rules.down.enable = true\n")
    notes = folder.send(weir, "later").stderr
    for note in (
        "node: this section is not carried over", "connectors.http.plant: pool_type is not carried over",
        "no such setting: resource_opts.start_after_created, resource_opts.start_timeout",
        "connectors.syskeeper_forwarder.gap: this is not carried over: Weir has no such type",
        "rules.hot: the rule loses its action syskeeper_forwarder:gap",
        "sources.rabbitmq.q: parameters.no_ack is not carried over",
        "alert: resource_opts.request_ttl = 45s weakens", "alert: resource_opts.max_buffer_bytes = 256MB",
        "alert: resource_opts.max_retries = 2 weakens", "up: parameters.qos = 0 weakens",
        "hub: clean_start = true weakens", "k: ssl.verify = verify_none takes any certificate",
    ):
        assert note in notes
    assert "hunter2" not in notes and weir.api.get("connectors/kafka:k")["enable"] is False
    assert weir.api.get("rules/hot").items() >= {
        "dialect": "emqx", "sql": 'SELECT\n  payload.temp AS temp\n\nFROM "t/#"\nWHERE temp > 80'}.items()

    wait_until(lambda: weir.api.get("sources/mqtt:down")["status"] == "connected", "the source")
    there, here = mosquitto.reader(), weir.mqtt()
    here.subscribe("local/#")
    here.publish_all("t/1", [{"temp": 20}, {"temp": 90}], qos=1)
    request, = target.wait_for(1)
    assert (request.path, request.body, request.headers["x-line"]) == ("/alerts", b"90", "7")
    assert there.receive().payload == b"90"
    mosquitto.writer().publish("down/a", "open", qos=1)
    message = here.receive()
    assert (message.topic, message.payload) == ("local/down/a", b"open")
    assert folder.send(weir, "later").stderr.count(": 0 added") == 4


@pytest.mark.parametrize("save", SAVED[:3])
def test_a_rule_that_weir_refuses_holds_up_no_other(folder, weir, save):
    folder.write(conf=save('rule_engine.rules {\n"a\\u001b" {sql = "SELECT nonesuch(1) FROM t"}\n'
                           'good.sql = """~\n  SELECT \'\n  # kept\' AS a FROM "t"\n~"""\n}\n'))
    notes = folder.send(weir, status=1).stderr
    assert r"rule_engine.rules.a\u001b: " in notes and "1 added" in notes and "\x1b" not in notes
    assert [rule["sql"] for rule in weir.api.get("rules")["data"]] == ["SELECT '\n# kept' AS a FROM \"t\"\n"]


def test_users_keep_their_passwords_under_each_hash(folder, start_weir):
    weir = start_weir({"auth.allow_anonymous": False})
    hashes = {
        "": hashlib.sha256(b"saltU*U").hexdigest(),
        "name = sha256, salt_position = suffix": hashlib.sha256(b"U*Usalt").hexdigest().upper(),
        "name = sha512, salt_position = prefix": hashlib.sha512(b"saltU*U").hexdigest(),
        "name = sha512, salt_position = disable": hashlib.sha512(b"U*U").hexdigest(),
        "name = bcrypt, salt_rounds = 5": BCRYPT,
        **{f"name = pbkdf2, mac_fun = {mac}, iterations = 9":
           hashlib.pbkdf2_hmac(mac, b"U*U", b"salt", 9, size).hex()
           for mac, size in [("sha256", 64), ("sha512", 32)]},
    }
    for number, (algorithm, hash) in enumerate(hashes.items()):
        user = {"user_id": f"u{number}", "password_hash": hash, "salt": "salt", "is_superuser": "true"}
        folder.write(conf=database(algorithm), users=json.dumps([user], indent=1) if number % 2 else
                     f"\ufeff{','.join(user)}\r\n{','.join(user.values())}\r\n")
        assert hash not in folder.send(weir, "users").stderr
        assert admits(weir, f"u{number}", "U*U") and not admits(weir, f"u{number}", "U*V"), algorithm
    assert all(user["is_superuser"] for user in weir.api.get("/api/v1/auth/users"))

    folder.write(conf=database("name = md5"), users="user_id,password_hash,salt\nold,00ff,s\n")
    assert "users:2: this user is not carried over" in folder.send(weir, "users").stderr
    folder.write(**{"auth-built-in-db-bootstrap.csv": 'user_id,password,is_superuser\nnew,"a,""b",false\n'})
    folder.send(weir)
    assert admits(weir, "new", 'a,"b') and not admits(weir, "old", "")


@pytest.mark.parametrize("source", ['path = "${EMQX_ETC_DIR}/acl.conf"', f"rules = {json.dumps(ACL)}"],
                         ids=["file", "export"])
def test_access_rules_allow_no_more_than_they_did(folder, weir, source):
    folder.write(conf=f"authorization {{no_match = allow, sources = [{{type = file, {source}}}]}}",
                 users="user_id,password\nann,a\n", **{"acl.conf": "\ufeff" + ACL.replace("\n", "\r\n")})
    notes = folder.send(weir, "users").stderr
    for note in ":3: this grant is not", ":4: this denial applies to more", ":5: this denies vault/# instead":
        assert note in notes
    ann = weir.mqtt("c1", version=5, username="ann", password="a")
    topics = ["own/c1", "own/c2", "lab/a", "vault/a/b", "other"]
    assert [topic for topic in topics if ann.publish(topic, qos=1).reason < 0x80] == ["own/c1", "other"]
    assert ann.publish("own/c1", qos=1, retain=True).reason == 0x87
    assert list(ann.subscribe("#", "$SYS/#", "other/#")) == [0x87, 0x87, 0]


def test_nothing_is_allowed_behind_a_source_that_cannot_be_read(folder):
    notes = folder.dry_run('authorization.sources = [{type = built_in_database}, '
                           '{type = file, rules = "{allow, all}."}]').stderr
    assert "built_in_database is not carried over" in notes
    assert '"allow":false' in notes and '"allow":true' not in notes


@pytest.mark.parametrize("text, fault", [
    ('rule_engine.rules.a.sql = """SELECT\n', 'conf:1: the """ that ends'),
    ("{allow, all}.\n{permit, all}.\n", "conf:2: expected {allow or deny"),
    ("{allow, all, all, [\"a\"]}\n", 'conf:2: expected "."'),
    ("user_id,password_hash,salt\na,00,s\n", "conf:2: also give the configuration"),
    ("user_id,password\na,b\na,c\n", "conf:3: this user is listed twice"),
    ("user_id,password\na,b,c\n", "conf:2: expected 2 cells"),
    ('connectors {http.a.url = "http://127.0.0.1", webhook.a.url = "http://127.0.0.1"}', "a second http:a"),
    ('authorization.sources = [{type = file, path = "gone.conf"}]', "cannot find gone.conf"),
])
def test_a_wrong_file_is_named_by_its_line(folder, text, fault):
    assert fault in folder.dry_run(text, status=2).stderr


def test_an_archive_is_refused_with_what_to_do(folder):
    assert "cluster.hocon in it" in folder.weir("import", "emqx-export.tar.gz", status=2).stderr
