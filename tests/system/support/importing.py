"""Files for weir import, and the ways in which people save them."""
import os
import subprocess
import tomllib

from .weir import WEIR, flatten

SAVED = [
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.rstrip("\n"),
    lambda text: "".join("\t" + line.replace(" ", "\t", 1) + " \n" for line in text.splitlines()),
]


class Folder:
    """Files to import, with the command's working directory."""

    def __init__(self, path):
        self.path = path

    def write(self, **files):
        for name, text in files.items():
            (self.path / name).write_bytes(text.encode())

    def add_user(self, name, *options):
        (self.path / "passwords").touch()
        subprocess.run(["mosquitto_passwd", *options, "-b", self.path / "passwords", name, f"{name}!"],
                       check=True)

    def weir(self, *arguments, status=0, key=""):
        done = subprocess.run([WEIR, *arguments], cwd=self.path, text=True, capture_output=True,
                              env={**os.environ, "WEIR_API_KEY": key})
        assert done.returncode == status, done.stderr
        return done

    def dry_run(self, conf, *options, status=0):
        self.write(conf=conf)
        return self.weir("import", "conf", "--dry-run", *options, status=status)

    def settings(self, conf):
        """The checked settings by their dotted keys, and the notes."""
        done = self.dry_run(conf)
        self.write(result=done.stdout)
        assert self.weir("run", "--check-config", "--config", "result").stdout == "ok\n"
        return flatten(tomllib.loads(done.stdout)), done.stderr

    def send(self, weir, *options, status=0):
        return self.weir("import", "conf", "--config", weir.config, *options, key=weir.api.key, status=status)
