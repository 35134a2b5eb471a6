"""Installs conda-forge packages with py-rattler. Arguments: PREFIX CACHE SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(prefix: str, cache: Path, specs: list[str]) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=cache / "packages")


asyncio.run(fetch(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
# The library's worker threads can crash the interpreter's normal shutdown.
os._exit(0)
