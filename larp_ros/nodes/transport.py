"""Configures DDS discovery and transport for this process, through environment variables."""

import os
from pathlib import Path

from larp_ros.config.base import ASSETS, LarpError
from larp_ros.config.rig import Rig

DISCOVERY_TIMEOUT = 3.6
"""Seconds within which a new process discovers all others, which announce themselves every 3 s."""
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
"""Fast DDS 2 (Jazzy) reads the first, and Fast DDS 3 (Kilted) the second."""
TRANSPORT_VARIABLES = ("FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")
PEER_VARIABLES = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
    "CYCLONEDDS_URI",
    *PROFILE_VARIABLES,
)
"""Each can name other machines, whatever ROS_AUTOMATIC_DISCOVERY_RANGE says."""
DEFAULT_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
"""Fast DDS loads these from the working directory, unless SKIP_DEFAULT_XML_FILE is 1."""
LOCALHOST_RMWS = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
"""The implementations that obey ROS_AUTOMATIC_DISCOVERY_RANGE."""
MIN_RECEIVE_BUFFER_BYTES = 2**21
"""The smallest net.core.rmem_max at which the frame reader profile is used."""
FRAME_READER_PROFILE = str(ASSETS / "config" / "frame_reader.xml")
STANDARD_PROFILE = str(ASSETS / "config" / "prompt_discovery.xml")


def check_localhost_support(rig: Rig, allows_network: bool) -> None:
    """Refuse a simulation that the middleware would expose to other machines."""
    implementation = os.environ.get("RMW_IMPLEMENTATION") or LOCALHOST_RMWS[0]
    if rig.simulator and not allows_network and implementation not in LOCALHOST_RMWS:
        raise LarpError(
            f"a simulation cannot be confined to localhost under RMW_IMPLEMENTATION="
            f"{implementation}. Use {LOCALHOST_RMWS[0]}, or allow it with --network (network:=true)"
        )


def prepare_dds(rig: Rig | None, allows_network: bool, reads_camera: bool) -> None:
    """Call this before `rclpy.init`. A process that `reads_camera` gets larger buffers."""
    is_simulated = bool(rig and rig.simulator)
    if rig and is_simulated and not allows_network:
        check_localhost_support(rig, allows_network)
        # Overwritten, not defaulted: Jazzy's own setup script exports SUBNET.
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        os.environ["SKIP_DEFAULT_XML_FILE"] = "1"
        for name in PEER_VARIABLES:
            os.environ.pop(name, None)
    elif _has_user_transport_settings():
        return
    is_frame_reader = reads_camera and not is_simulated and _allows_large_receive_buffer()
    profile = FRAME_READER_PROFILE if is_frame_reader else STANDARD_PROFILE
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, profile))


def _has_user_transport_settings() -> bool:
    """A profile of ours, inherited from the parent process, does not count."""
    profiles = {os.environ[name] for name in PROFILE_VARIABLES if name in os.environ}
    return bool(
        profiles - {FRAME_READER_PROFILE, STANDARD_PROFILE}
        or os.environ.keys() & TRANSPORT_VARIABLES
        or any(Path(name).exists() for name in DEFAULT_PROFILE_FILES)
    )


def _allows_large_receive_buffer() -> bool:
    limit_file = Path("/proc/sys/net/core/rmem_max")
    return limit_file.exists() and int(limit_file.read_text()) >= MIN_RECEIVE_BUFFER_BYTES
