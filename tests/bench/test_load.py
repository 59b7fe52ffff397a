"""weir-load's checks can fail: a fake broker relays one publisher's messages and tampers with the 100th."""
import json
import os
import socket
import subprocess
import urllib.request
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

LOAD = Path(os.environ.get("WEIR_BUILD", Path(__file__).parents[2] / "build")) / "tests/bench/weir-load"
PUBLISH_SIZE, PAYLOAD_SIZE = 204, 189
TAMPERED = 99
ROW_KEYS = "seq", "ts", "temp", "device"


def accept_client(listener, *answers):
    client, _ = listener.accept()
    for answer in answers:
        client.recv(256)
        client.sendall(answer)
    return client


def run_load(relay, *options, subscribes=True, pass_fds=()):
    """`relay` is given the subscriber's socket, and each message's number and packet."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        command = [LOAD, "--port", str(listener.getsockname()[1]), "--publishers", "1", "--burst", "4",
                   "--window", "128", "--measure-ms", "300", "--patience-ms", "2000", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              pass_fds=pass_fds) as load:
            connack, suback = b"\x20\x02\0\0", b"\x90\x03\0\1\0"
            subscriber = accept_client(listener, connack, suback) if subscribes else socket.socket()
            with subscriber, accept_client(listener, connack) as publisher, suppress(OSError):
                stream = publisher.makefile("rb")
                for number in count():
                    if len(packet := stream.read(PUBLISH_SIZE)) < PUBLISH_SIZE:
                        break
                    relay(subscriber, number, packet)
            output, errors = load.communicate()
    return load.returncode, errors or json.loads(output.splitlines()[-1])


def run_relay(tamper):
    def relay(subscriber, number, packet):
        subscriber.sendall(tamper(packet) if number == TAMPERED else packet)
    return run_load(relay, "--subscribers", "1")


def run_rule(passes, keys):
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        url = f"http://127.0.0.1:{receiver.getsockname()[1]}/"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        rows = []

        def relay(_, number, packet):
            reading = json.loads(packet[-PAYLOAD_SIZE:])
            if passes(reading):
                rows.append({key: reading[key] for key in keys})
            if number % 4 == 3:
                opener.open(url, json.dumps(rows, separators=(",", ":")).encode(), timeout=2).close()
                rows.clear()
        return run_load(relay, "--filtered", "1", "--http-fd", str(receiver.fileno()), subscribes=False,
                        pass_fds=[receiver.fileno()])


def test_a_faithful_relay_passes():
    status, figures = run_relay(lambda packet: packet)
    assert status == 0, figures
    assert figures["sent_in_all"] >= 128 and figures["reordered"] == 0


@pytest.mark.parametrize("tamper, complaint", [
    (lambda packet: b"", "lost: 1 deliveries"),
    (lambda packet: packet * 2, "arrived twice"),
    (lambda packet: packet.replace(b"41.25", b"41.26"), 'without "humidity":41.25'),
    (lambda packet: packet.replace(b"85.5", b"75.5"), 'without "temp":85.5'),
    (lambda packet: packet.replace(b"000000099,", b"900000099,"), "never sent"),
])
def test_one_wrong_message_fails_the_run(tamper, complaint):
    status, errors = run_relay(tamper)
    assert status == 1 and complaint in errors


def test_a_message_out_of_order_is_counted():
    held = []

    def relay(subscriber, number, packet):
        held.append(packet)
        while held and number != TAMPERED - 1:
            subscriber.sendall(held.pop())
    status, figures = run_load(relay, "--subscribers", "1")
    assert status == 0 and figures["reordered"] == 1


def test_rows_pass_in_any_order_of_keys():
    status, figures = run_rule(lambda reading: reading["temp"] > 80, ROW_KEYS)
    assert status == 0, figures


@pytest.mark.parametrize("least_temp, keys, complaint", [
    (0, ROW_KEYS, "filtered out"),
    (80, ROW_KEYS[:-1], 'without "device"'),
    (80, (*ROW_KEYS, "status"), "more than the four fields"),
])
def test_a_wrong_rule_fails_the_run(least_temp, keys, complaint):
    status, errors = run_rule(lambda reading: reading["temp"] > least_temp, keys)
    assert status == 1 and complaint in errors
