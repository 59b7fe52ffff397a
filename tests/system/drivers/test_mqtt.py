"""The suite of every driver, for the bridge to a real Mosquitto. ../test_mqtt_connector.py has the rest."""
import json

import pytest
from conformance import Conformance, Subject

from support import HOST, free_port

LOGIN = {"username": "weir", "password": "s3cret-word"}


class Topic(Subject):
    kind, keeps_order, bad_reason = "mqtt", True, "topic"

    def __init__(self, mosquitto, tls_port):
        self.server, self.tls_port, self.taken = mosquitto, tls_port, []

    def connector(self):
        return {"server": f"{HOST}:{self.tls_port}", **LOGIN, **self.trusting()}

    def parameters(self):
        return {"topic": "rows/${n}"}

    def create(self):
        """A session that keeps what is published."""
        self.stored()

    def stored(self):
        reader = self.server.reader(qos=1, clean=False, **LOGIN)
        while messages := reader.drain():
            self.taken += [json.loads(message.payload) for message in messages]
        reader.disconnect()
        return self.taken

    def bad_row(self, n):
        return {"n": "#", "text": "a wildcard"}

    def mistakes(self):
        return [({"password": "wrong-word"}, "not authorized"), *self.tls_mistakes()]


class TestMqtt(Conformance):
    test_rows_wait_for_what_they_go_into = None  # a topic needs no making

    @pytest.fixture
    def subject(self, start_mosquitto, pki):
        port = free_port()
        mosquitto = start_mosquitto(f"listener {port} {HOST}", f"certfile {pki / 'server.pem'}",
                                    f"keyfile {pki / 'server.key'}",
                                    users={LOGIN["username"]: LOGIN["password"]})
        mosquitto.pki = pki
        return Topic(mosquitto, port)
