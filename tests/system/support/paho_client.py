"""Eclipse Paho's client, made to wait for each answer."""
from queue import SimpleQueue

from paho.mqtt import client as paho

from .local import HOST, PATIENCE, as_bytes, wait_until


class PahoClient:
    """`version` is 4 (3.1.1) or 5. `prepare` is given Paho's own object, .paho, before it connects."""

    def __init__(self, port, client_id="", version=4, clean=True, prepare=None, transport="tcp"):
        self.paho = paho.Client(client_id, clean_session=None if version == 5 else clean, protocol=version,
                                transport=transport)
        self._messages, self._answers = SimpleQueue(), SimpleQueue()
        self.paho.on_message = lambda _client, _data, message: self._messages.put(message)
        self.paho.on_connect = lambda _client, _data, _flags, code, *_: self._answers.put(code)
        self.paho.on_subscribe = lambda _client, _data, _id, codes, *_: self._answers.put(codes)
        if prepare:
            prepare(self.paho)
        self.paho.connect(HOST, port, **({"clean_start": clean} if version == 5 else {}))
        self.paho.loop_start()
        code = self._answers.get(timeout=PATIENCE)
        self.paho.on_connect = None
        assert code == 0, f"the connection was refused: {code}"

    def subscribe(self, topic_filter, qos=0):
        """Returns the SUBACK's codes."""
        self.paho.subscribe(topic_filter, qos)
        return list(self._answers.get(timeout=PATIENCE))

    def publish(self, topic, payload=b"", qos=0, **options):
        sending = self.paho.publish(topic, as_bytes(payload), qos, **options)
        wait_until(sending.is_published, f"the publish to {topic} to complete")

    def receive(self):
        return self._messages.get(timeout=PATIENCE)

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
