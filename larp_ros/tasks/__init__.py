"""Gymnasium environments over `sim/` and small NORB. Importing this registers them."""

import os

import gymnasium

import larp_ros.config.libraries  # noqa: F401

# MuJoCo reads this when it is imported. Mesa's EGL needs neither a display nor a GPU.
os.environ.setdefault("MUJOCO_GL", "egl")

gymnasium.register(
    "larp/Pendulum-v0", entry_point="larp_ros.tasks.pendulum:Pendulum", max_episode_steps=200
)
gymnasium.register("larp/Push-v0", entry_point="larp_ros.tasks.push:Push", max_episode_steps=120)
gymnasium.register(
    "larp/PushT-v0", entry_point="larp_ros.tasks.push_t:PushT", max_episode_steps=200
)
gymnasium.register("larp/Suite-v0", entry_point="larp_ros.tasks.suite:Suite")
gymnasium.register("larp/Turntable-v0", entry_point="larp_ros.tasks.turntable:Turntable")
gymnasium.register("larp/Norb-v0", entry_point="larp_ros.tasks.norb:Norb")
