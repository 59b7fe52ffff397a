"""The upgrade to WebSocket, and frames."""
import random

import pytest
from support.listeners import (BINARY, CLOSE, CONTINUATION, PING, PONG, TEXT, WebSocket, frame, read_to_end,
                               upgrade_request)
from support.mqtt import Will


def test_the_upgrade_is_answered_by_what_it_asks(start_listeners):
    listeners = start_listeners({"listeners.ws.path": "/mqtt"})
    for path, headers, status, line in [
        ("/mqtt", {}, 101, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo="),
        ("/mqtt?token=1", {"Upgrade": "WebSocket"}, 101, "Sec-WebSocket-Protocol: mqtt"),
        ("/mqtt", {"Sec-WebSocket-Protocol": "chat, mqttv3.1"}, 101, "Sec-WebSocket-Protocol: mqttv3.1"),
        ("/mqtt", {"Sec-WebSocket-Protocol": None, "Cookie": "x" * 10_000}, 101, "Upgrade: websocket"),
        ("/mqtt", {"Sec-WebSocket-Protocol": "chat"}, 400, None),
        ("/mqtt", {"Sec-WebSocket-Key": "c2hvcnQ="}, 400, None),
        ("/mqtt", {"Sec-WebSocket-Version": "8"}, 426, "Sec-WebSocket-Version: 13"),
        ("/mqtt", {"Upgrade": None}, 426, None),
        ("/mqtt2", {}, 404, None),
    ]:
        answer = WebSocket(listeners.dial("ws"), upgrade_request(path, headers)).answer
        assert answer.startswith(f"HTTP/1.1 {status} ") and (not line or f"\n{line}\r" in answer)


def test_any_path_is_served_by_default_but_no_endless_request_and_no_bare_mqtt(listeners):
    assert " 101 " in WebSocket(listeners.dial("ws"), upgrade_request("/ws/mqtt")).answer
    for request, why in [(upgrade_request(headers={"Cookie": "x" * 20_000}), "request is too long"),
                         (b"\x10\x0c\0\4MQTT\4\2\0\0\0\0", "it sent no HTTP request")]:
        wire = listeners.dial("ws")
        wire.sendall(request)
        assert read_to_end(wire) == b"" and why in listeners.weir.log


@pytest.mark.parametrize("name", ["ws", "wss"])
def test_packets_may_be_cut_and_packed_anyhow(listeners, name):
    dice = random.Random(name)
    subscriber, publisher = listeners.mqtt("tcp"), listeners.mqtt(name)
    subscriber.subscribe("t")
    payloads = [dice.randbytes(dice.choice([0, 3, 100, 3000])) for _ in range(200)]
    rest = b"".join(publisher.publish_packet("t", payload) for payload in payloads)

    frames, pings, final = b"", [], True
    while rest:
        size, opcode = dice.choice([0, 1, 2, 7, 125, 126, 2000]), BINARY if final else CONTINUATION
        final = dice.random() < 0.5
        frames, rest = frames + frame(opcode, rest[:size], final), rest[size:]
        if dice.random() < 0.2:
            pings.append(dice.randbytes(dice.choice([0, 5, 125])))
            frames += frame(PING, pings[-1]) + frame(PONG, b"unasked")
    while frames:
        size = dice.choice([1, 1, 2, 5, 300])
        publisher.socket.wire.sendall(frames[:size])
        frames = frames[size:]

    assert [subscriber.receive().payload for _ in payloads] == payloads
    assert [publisher.socket.read_frame() for _ in pings] == [(PONG, ping) for ping in pings]


@pytest.mark.parametrize("name", ["ws", "wss"])
def test_a_close_or_a_bad_frame_is_answered_and_ends_the_connection(listeners, name):
    watcher = listeners.mqtt("tcp")
    watcher.subscribe("t")
    for ending, status in [
        (frame(CLOSE), 1000),
        (frame(CLOSE, b"\x03\xe9bye"), 1000),
        (frame(CLOSE, b"\x03"), 1002),
        (frame(TEXT, b"hello"), 1003),
        (b"\x82\x02\xc0\x00", 1002),  # not masked
        (frame(BINARY | 0x40), 1002),
        (frame(3), 1002),
        (frame(11), 1002),
        (frame(CONTINUATION), 1002),
        (frame(BINARY, final=False) + frame(BINARY), 1002),
        (frame(PING, final=False), 1002),
        (frame(PING, bytes(126)), 1002),
        (b"\x82\xff" + b"\xff" * 12, 1002),
    ]:
        client = listeners.mqtt(name, will=Will("t", "gone"))
        client.socket.wire.sendall(frame(BINARY, client.publish_packet("t", "last")) + ending)
        assert client.socket.read_frame() == (CLOSE, status.to_bytes(2))
        assert read_to_end(client.socket.wire) == b""
        assert [watcher.receive().payload for _ in range(2)] == [b"last", b"gone"]


def test_a_frame_of_any_declared_size_passes_through_as_it_comes(listeners):
    client = listeners.mqtt("ws")
    client.socket.wire.sendall(b"\x82\xff" + (1 << 62).to_bytes(8) + bytes(4) + b"\xc0\x00")
    assert client.socket.read_frame() == (BINARY, b"\xd0\x00")


def test_a_client_that_pings_and_never_reads_is_dropped(listeners):
    client = listeners.mqtt("ws")
    with pytest.raises(ConnectionError):
        for _ in range(500):
            client.socket.wire.sendall(frame(PING, bytes(125)) * 1000)
    listeners.mqtt("ws").ping()
