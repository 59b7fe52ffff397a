"""weir import, on files made by mosquitto_passwd, and beside a real Mosquitto."""
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support import free_port, wait_until
from support.importing import SAVED
from support.local import HOST, accepts
from support.mqtt import Client

ACL = """\
# for anonymous clients
topic read public/#
topic deny public/hidden

user alice
topic plant/#
topic deny plant/secret
topic write public/#
pattern write devices/%c/up
pattern read inbox/%u
pattern readwrite common/#
pattern deny common/locked

user bob smith
topic read plant/+
topic readwrite common/locked
topic write with space/x

user root
topic #
"""
TOPICS = ["public/news", "public/hidden", "plant/a", "plant/a/b", "plant/secret", "devices/d1/up",
          "devices/d2/up", "inbox/alice", "inbox/bob smith", "common/x", "common/locked", "with space/x",
          "other"]

HOCON = """\
webhook {
    url = "http://127.0.0.1:80"
    headers.content-type = "application/json"
    body.encoding = plain
    pool_size = 32

    ## Multi rules can be added here.
    events = [
        {
            event = "on_message_publish"
            topic = "foo/#"
        }
        {
            event = "on_client_connack"
        }
    ]
}
"""
DOTTED = """\
webhook.enable = true // for 0.14
webhook.url: "http://127.0.0.1:80", webhook.pool_size=32 # both
webhook { headers { "content-type" = application/json }, body { encoding = "plain" } }
webhook.events = [{event = on_message_publish, topic = "foo/#"}, {event = "on_client_connack"},]
"""
KEY_VALUE = """\
web.hook.enable = true
web.hook.url=http://127.0.0.1:80
web.hook.headers.content-type=application/json
web.hook.body.encoding_of_payload_field=plain
web.hook.pool_size=32
web.hook.rule.message.publish.1 = {"action": "on_message_publish", "topic": "foo/#"}
web.hook.rule.client.connack.1 = {"action": "on_client_connack"}
"""


def enabled(settings):
    return {key.split(".")[1] for key, value in settings.items() if key.endswith(".enabled") and value}


def decisions(port):
    """Who connects, whose messages on each topic get through, and who receives them."""
    def connect(client_id, name, password=None):
        client = Client(port, 5)
        reason = client.connect(client_id, username=name, password=password or name and f"{name}!").reason
        return client.close() if reason else client

    found = {("connects", name) for name in ("alice", "mallory") if connect("x", name, "wrong")}
    with closing(connect("root", "root")) as root:
        root.subscribe("#", no_local=True, qos=1)
        for who in [("d1", None), ("d1", "alice"), ("d2", "bob smith"), ("a+b", "alice"), ("d1", "c#")]:
            with closing(connect(*who)) as client:
                for topic in TOPICS:
                    client.publish(topic, qos=1)
                found |= {("writes", who, message.topic) for message in root.drain()}
                client.subscribe(*TOPICS, "public/#", "plant/+", "common/#", qos=1)
                for topic in TOPICS:
                    root.publish(topic, qos=1)
                found |= {("reads", who, message.topic) for message in client.drain()}
                client.disconnect()
    return found


def test_weir_decides_as_mosquitto_does_on_the_same_files(folder, start_weir, cleanup):
    for name in "alice", "root", "c#":
        folder.add_user(name)
    folder.add_user("bob smith", "-H", "sha512")
    port = free_port()
    folder.write(acl=ACL, conf=f"listener {port} {HOST}\nallow_anonymous true\nuser root\n"
                               "set_tcp_nodelay true\npassword_file passwords\nacl_file acl\n")
    mosquitto = subprocess.Popen(["/usr/sbin/mosquitto", "-c", "conf"], cwd=folder.path)
    cleanup.enter_context(mosquitto)
    cleanup.callback(mosquitto.terminate)
    wait_until(lambda: accepts(port), "Mosquitto to listen")
    expected = decisions(port)
    mosquitto.terminate()
    mosquitto.wait()
    assert ("reads", ("d2", "bob smith"), "common/locked") in expected

    weir = start_weir({"auth.allow_anonymous": False}, env={"WEIR_API_KEY": None})
    folder.weir("import", "conf", "--config", weir.config, "--output", "weir.toml")
    weir.config.write_bytes((folder.path / "weir.toml").read_bytes())
    weir.restart()
    assert decisions(port) == expected
    assert "libcurl" not in Path(f"/proc/{weir.process.pid}/maps").read_text()


