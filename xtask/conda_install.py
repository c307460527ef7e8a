"""Installs packages from conda-forge: python conda_install.py PREFIX NAME==VERSION..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
