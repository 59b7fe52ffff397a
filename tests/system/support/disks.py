"""Disks that are slow, small, or lose what was not synced."""
import subprocess
from pathlib import Path

import pytest

from .local import BUILD, wait_until

BLOCK = 4096


def shimmed(**settings):
    """The environment that puts Weir on the disk that disk_shim.c describes."""
    return {"LD_PRELOAD": BUILD / "tests/system/disk_shim.so", "ASAN_OPTIONS": "verify_asan_link_order=0",
            **settings}


def torn(synced, written, dice):
    """What a cut may leave: either length, and each block from before or after its unsynced write."""
    size = len(dice.choice([synced, written]))
    return b"".join(dice.choice([synced, written])[at:at + BLOCK].ljust(BLOCK, b"\0")
                    for at in range(0, size, BLOCK))[:size]


def cut_power(weir, dice=None):
    """Kills everything and loses every unsynced write; or, given dice, just some of them."""
    weir.crash()
    for file in list(weir.data_dir.rglob("*")):
        if file.is_file() and file.suffix not in (".synced", ".syncing"):
            record = file.with_name(f"{file.name}.synced")
            synced = record.read_bytes() if record.exists() else b""
            left = torn(synced, file.read_bytes(), dice) if dice else synced
            file.write_bytes(left)
            record.write_bytes(left)


def use_small_disk(weir, megabytes, directory=None):
    """Puts a directory, by default the data, on a tmpfs that only Weir sees. Returns a way to reach it."""
    directory = directory or weir.data_dir
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("mounting a tmpfs takes user namespaces, which this system does not allow")
    directory.mkdir()
    holder = weir.launch(*unshare, "sh", "-c", f"""trap 'kill $!; exit 0' TERM
        mount -t tmpfs -o size={megabytes}m,mode=700 small {directory} || exit
        sleep 3600 & touch mounted; wait""")
    wait_until((weir.dir / "mounted").exists, "the tmpfs")
    weir.wrapper = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
    return Path(f"/proc/{holder.pid}/root{directory}")
