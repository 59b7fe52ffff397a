"""One Weir: its directory, its processes and clients for it."""
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from .api import Api
from .local import BUILD, HOST, PATIENCE, free_port, wait_until
from .mqtt import Client
from .paho_client import PahoClient

WEIR = BUILD / "ctl/weir"
DAEMONS = "mqttd", "ruled", "sinkd", "apid"

SANITIZER_REPORT = re.compile(r"^.*(?:ERROR: \w+Sanitizer|:\d+:\d+: runtime error:).*", re.M)
DEATH = re.compile(r"\w+ \(pid (\d+)\) (?:exited with|was killed by).*")


def flatten(settings, prefix=""):
    flat = {}
    for key, value in settings.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)


def process_status(pid):
    """The name and state letter of a process; "X" once it is gone."""
    try:
        name, rest = Path(f"/proc/{pid}/stat").read_text().split("(", 1)[1].rsplit(") ", 1)
    except (FileNotFoundError, ProcessLookupError):
        return "", "X"
    return name, rest[0]


def is_running(pid):
    """A killed process is a zombie before its other threads have ended, and its sockets last until then."""
    with suppress(OSError):
        return process_status(pid)[1] not in "ZX" or len(os.listdir(f"/proc/{pid}/task")) > 1
    return False


def children(pid):
    with suppress(FileNotFoundError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


class Weir:
    """`settings` has nested or dotted keys; `env` is added to the environment. None removes either.

    `only` names daemons to run by themselves, in place of `weir run`.
    """

    def __init__(self, settings=None, env=None, only=None):
        self.dir = Path(tempfile.mkdtemp(prefix="weir-"))
        self.data_dir, self.config = self.dir / "data", self.dir / "weir.toml"
        self.mqtt_port, self.api_port = free_port(), free_port()
        self.api = Api(self.api_port, secrets.token_hex(16))
        self.env = {"WEIR_API_KEY": self.api.key, **(env or {})}
        self.process = None
        self.wrapper = []  # a command that execs `weir run`, such as taskset
        self.settings = {
            "node.data_dir": self.data_dir,
            "listeners.tcp.bind": f"{HOST}:{self.mqtt_port}",
            "listeners.api.bind": f"{HOST}:{self.api_port}",
            "auth.allow_anonymous": True,
        }
        # Without apid, mqttd never learns who may connect.
        if only and "apid" not in only and flatten(settings or {}).get("auth.allow_anonymous", True):
            self.settings["auth.enabled"] = False
        self.configure(settings or {})
        self._only, self._spawned, self._killed = only, [], set()
        self._clients = ExitStack()
        self._log = open(self.dir / "weir.log", "a+b")
        self._last_log = ""

    def configure(self, settings):
        """Changes the file, for the next start."""
        self.settings.update(flatten(settings))
        self.config.write_text("".join(f"{key} = {toml_value(value)}\n"
                                       for key, value in self.settings.items() if value is not None))

    @property
    def log(self):
        """All that its processes have written, over every start."""
        return self._last_log if self._log.closed else Path(self._log.name).read_text(errors="replace")

    def launch(self, *command, **env):
        """Starts any command with this Weir's directory, environment and log, and ends it with the test."""
        env = {key: str(text) for key, text in {**os.environ, **self.env, **env}.items() if text is not None}
        self._spawned.append(subprocess.Popen(command, cwd=self.dir, env=env, stdin=subprocess.DEVNULL,
                                              stdout=self._log, stderr=self._log))
        return self._spawned[-1]

    def spawn(self, daemon, *arguments, config=None):
        """Starts one daemon outside `weir run`, such as a further worker, and waits until it is ready."""
        address = secrets.token_hex(8)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.bind(f"\0{address}")
            notices.setblocking(False)
            process = self.launch(BUILD / daemon / daemon, "--config", config or self.config, *arguments,
                                  NOTIFY_SOCKET=f"@{address}")

            def is_ready():
                assert process.poll() is None, f"{daemon} did not start"
                with suppress(BlockingIOError):
                    return b"READY=1" in notices.recv(4096)
            wait_until(is_ready, f"{daemon} to be ready")
        return process

    def start(self, wait=True):
        if not self._only:
            self.process = self.launch(*self.wrapper, WEIR, "run", "--config", self.config)
        return self.wait_ready() if wait else self

    def wait_ready(self):
        """Waits for /healthz; with `only`, starts those that are not running."""
        def is_ready():
            assert self.process.poll() is None, "weir run has ended"
            return self.api.is_healthy()

        if not self._only:
            wait_until(is_ready, "/healthz to answer 200")
        for daemon in self._only or ():
            if not self.pids(daemon):
                self.spawn(daemon)
        return self

    def stop(self):
        """Asks every process to stop, and checks that each does so cleanly."""
        self.thaw()
        for process in reversed(self._spawned):
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
                process.terminate()
                status = process.wait(PATIENCE)
                assert status == 0 or process.pid in self._killed, f"{process.args[0]} stopped with {status}"

    def crash(self):
        """SIGKILL to everything at once. start() brings it back."""
        pids = self.pids()
        if self.process:
            self.process.kill()
            self.process.wait()
        self.kill_pids(pids)

    def restart(self, daemon=None):
        """Stops and starts all of Weir; or kills one daemon. Either way it is ready again on return."""
        if not daemon:
            self.stop()
            return self.start()
        count = len(self.kill(daemon))
        if not self._only:
            wait_until(lambda: len(self.pids(daemon)) >= count, f"{daemon} to come back")
        return self.wait_ready()

    def pids(self, daemon=None):
        """The live processes of one daemon, or of all."""
        roots = [process.pid for process in self._spawned if process.poll() is None]
        found = {pid: process_status(pid) for root in roots for pid in [root, *children(root)]}
        return [pid for pid, (name, state) in found.items()
                if name in ([daemon] if daemon else DAEMONS) and state not in "ZX"]

    def pid(self, daemon):
        return wait_until(lambda: self.pids(daemon), f"{daemon} to be running")[0]

    def peak_memory(self, daemon):
        """In bytes."""
        status = Path(f"/proc/{self.pid(daemon)}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    def send_signal(self, pids, number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill_pids(self, pids, number=signal.SIGKILL):
        self._killed.update(pids)
        self.send_signal(pids, number)
        wait_until(lambda: not any(map(is_running, pids)), f"{pids} to end")
        return pids

    def kill(self, daemon, number=signal.SIGKILL):
        """Returns the ids of the daemon's processes once they are gone. `weir run` starts new ones."""
        self.pid(daemon)
        return self.kill_pids(self.pids(daemon), number)

    def freeze(self, daemon):
        self.pid(daemon)
        self._suspend(self.pids(daemon))

    def thaw(self, daemon=None):
        self.send_signal(self.pids(daemon), signal.SIGCONT)

    def _suspend(self, pids):
        self.send_signal(pids, signal.SIGSTOP)
        wait_until(lambda: all(process_status(pid)[1] in "TZX" for pid in pids), f"{pids} to freeze")

    @contextmanager
    def down(self, *daemons):
        """Kills the daemons and keeps them down for the block. All is ready again after it."""
        supervisor = [self.process.pid] if self.process else []
        self._suspend(supervisor)
        try:
            for daemon in daemons:
                self.kill(daemon)
            yield
        finally:
            self.send_signal(supervisor, signal.SIGCONT)
        self.wait_ready()

    def mqtt(self, client_id=None, **options):
        """A connected raw client; the options are those of Client.connect(), and `version`."""
        client = self.mqtt_socket(options.pop("version", 4))
        connack = client.connect(client_id, **options)
        assert connack.reason == 0, connack
        return client

    def mqtt_socket(self, version=4):
        """A raw client that has sent nothing yet."""
        return self._clients.enter_context(closing(Client(self.mqtt_port, version)))

    def paho(self, client_id="", **options):
        return self._clients.enter_context(closing(PahoClient(self.mqtt_port, client_id, **options)))

    def faults(self):
        log = self.log
        return (SANITIZER_REPORT.findall(log)
                + [death[0] for death in DEATH.finditer(log) if int(death[1]) not in self._killed]
                + [f"{process.args[0]} died of signal {-process.returncode}" for process in self._spawned
                   if (process.poll() or 0) < 0 and process.pid not in self._killed
                   and process.returncode != -signal.SIGKILL])

    def close(self):
        try:
            self._clients.close()
            self.stop()
            faults = self.faults()
            assert not faults, "\n".join(faults)
        finally:
            for process in self._spawned:
                process.kill()
                process.wait()
            self._last_log = self.log
            self._log.close()
            shutil.rmtree(self.dir)
