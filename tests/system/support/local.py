"""Where things are on this machine, and how to wait for them."""
import json
import os
import socket
import time
from collections import deque
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("WEIR_BUILD", "build")
HOST = "127.0.0.1"
PATIENCE = 30  # seconds; only a failing test waits this long

_reservations = deque()


def free_port():
    """A loopback port that refuses connections until a server binds it, which takes SO_REUSEADDR.

    A bound socket that never listens keeps the kernel from giving the port to anyone else, also while
    its server restarts.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    _reservations.append(holder)
    if len(_reservations) > 128:
        _reservations.popleft().close()
    return holder.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition, what=None, timeout=PATIENCE):
    """Returns the first true result of condition(). `what` is text for the failure, or makes that text."""
    deadline, pause = time.monotonic() + timeout, 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


def as_bytes(payload):
    """Bytes as they are, text as UTF-8, and anything else as JSON."""
    if isinstance(payload, (bytes, bytearray)):
        return bytes(payload)
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()
