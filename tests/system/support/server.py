"""What the real servers behind the drivers' tests have in common."""
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from .local import HOST, PATIENCE, accepts, free_port, wait_until

CONDA = Path("/opt/weir-test-servers")  # scripts/install makes one prefix here for each conda-forge package


def output(*command, **options):
    """What a server's own client prints."""
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=4 * PATIENCE, **options)
    assert done.returncode == 0, f"{command[0]} failed: {done.stderr[-2000:]}"
    return done.stdout


class Server:
    """A server on loopback, in a directory of its own. What it holds survives stop() and start().

    With `pki`, the directory holds ca.pem, server.pem and server.key, for a subclass to turn TLS on.
    """
    user = None  # whom it runs as if the tests run as root, for servers that refuse to
    stop_signal = signal.SIGTERM
    wrapper = ()  # a command that execs the server, such as taskset

    def __init__(self, pki=None):
        self.port, self.pki, self.process = free_port(), pki, None
        self.address = f"{HOST}:{self.port}"
        self.dir = Path(tempfile.mkdtemp(prefix=f"{type(self).__name__.lower()}-"))
        self._is_prepared = False
        for name in ("ca.pem", "server.pem", "server.key") if pki else ():
            shutil.copy(pki / name, self.dir)

    def prepare(self):
        """Makes the data directory and the configuration, before the first start."""

    def command_line(self):
        raise NotImplementedError

    def environment(self):
        return {}

    def is_ready(self):
        return accepts(self.port)

    def as_user(self):
        """Options for subprocess, to act as the server's user on its directory."""
        if not self.user or os.geteuid() != 0:
            return {"cwd": self.dir}
        for path in self.dir, *self.dir.rglob("*"):
            shutil.chown(path, self.user)
        return {"cwd": self.dir, "user": self.user, "extra_groups": []}

    def start(self):
        """Does nothing if it runs."""
        def is_ready():
            assert self.process.poll() is None, f"it ended:\n{log.read_text(errors='replace')[-4000:]}"
            return self.is_ready()

        if not self._is_prepared:
            self.prepare()
            self._is_prepared = True
        log = self.dir / "server.log"
        if not self.process or self.process.poll() is not None:
            with log.open("ab") as out:
                self.process = subprocess.Popen(
                    list(map(str, [*self.wrapper, *self.command_line()])), start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=out, stderr=out, **self.as_user(),
                    env=os.environ | {name: str(text) for name, text in self.environment().items()})
            wait_until(is_ready, f"{type(self).__name__} to be ready", 6 * PATIENCE)
        return self

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(3 * PATIENCE)

    @contextmanager
    def frozen(self):
        os.killpg(self.process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.process.pid, signal.SIGCONT)

    def close(self):
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        shutil.rmtree(self.dir, ignore_errors=True)
