"""The weir command, aimed at one Weir."""
import json
import os
import subprocess

from .local import PATIENCE
from .weir import WEIR


class Cli:
    def __init__(self, weir):
        self.weir = weir

    def environment(self, env=None):
        whole = {**os.environ, **self.weir.env, "WEIR_CONFIG": self.weir.config, **(env or {})}
        return {key: str(text) for key, text in whole.items() if text is not None}

    def run(self, *arguments, status=0, stdin="", env=None):
        """`stdin` is text, or else is sent as JSON."""
        done = subprocess.run([WEIR, *arguments], env=self.environment(env), capture_output=True, text=True,
                              input=stdin if isinstance(stdin, str) else json.dumps(stdin),
                              cwd=self.weir.dir, timeout=4 * PATIENCE)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def refusal(self, *arguments, status=1, **options):
        return self.run(*arguments, status=status, **options).stderr
