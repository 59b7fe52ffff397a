"""What holds on every listener: real clients, large and slow traffic, limits, IPv6 and the PROXY protocol."""
import ipaddress
import os
import random
import socket
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from paho.mqtt import client as paho
from support import BUILD, HOST, PATIENCE, ROOT, accepts, free_port, republish, wait_until
from support.listeners import LISTENERS, read_to_end
from support.mqtt import Client, Will
from support.paho_client import PahoClient

PROXY_V2 = b"\r\n\r\n\0\r\nQUIT\n"


def test_mosquittos_clients_work_over_tls_with_a_certificate(start_listeners, pki):
    listeners = start_listeners({"listeners.tls": {"ca_file": pki / "ca.pem",
                                                   "client_certificates": "required"}})
    options = ["-h", HOST, "-p", str(listeners.ports["tls"]), "-t", "t", "-q", "1",
               "--cafile", pki / "ca.pem", "--cert", pki / "device.pem", "--key", pki / "device.key"]
    subprocess.run(["mosquitto_pub", *options, "-r", "-m", "hello"], check=True, timeout=PATIENCE)
    assert subprocess.check_output(["mosquitto_sub", *options, "-C", "1"], timeout=PATIENCE) == b"hello\n"


def test_paho_works_on_every_listener_and_they_share_one_broker(listeners, pki, cleanup):
    clients = []
    for name, version in zip(LISTENERS, (paho.MQTTv311, paho.MQTTv5, paho.MQTTv31, paho.MQTTv5)):
        def prepare(client):
            if name in ("tls", "wss"):
                client.tls_set_context(pki.client_context())
        clients.append(PahoClient(listeners.ports[name], name, version, prepare=prepare,
                                  transport="websockets" if name.startswith("ws") else "tcp"))
        cleanup.callback(clients[-1].close)
        clients[-1].subscribe("t", qos=1)
    for name, sender in zip(LISTENERS, clients):
        sender.publish("t", name * 10_000, qos=1)
        assert [client.receive().payload.decode() for client in clients] == [name * 10_000] * 4


@pytest.mark.parametrize("name, version", [("ws", 3), ("ws", 4), ("wss", 5)])
def test_mqtt_js_works(listeners, pki, name, version):
    output = subprocess.check_output(
        ["node", ROOT / "tests/system/support/mqtt_js.js", f"{name}://{HOST}:{listeners.ports[name]}/mqtt",
         str(version), pki / "ca.pem"],
        env={**os.environ, "NODE_PATH": "/usr/share/nodejs"}, text=True, timeout=PATIENCE)
    assert output == "js/small hello\njs/large intact\n"


@pytest.mark.parametrize("name", LISTENERS[1:])
def test_a_subscriber_that_reads_late_gets_every_byte(listeners, name):
    dice = random.Random(name)
    sizes = [1, 120, 125, 16_384, 65_530, 65_536, 900_000] * 12 + [200] * 2000
    payloads = [dice.randbytes(size) for size in dice.sample(sizes, len(sizes))]
    subscriber = listeners.mqtt(name)
    subscriber.subscribe("t", qos=1)
    listeners.mqtt(name).publish_all("t", payloads, qos=1)
    assert all(subscriber.receive().payload == payload for payload in payloads)
    assert subscriber.drain() == []


@pytest.mark.parametrize("name", LISTENERS[1:])
def test_what_precedes_a_broken_connection_counts_and_then_the_will(listeners, name):
    watcher = listeners.mqtt("tcp")
    watcher.subscribe("t")
    client = listeners.mqtt(name, will=Will("t", "gone"))
    client.publish("t", "last")
    os.write(getattr(client.socket, "wire", client.socket).fileno(), b"neither a record nor a frame")
    assert [watcher.receive().payload for _ in range(2)] == [b"last", b"gone"]


def test_max_connections_holds_for_each_listener_and_counts_handshakes(start_listeners):
    listeners = start_listeners(max_connections=2)

    def admits(name):
        with suppress(OSError):
            return listeners.mqtt(name)

    for name in LISTENERS:
        silent = listeners.dial(name)
        listeners.mqtt(name)
        assert not admits(name)
        assert f"listeners.{name}.max_connections is reached" in listeners.weir.log
        silent.close()
        wait_until(lambda: admits(name), "the place to be free again")


def test_only_a_client_without_keep_alive_is_probed_by_the_kernel(broker):
    def has_keep_alive_timer(client):
        ends = f":{broker.mqtt_port:04X} 0100007F:{client.socket.getsockname()[1]:04X} "
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines() if ends in line]
        return any(row[5].startswith("02:") for row in rows)

    timed, untimed = broker.mqtt(keep_alive=600), broker.mqtt(keep_alive=0)
    wait_until(lambda: has_keep_alive_timer(untimed), "the kernel's timer")
    assert not has_keep_alive_timer(timed)


def peer_seen_by_rules(weir):
    """Returns a function that asks for a client's address."""
    weir.api.add_rule('SELECT peername FROM "ask"', republish("told", payload="${peername}"),
                      dialect="emqx")

    def ask(client):
        client.subscribe("told")
        client.publish("ask", "{}")
        peer = client.receive().payload.decode()
        client.disconnect()
        return peer
    return ask