def test_only_what_is_missing_is_sent(folder, weir):
    def state():
        return weir.api.get("/api/v1/auth/users"), weir.api.get("/api/v1/auth/acls")
    folder.add_user("alice")
    folder.write(acl=ACL, conf="listener 1883\npassword_file passwords\nacl_file acl\n")
    shown = folder.send(weir, "--dry-run", "--output", "out").stderr
    assert 'would send the user "alice"' in shown and "$7$" not in shown
    folder.write(key=weir.api.post("api_key", {"name": "v", "role": "viewer"})["api_secret"])
    assert "403" in folder.send(weir, "--key-file", "key", "--output", "out", status=1).stderr
    assert "cannot reach" in folder.send(weir, "--url", f"http://{HOST}:{free_port()}", status=1).stderr
    assert "exists" in folder.send(weir, "--output", "acl", status=1).stderr
    assert state() == ([], []) and not (folder.path / "out").exists()

    folder.send(weir, "--output", "out")
    users, rules = whole = state()
    assert folder.send(weir, "--output", "out").stderr.count(": 0 added") == 2
    assert state() == whole and len(users) == 1
    weir.api.delete(f"/api/v1/auth/acls/{len(rules) - 1}")
    assert "rules: 1 added" in folder.send(weir).stderr
    folder.add_user("bob")
    folder.write(acl="topic #\n")
    assert "other access rules" in folder.send(weir, status=1).stderr
    assert state() == whole


def test_an_empty_acl_file_allows_nothing(folder, weir):
    folder.write(acl="# nobody yet\n", conf="acl_file acl\n")
    folder.send(weir)
    assert weir.mqtt().subscribe("t") == [0x80]


def test_listeners_limits_and_included_files_are_carried_over(folder):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout key -out cert".split(),
                   cwd=folder.path, check=True, capture_output=True)
    (folder.path / "d").mkdir()
    folder.write(**{"d/a.conf": "max_keepalive 1\n", "d/B.conf": "max_keepalive 60\nmemory_limit 9\n",
                    "d/c.conf.off": "allow_anonymous true\n"})
    tls = "certfile cert\nkeyfile key\n"
    settings, notes = folder.settings(
        "persistence_location /var/lib/mosquitto/\npersistence true\nmax_queued_messages 500 # each\n"
        "persistent_client_expiration 2w\nlistener 1883 localhost\nmax_connections 7\n"
        f"listener 8883\n{tls}cafile cert\nrequire_certificate true\nuse_identity_as_username true\n"
        f"listener 9001 ::1\nprotocol websockets\nlistener 9002\nprotocol websockets\n{tls}"
        "include_dir d\nplugin_opt_password hunter2\n")
    assert enabled(settings) == {"tcp", "tls", "ws", "wss"}
    assert settings.items() >= {
        "listeners.tcp.bind": "127.0.0.1:1883", "listeners.tcp.max_connections": 7,
        "listeners.tls.bind": "0.0.0.0:8883", "listeners.tls.client_certificates": "required",
        "listeners.ws.bind": "[::1]:9001", "listeners.wss.key_file": str(folder.path / "key"),
        "auth.allow_anonymous": False, "auth.use_certificate_name": True, "session.max_offline_queue": 500,
        "session.max_keep_alive_secs": 60, "session.max_session_expiry_secs": 14 * 86400}.items()
    assert [note.split(" is not")[0] for note in notes.splitlines()] == [
        "conf:1: persistence_location", f"{folder.path}/d/B.conf:2: memory_limit",
        "conf:20: plugin_opt_password"]
    assert "hunter2" not in notes


@pytest.mark.parametrize("conf, on, line", [
    ("listener 1883\nmount_point a/\nlistener 9001\nprotocol websockets", {"ws"}, 1),
    ("listener 1883\nallow_anonymous false\nplugin /x.so", set(), 1),
    ("clientid_prefixes secure-\nlistener 1883", set(), 2),
    ("listener 8883\ncertfile /missing\nkeyfile /missing", set(), 1),
    ("listener 8883\npsk_hint x", set(), 1),
    ("listener 1883 host.invalid", set(), 1),
    ("listener 0 /run/mosquitto.sock", set(), 1),
    ("listener 1883\nsocket_domain ipv6", set(), 1),
    ("listener 1883\nlistener 1884", {"tcp"}, 2),
    ("per_listener_settings true\nlistener 1883\nallow_anonymous true\nlistener 9001\nprotocol websockets",
     {"ws"}, 2),
])
def test_a_listener_that_would_be_more_open_stays_off(folder, conf, on, line):
    settings, notes = folder.settings(conf)
    assert enabled(settings) == on and "listeners.tcp.enabled" in settings
    assert not settings["auth.allow_anonymous"]
    assert f"conf:{line}: this listener stays off" in notes


