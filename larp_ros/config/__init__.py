"""Typed settings: the one source of YAML keys, ROS parameters and their descriptions."""

import larp_ros.config.libraries  # noqa: F401