def test_an_ipv6_listener_takes_both_families(make_listeners):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    listeners = make_listeners(only=None)
    hosts = {"tcp": "::1", "tls": "::1", "ws": f"::ffff:{HOST}"}
    listeners.weir.configure({f"listeners.{name}.bind": f"[{host}]:{listeners.ports[name]}"
                              for name, host in hosts.items()})
    ask = peer_seen_by_rules(listeners.weir.start())
    for name, host, shown in ("tcp", "::1", "[::1]"), ("tls", "::1", "[::1]"), ("ws", HOST, HOST):
        with socket.create_connection((host, listeners.ports[name]), timeout=PATIENCE) as wire:
            expected = f"{shown}:{wire.getsockname()[1]}"
            assert ask(listeners.mqtt(name, wire=wire)) == expected


def proxy_v2(command, family, body):
    return PROXY_V2 + struct.pack("!BBH", command, family, len(body)) + body


def addresses(*hosts):
    return b"".join(ipaddress.ip_address(host).packed for host in hosts) + struct.pack("!HH", 50000, 1883)


def test_a_proxys_header_gives_the_clients_address(start_listeners):
    listeners = start_listeners(only=None, proxy_protocol=True)
    ask = peer_seen_by_rules(listeners.weir)
    for header, peer in [
        (b"PROXY TCP4 192.0.2.7 198.51.100.1 50000 1883\r\n", "192.0.2.7:50000"),
        (b"PROXY TCP6 2001:db8::7 2001:db8::1 50000 1883\r\n", "[2001:db8::7]:50000"),
        (b"PROXY UNKNOWN\r\n", None),
        (proxy_v2(0x21, 0x11, addresses("192.0.2.8", "198.51.100.1") + b"\x04\0\x02ab"), "192.0.2.8:50000"),
        (proxy_v2(0x21, 0x21, addresses("2001:db8::8", "2001:db8::1")), "[2001:db8::8]:50000"),
        (proxy_v2(0x20, 0, b""), None),
    ]:
        for name in LISTENERS:
            wire = listeners.dial(name)
            expected = peer or f"{HOST}:{wire.getsockname()[1]}"
            for byte in header:
                wire.sendall(bytes([byte]))
            assert ask(listeners.mqtt(name, wire=wire)) == expected

        client = Client(over=listeners.dial("tcp"))
        client.send(header + client.connect_packet())
        assert client.read().reason == 0


def test_events_name_the_address_that_the_proxy_was_reached_at(start_listeners):
    listeners = start_listeners({"listeners.tls.proxy_protocol": True}, only=None)
    sql = """SELECT sockname FROM "$events/client_connected" WHERE clientid != 'watcher'"""
    listeners.weir.api.add_rule(sql, republish("told", payload="${sockname}"), dialect="emqx")
    watcher = listeners.weir.mqtt("watcher")
    watcher.subscribe("told")
    wire = listeners.dial("tls")
    wire.sendall(b"PROXY TCP4 192.0.2.7 198.51.100.1 50000 8883\r\n")
    listeners.mqtt("tls", wire=wire)
    assert watcher.receive().payload == b"198.51.100.1:8883"
    listeners.mqtt("ws")
    assert watcher.receive().payload.decode() == f"{HOST}:{listeners.ports['ws']}"


def test_a_socket_from_the_service_manager_goes_to_the_listener_that_it_names(make_listeners):
    listeners = make_listeners()
    weir, listeners.ports["wss"] = listeners.weir, free_port()
    weir.launch("systemd-socket-activate", f"--listen={HOST}:{listeners.ports['wss']}", "--fdname=wss",
                BUILD / "mqttd/mqttd", "--config", weir.config)
    wait_until(lambda: accepts(listeners.ports["wss"]), "the socket to listen")
    listeners.mqtt("wss").ping()


def test_the_proxy_protocol_is_required_when_on_and_refused_when_off(start_listeners, weir):
    listeners = start_listeners(proxy_protocol=True)
    connect = weir.mqtt_socket().connect_packet()
    for header in [b"", b"PROXY \r\n", b"PROXY TCP4 192.0.2.7 198.51.100.1 65536 1883\r\n",
                   b"PROXY TCP4 ::1 ::1 1 2\r\n", b"PROXY TCP4 192.0.2.7\r\n", b"PROXY " + b"x" * 200,
                   proxy_v2(0x31, 0x11, bytes(12)), proxy_v2(0x21, 0x21, bytes(12)),
                   proxy_v2(0x21, 0x11, bytes(20_000))]:
        wire = listeners.dial("tcp")
        wire.sendall(header + connect)
        assert read_to_end(wire) == b""
    assert "it sent no valid PROXY header" in listeners.weir.log

    client = weir.mqtt_socket()
    client.send(b"PROXY TCP4 192.0.2.7 198.51.100.1 50000 1883\r\n" + connect)
    assert client.read_until_closed() == []


def test_unfinished_handshakes_end_and_keep_nobody_out(listeners):
    connected = listeners.mqtt("tls")
    stalled = [listeners.dial(name) for name in LISTENERS[1:]]
    for name, start in [("tls", b"\x16\x03\x01\x02\x00\x01"), ("ws", b"GET /mqtt HTTP/1.1\r\n")] * 300:
        stalled.append(listeners.dial(name))
        stalled[-1].sendall(start)
    connected.ping()
    listeners.mqtt("wss").ping()
    assert all(read_to_end(wire) == b"" for wire in stalled)
    assert "its handshake took too long" in listeners.weir.log
    connected.ping()


def test_the_broker_stops_cleanly_amid_handshakes(listeners):
    for name in LISTENERS:
        listeners.dial(name).sendall(b"GET")
        listeners.mqtt(name)
    listeners.open("wss")
    listeners.weir.stop()