def test_without_a_listener_only_this_machine_is_served(folder):
    settings, _ = folder.settings("persistence true")
    assert (settings["listeners.tcp.bind"], settings["auth.allow_anonymous"]) == ("127.0.0.1:1883", True)


@pytest.mark.parametrize("conf", [HOCON, DOTTED, KEY_VALUE])
def test_both_of_nanomqs_forms_give_the_webhook_table(folder, conf):
    assert folder.settings(conf) == ({
        "webhook.url": "http://127.0.0.1:80", "webhook.headers.content-type": "application/json",
        "webhook.body.encoding": "plain", "webhook.pool_size": 32,
        "webhook.events": [{"event": "on_message_publish", "topic": "foo/#"}, {"event": "on_client_connack"}],
    }, "")


def test_an_imported_webhook_delivers(folder, make_weir, target):
    weir = make_weir()
    folder.write(conf="log {\n  to = [file, console]\n}\n" + HOCON.replace("http://127.0.0.1:80", target.url))
    done = folder.send(weir)
    assert done.stderr.startswith("conf:2: log.to is not carried over")
    weir.config.write_text(done.stdout)
    client = weir.start().mqtt()
    for topic in "fo/bar", "foo/bar":
        client.publish(topic, "hi", qos=1)
    target.wait_for(2)
    assert {json.loads(request.body).get("topic") for request in target.requests} == {None, "foo/bar"}


@pytest.mark.parametrize("conf", [KEY_VALUE.replace("true", "false"), KEY_VALUE.split("\n", 1)[1],
                                  KEY_VALUE.split("32\n")[1], "web.hook.enable = true",
                                  HOCON + "webhook.enable = false"])
def test_a_webhook_that_sent_nothing_stays_silent(folder, conf):
    settings, notes = folder.settings(conf)
    assert settings == {} and "written as comments" in notes


def test_files_as_people_save_them_give_the_same_result(folder):
    folder.add_user("alice")
    files = {"passwords": (folder.path / "passwords").read_text(), "acl": ACL}
    for conf in "listener 1883\nacl_file acl\npassword_file passwords\n", HOCON, KEY_VALUE:
        results = set()
        for save in str, *SAVED:
            folder.write(**{name: save(text) for name, text in files.items()})
            done = folder.dry_run(save(conf))
            results.add((done.stdout, done.stderr))
        assert len(results) == 1


@pytest.mark.parametrize("conf, other, place", [
    ("listener 1883\nacl_fle other", "", "conf:2"),
    ("listener 1883\nallow_anonymous maybe", "", "conf:2"),
    ("listener 1883\nacl_file missing", "", "conf:2"),
    ("acl_file other\nacl_file other", "", "conf:2"),
    ("acl_file other\nper_listener_settings true", "", "conf:2"),
    ("acl_file other", "user a\ntopic deny a/# # not this", "other:2"),
    ("acl_file other", "user a # the boss", "other:1"),
    ("acl_file other", "topic Deny a", "other:1"),
    ("acl_file other", "topic deny", "other:1"),
    ("acl_file other", "topic read ${clientid}", "other:1"),
    ("password_file other", "a:$7$101$cut", "other:1"),
    ("password_file other", "a:plain\na:plain", "other:2"),
    ("l\0i\0s\0t\0", "", "conf:1"),
    ("[node]\nid = 1", "", "conf:1"),
    (HOCON.replace('"foo/#"', "foo/#"), "", "conf:11"),
    (HOCON.replace('"foo/#"', '"foo/#/x"'), "", "conf:11"),
    (HOCON.replace("topic", "topics"), "", "conf:11"),
    (HOCON.replace("plain", "base32"), "", "conf:4"),
    (HOCON[:-2], "", "conf:1"),
    (HOCON + "webhook.pool_size = 1", "", "conf:18"),
    ("webhook {\n......\n}", "", "conf:2"),
    ('auth {include "a"}\nwebhook {include "b"}', "", "conf:2"),
    ("a = " + "[" * 1000, "", "conf:1"),
    (KEY_VALUE.replace("client.connack", "message.publish"), "", "conf:7"),
], ids=lambda text: text[:24].replace("\0", ""))
def test_a_wrong_or_ambiguous_line_is_named(folder, conf, other, place):
    folder.write(other=other)
    done = folder.dry_run(conf, status=2)
    assert f"{place}: " in done.stderr and not done.stdout
