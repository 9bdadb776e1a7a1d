"""Reads the hardware's description and a process's memory from Linux."""

import os
import platform
import shutil
import subprocess
import time
from pathlib import Path


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def peak_memory_bytes(pid: int) -> int:
    return _bytes_field(f"/proc/{pid}/status", "VmHWM")


def memory_bytes(pid: int) -> int:
    return _bytes_field(f"/proc/{pid}/status", "VmRSS")


def cpu_seconds(pid: int) -> float:
    """Of all threads, to the nanosecond, by the id of the process's CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


def describe(device: str) -> str:
    parts = [
        _field("/proc/cpuinfo", "model name") or platform.machine(),
        f"{core_count()} cores",
        f"{_bytes_field('/proc/meminfo', 'MemTotal') / 2**30:.0f} GiB",
    ]
    if device == "cuda":
        parts.append(_gpu_name())
    return ", ".join([*parts, f"Python {platform.python_version()}"])


def _gpu_name() -> str:
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        reply = subprocess.run(query, capture_output=True, text=True, timeout=30, check=False)
        if reply.returncode == 0:
            return reply.stdout.partition("\n")[0]
    return "no GPU found"


def _field(path: str, name: str) -> str:
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def _bytes_field(path: str, name: str) -> int:
    return int(_field(path, name).removesuffix("kB")) * 1024
