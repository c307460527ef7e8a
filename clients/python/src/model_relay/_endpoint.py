"""Where the coordinator is. Unless the caller says, the `relay` program is asked."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import Unreachable


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    tls_ca: str | None
    """As PEM."""
    tls_server_name: str | None
    pid: int | None = field(default=None, compare=False)
    """For the local stack."""

    def has_ended(self) -> bool:
        """A local stack may come back on another port, and its old one must not get the token."""
        try:
            if self.pid:
                os.kill(self.pid, 0)
        except OSError:
            return True
        return False


def named(
    url: str | None,
    token: str | None,
    tls_ca: str | os.PathLike[str] | None,
    tls_server_name: str | None,
) -> Endpoint | None:
    if url is None:
        if token or tls_ca or tls_server_name:
            raise ValueError("a token and TLS settings go with a url")
        return None
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"the url is {url!r}, not http://HOST:PORT or https://HOST:PORT")
    secret = (token or "").strip()
    if not (secret and all("!" <= letter <= "~" for letter in secret)):
        raise ValueError("a url needs a token, which `relay token create` makes")
    pem = Path(tls_ca).read_text(encoding="utf-8-sig") if tls_ca else None
    return Endpoint(url, secret, pem, tls_server_name)


def find(may_start: bool) -> Endpoint:
    command = [_program(), "print-endpoint", "--json", *(["--start"] if may_start else [])]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    try:
        told = json.loads(run.stdout)
    except ValueError:
        detail = f"{command[0]} ended with {run.returncode}: {run.stderr.decode(errors='replace')}"
        raise Unreachable("start_failed", detail, "Install the package again.") from None
    if run.returncode:
        raise Unreachable(told["reason"], told["detail"], told["remedy"])
    return Endpoint(**told)


def _program() -> str:
    """The wheel's own comes first, since its environment need not be on the PATH."""
    wheels = metadata.distributions(name="model-relay")
    own = (file.locate() for it in wheels for file in it.files or () if file.name == "relay")
    program = next(map(os.path.normpath, own), None) or shutil.which("relay")
    if not program:
        remedy = "Install the wheel, or give the client a url and a token."
        raise Unreachable("not_running", "the `relay` program is not installed", remedy)
    return program
