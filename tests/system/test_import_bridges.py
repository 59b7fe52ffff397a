"""weir import, on Mosquitto's bridges, with a real Mosquitto at the other end."""
import pytest

from support import HOST, free_port, wait_until


def seen(client):
    message = client.receive()
    return message.topic, message.payload, message.qos, bool(message.retain)


@pytest.mark.parametrize("version", ["mqttv311", "mqttv50"])
def test_a_bridge_carries_its_topics_each_way_and_not_back(folder, weir, start_mosquitto, pki, version):
    port = free_port()
    remote = start_mosquitto(f"listener {port} {HOST}", f"cafile {pki / 'ca.pem'}",
                             "require_certificate true",
                             f"certfile {pki / 'server.pem'}", f"keyfile {pki / 'server.key'}")
    folder.write(conf=f"""connection to cloud
        address {HOST}:{port}
        bridge_protocol_version {version}
        bridge_cafile {pki / 'ca.pem'}
        bridge_certfile {pki / 'device.pem'}
        bridge_keyfile {pki / 'device.key'}
        topic # both 2 shared/ site's/
        topic up/# out 1 "" plant/
        topic "" in 1 clock time/now
        topic quick
        """)
    notes = folder.send(weir).stderr
    assert "conf:10: QoS 0 weakens the promise" in notes and notes.count("weakens") == 1
    assert folder.send(weir).stderr.count(": 0 added") == 4
    wait_until(lambda: {each["status"] for each in weir.api.get("sources")} == {"connected"}, "the sources")
    there, sender = remote.reader(version=5), remote.writer()
    here, device = weir.mqtt(version=5), weir.mqtt()
    here.subscribe("shared/#", "clock", qos=2, retain_as_published=True)

    sender.publish("site's/a", b"\xff\0in", qos=2, retain=True)
    assert seen(there)[0] == "site's/a" and seen(here) == ("shared/a", b"\xff\0in", 2, True)
    sender.publish("time/now", "12", qos=2)
    assert seen(there)[0] == "time/now" and seen(here) == ("clock", b"12", 1, False)
    device.publish("shared/b", b"\xff\0out", qos=2, retain=True)
    assert seen(here)[0] == "shared/b" and seen(there) == ("site's/b", b"\xff\0out", 2, True)
    device.publish("private", qos=1)
    device.publish("up/t", '{"topic": 1}', qos=2)
    assert seen(there) == ("plant/up/t", b'{"topic": 1}', 1, False)
    device.publish("quick", "q", qos=1)
    assert seen(there) == ("quick", b"q", 0, False)
    sender.publish("site's/last", qos=1)
    assert seen(here)[0] == "shared/last"


def test_a_bridge_that_would_be_less_safe_stays_off(folder, weir, mosquitto):
    folder.write(conf=f"connection psk\naddress {mosquitto.address} {HOST}:{free_port()}\nremote_username u\n"
                      "remote_password hunter2\nbridge_psk cafe\ncleansession true\ntopic a in\n")
    notes = folder.send(weir, "--dry-run").stderr + folder.send(weir).stderr
    for note in ("conf:1: this bridge stays off", "conf:2: any address but the first", "conf:5: bridge_psk",
                 "clean_start = true weakens", "conf:7: parameters.qos = 0 weakens"):
        assert note in notes
    assert "hunter2" not in notes and "cafe" not in notes
    assert weir.api.get("connectors/mqtt:psk")["enable"] is False


@pytest.mark.parametrize("lines, fault", [
    ("topic a", "conf:1: this bridge has no address"),
    (f"address {HOST}\ntopic a sideways", "conf:3: expected a topic; in, out or both"),
    (f"address {HOST}\ntopic # in 1 a", "conf:3: + and # must fill"),
    (f"address {HOST}\nconnection b\naddress {HOST}", "conf:3: two bridges"),
])
def test_a_wrong_bridge_is_named_by_its_line(folder, lines, fault):
    assert fault in folder.dry_run(f"connection b\n{lines}\n", status=2).stderr
