"""A real Mosquitto on loopback. Its sessions survive stop() and start()."""
import getpass
import subprocess
import tempfile
from pathlib import Path

from .local import HOST, PATIENCE, accepts, free_port, wait_until
from .mqtt import Client


class Mosquitto:
    """`lines` go into its configuration. With `users`, a dict of passwords, nobody else is admitted."""

    def __init__(self, *lines, users=None, acl=None):
        self.port, self.process, self._clients = free_port(), None, []
        self.address = f"{HOST}:{self.port}"
        self._dir = tempfile.TemporaryDirectory(prefix="mosquitto-")
        self._config, passwords, rules = (Path(self._dir.name, name) for name in ("conf", "passwords", "acl"))
        passwords.touch(0o600)
        for user in (users or {}).items():
            subprocess.run(["mosquitto_passwd", "-b", passwords, *user], check=True)
        rules.write_text(acl or "")
        self._config.write_text("\n".join([
            f"user {getpass.getuser()}", "log_type error", "max_queued_messages 99999",
            "set_tcp_nodelay true", "persistence true", f"persistence_location {self._dir.name}/",
            f"password_file {passwords}" if users else "allow_anonymous true",
            f"acl_file {rules}" if acl else "", f"listener {self.port} {HOST}", *lines, ""]))

    def start(self):
        self.process = subprocess.Popen(["/usr/sbin/mosquitto", "-c", self._config])
        wait_until(lambda: accepts(self.port), "Mosquitto to listen")
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def close(self):
        for client in self._clients:
            client.close()
        self.process.kill()
        self.process.wait()
        self._dir.cleanup()

    def reader(self, version=4, qos=2, **options):
        """A client that is subscribed to everything."""
        self._clients.append(client := Client(self.port, version))
        assert client.connect("reader", **options).reason == 0
        client.subscribe("#", qos=qos, retain_as_published=version == 5)
        return client

    def writer(self, version=4):
        self._clients.append(client := Client(self.port, version))
        assert client.connect().reason == 0
        return client
