"""Installation commands for missing modules."""

ROS_REMEDY = (
    'pip install ".[ros]" (or make install). In a ROS workspace, source its setup file and run '
    "pip install -r requirements.txt"
)
REMEDIES = {
    **dict.fromkeys(
        ("cma", "huggingface_hub", "scipy", "sklearn", "stable_baselines3"),
        'pip install ".[baselines]"',
    ),
    "dm_control": 'pip install ".[suite]" && pip install --no-deps dm_control',
    "distributed": 'pip install ".[cluster]"',
    "rerun": 'pip install ".[view]"',
}


def describe_missing_module(error: ModuleNotFoundError) -> str:
    return f"{error}. In the larp_ros checkout, run {REMEDIES.get(str(error.name), ROS_REMEDY)}"
