"""Puts a workflow engine under the load of Relay's benchmarks, and prints its figures as JSON.

    measure.py restate NODE_MODULES NODE
    measure.py dbos POSTGRES_BIN

It works in the current folder, and only on a network that has nothing but loopback.
"""

import asyncio
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

import aiohttp
import psutil

HERE = Path(__file__).parent
TEXT_BYTES = 2048
WORKER = "http://127.0.0.1:9080"
RESTATE_SETTINGS = """
disable-telemetry = true
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
listen-mode = "tcp"
log-filter = "warn"
"""


class Programs(contextlib.ExitStack):
    """The engine's server and worker, which end with this."""

    def __init__(self):
        super().__init__()
        self.children = []
        self.log = self.enter_context(Path("log").open("w"))  # noqa: SIM115

    def start(self, *command, **options):
        child = subprocess.Popen(command, stdout=self.log, stderr=self.log, **options)
        self.callback(child.wait)
        self.callback(child.terminate)
        self.children.append(psutil.Process(child.pid))

    def processes(self):
        return [it for child in self.children for it in [child, *child.children(recursive=True)]]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:4]) for process in self.processes())

    def memory_mib(self):
        """The proportional set size, in which PostgreSQL's shared pages count once."""
        return sum(process.memory_full_info().pss for process in self.processes()) / 2**20


async def listening(*ports):
    for port in ports:
        while True:
            with contextlib.suppress(OSError):
                (await asyncio.open_connection("127.0.0.1", port))[1].close()
                break
            await asyncio.sleep(0.1)


async def start_restate(programs, post, modules, node):
    Path("restate.toml").write_text(RESTATE_SETTINGS)
    Path("node_modules").symlink_to(modules)
    shutil.copy(HERE / "restate-worker.js", "worker.mjs")
    [server] = Path(modules).glob("@restatedev/restate-server-*/bin/restate-server")
    programs.start(server, "-c", "restate.toml")
    programs.start(node, "worker.mjs", env={**os.environ, "RESTATE_LOGGING": "ERROR"})
    # Its ports open a moment before it can serve them.
    await listening(9080, 9070)
    await asyncio.sleep(3)
    await post("http://127.0.0.1:9070/deployments", {"uri": WORKER})
    await listening(8080)
    await asyncio.sleep(3)
    return lambda conversation, body: post(
        f"http://127.0.0.1:8080/conversation/{conversation}/exchange",
        body,
        {"idempotency-key": body["id"]},
    )


async def start_dbos(programs, post, postgres):
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody"} if os.geteuid() == 0 else {}
    Path("data").mkdir()
    if account:
        Path().chmod(0o755)
        shutil.chown("data", "nobody")
    create = [f"{postgres}/initdb", "-Ddata", "-Atrust", "-Upostgres", "-EUTF8", "--no-sync"]
    subprocess.run(create, stdout=programs.log, check=True, **account)
    programs.start(f"{postgres}/postgres", "-Ddata", "-h127.0.0.1", "-p5544", "-k", "", **account)
    await listening(5544)
    await asyncio.sleep(1)
    url = "postgresql://postgres@127.0.0.1:5544/postgres"
    programs.start(sys.executable, HERE / "dbos_worker.py", url)
    await listening(9080)
    return lambda _, body: post(WORKER, body)


async def converse(ask, conversations, seconds):
    """Each conversation asks again as soon as it is answered. Returns the time of each exchange."""
    end, times = time.monotonic() + seconds, []

    async def one(conversation):
        while (start := time.monotonic()) < end:
            body = {"id": uuid.uuid4().hex, "request": "q" * TEXT_BYTES}
            assert len(await ask(f"c{conversation}", body)) == TEXT_BYTES
            times.append(time.monotonic() - start)

    await asyncio.gather(*map(one, range(conversations)))
    return times


async def measure(programs, engine, *paths):
    async with aiohttp.ClientSession(raise_for_status=True) as http:

        async def post(url, body, headers=None):
            async with http.post(url, json=body, headers=headers) as response:
                return await response.json()

        ask = await {"restate": start_restate, "dbos": start_dbos}[engine](programs, post, *paths)
        await converse(ask, 64, 3)
        alone = await converse(ask, 1, 5)
        began, used = time.monotonic(), programs.cpu_seconds()
        count = len(await converse(ask, 64, 12))
        return {
            "per_second": count / (time.monotonic() - began),
            "median_ms_alone": statistics.median(alone) * 1000,
            "cpu_ms_each": (programs.cpu_seconds() - used) / count * 1000,
            "memory_mib": programs.memory_mib(),
        }


if [name for name, state in psutil.net_if_stats().items() if state.isup] != ["lo"]:
    sys.exit("this needs a network with only loopback; run it through `cargo xtask bench`")
with Programs() as started:
    try:
        print(json.dumps(asyncio.run(asyncio.wait_for(measure(started, *sys.argv[1:]), 120))))
    except BaseException:
        print(Path("log").read_text()[-3000:], file=sys.stderr)
        raise
