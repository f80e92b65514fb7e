"""A real server process, and clients of it."""

import os
import subprocess
import sys
import textwrap

from rewardboard.api import Api
from rewardboard.connection import Connection
from rewardboard.home import Home
from tests.support.waiting import until

COMMAND = [sys.executable, "-m", "rewardboard"]


def clean_environment(**settings):
    """This process's environment without its Rewardboard settings, and with no display."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("REWARDBOARD_") and name != "DISPLAY"
    }
    return kept | {name: str(value) for name, value in settings.items()}


def run_cli(*args, env, timeout=240, **options):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=timeout, **options
    )


def start_script(code, env, **options):
    """A Python process that runs `code`, with `rewardboard` imported as `rb`."""
    command = [sys.executable, "-c", "import rewardboard as rb\n" + textwrap.dedent(code)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, env=env, text=True, **pipes, **options)


def run_script(code, env, **options):
    process = start_script(code, env, **options)
    stdout, stderr = process.communicate(timeout=240)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class Server:
    """`rewardboard serve` on a free loopback port, which it keeps when it is started again.

    `args` are more flags, and `env` more environment variables, for the server.
    """

    def __init__(self, home, *args, worker=False, env=None):
        self.home = home
        self.token = "test-token-" + os.urandom(8).hex()
        self.port = 0
        self.process = None
        self._args = [*map(str, args), *([] if worker else ["--no-worker"])]
        self._env = env or {}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        """The environment of a client of this server."""
        return clean_environment(
            REWARDBOARD_HOME=self.home, REWARDBOARD_URL=self.url, REWARDBOARD_TOKEN=self.token
        )

    @property
    def log(self):
        return (self.home / "server.log").read_text()

    def start(self):
        self.home.mkdir(parents=True, exist_ok=True)
        before = Home(self.home).servers()
        env = clean_environment(
            REWARDBOARD_HOME=self.home, REWARDBOARD_TOKEN=self.token, **self._env
        )
        with (self.home / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--port", str(self.port), *self._args],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def announced():
            assert self.process.poll() is None, self.log
            return [server for server in Home(self.home).servers() if server not in before]

        self.port = int(until(announced, timeout=120)[0].url.rpartition(":")[2])
        self.connection = Connection(self.url, self.token)
        self.api = Api.over(self.connection)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(90)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *args, **options):
        return run_cli(*args, env=self.env, **options)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
