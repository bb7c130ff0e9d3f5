"""The table of experiments. It imports nothing, because `larp --help` reads it."""

EXPERIMENT_MODULES = {
    "sim2real": "larp_ros.experiments.sim2real",
    "logs": "larp_ros.experiments.logs",
    "masses": "larp_ros.experiments.masses",
    "hijack": "larp_ros.experiments.hijack",
    "vae": "larp_ros.experiments.vae",
    "vae-push": "larp_ros.experiments.vae_push",
    "push": "larp_ros.experiments.push",
    "goals": "larp_ros.experiments.goal_images",
    "suite": "larp_ros.experiments.suite",
    "viewpoint": "larp_ros.experiments.viewpoint",
    "representations": "larp_ros.experiments.representations",
    "dimensions": "larp_ros.experiments.dimensions",
    "objects": "larp_ros.experiments.objects",
    "learners": "larp_ros.experiments.learners",
    "larp-paper": "larp_ros.experiments.larp_paper",
}
"""Each module defines `TITLE` and `run_experiment(runner) -> list[Section]`."""
