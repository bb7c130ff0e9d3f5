"""Keeps two graphs on one machine from sharing a namespace or a command topic."""

import hashlib
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig

REMEDY = "Stop it, or start this one with another ROS_DOMAIN_ID"


@contextmanager
def claim_graph(rig: Rig, namespace: str = "/") -> Iterator[str]:
    """Lock the graph's names before any node starts. Yields a new graph id for its messages.

    Each lock is an abstract socket, which the kernel releases however the process ends.
    """
    domain_id = int(os.environ.get("ROS_DOMAIN_ID") or 0)
    root = PurePosixPath("/", namespace)
    with ExitStack() as stack:
        for name in (f"namespace {root}", f"command topic {root / rig.command.topic}"):
            lock = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                lock.bind(f"\0larp_ros/{domain_id}/{hashlib.sha256(name.encode()).hexdigest()}")
            except OSError:
                raise LarpError(
                    f"another larp_ros graph, with its own /gate, already uses the {name} in "
                    f"ROS_DOMAIN_ID {domain_id}. {REMEDY}"
                ) from None
        yield uuid.uuid4().hex
