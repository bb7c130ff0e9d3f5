"""What a stored model computes from a stored recording, by name."""

import numpy as np

from larp_ros.agent import Agent
from larp_ros.config.rig import load_rig
from larp_ros.data.bag_recording import BagRecording
from larp_ros.data.bags import open_bags
from larp_ros.data.images import decode_image


def compute_outputs(directory):
    """`directory` holds rig.yaml, bag/ and model/."""
    (bag,) = open_bags([directory / "bag"])
    recording = BagRecording(bag, load_rig(directory / "rig.yaml"))

    def read_topic(topic):
        return [bag.deserialize(topic, data) for _, _, data in bag.read_messages([topic])]

    images = [decode_image(message) for message in read_topic(recording.camera_topics["camera"])]
    agent = Agent.load(directory / "model")
    agent.set_property("mass", recording.labels["mass"])
    latents = np.array([agent.model.encode_image(image) for image in images])
    state = np.r_[latents[1], latents[1] - latents[0], 0]
    torques = np.linspace(-2, 2, 24).reshape(8, 3, 1)
    rollout = agent.model.rollout(state, torques, np.array([0.8]))
    return {
        "label": [recording.labels["mass"]],
        "pixel_sums": [int(image.sum()) for image in images],
        "commands": [message.data.tolist() for message in read_topic(recording.command_topic)],
        "latents": latents.tolist(),
        "states": rollout.states.tolist(),
        "costs": rollout.costs.tolist(),
        "terminal_values": rollout.terminal_values.tolist(),
        "actions": [agent.act(image).tolist() for image in images],
    }
