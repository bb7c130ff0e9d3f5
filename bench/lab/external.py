"""Imports the lab rigs and their scorer from the directory `rigs` beside LARP_TEST_DATA."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

RIG_NAMES = ("arm", "ball_plate", "furuta", "rover")

LabRig = Any
"""An instance of `lab_rigs.LabRig`, which mypy cannot import."""


def find_scorer() -> Path:
    """Return the path of run_rig.py. Exit with a message if there is none."""
    data_directory = os.environ.get("LARP_TEST_DATA")
    if not data_directory:
        sys.exit("LARP_TEST_DATA is not set; the lab rigs are in the directory `rigs` beside it")
    path = Path(data_directory).absolute().parent / "rigs" / "run_rig.py"
    if not path.is_file():
        sys.exit(f"{path} does not exist; LARP_TEST_DATA must be beside the directory `rigs`")
    return path


def import_scorer() -> Any:
    """Return the module run_rig, without writing bytecode to its directory."""
    path = find_scorer()
    with patch.multiple(sys, dont_write_bytecode=True, path=[str(path.parent), *sys.path]):
        return importlib.import_module(path.stem)


def create_rig(name: str, look_seed: int = 0, has_distractors: bool = False) -> LabRig:
    return import_scorer().RIGS[name](look_seed, has_distractors)
