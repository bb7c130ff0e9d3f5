"""Builds the messages for pip, by running the same CMakeLists.txt as colcon does."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

HAS_ROS_WHEELS = (platform.system(), platform.machine()) == ("Linux", "x86_64")


class BuildMessages(build_ext):
    """Installs in the layout of the ROS wheels, so that the venv is an ament prefix."""

    def run(self) -> None:
        prefix = Path(self.build_temp).absolute() / "prefix"
        shutil.rmtree(prefix, ignore_errors=True)
        self._run_cmake(prefix)
        (built_package,) = prefix.glob("**/python3*/*-packages/larp_ros")
        package = Path("." if self.editable_mode else self.build_lib) / "larp_ros"
        for name in ("action", "msg"):
            shutil.copytree(built_package / name, package / name, dirs_exist_ok=True)
        for extension in built_package.glob("*.so"):
            shutil.copy(extension, package)
        for pattern in ("lib/*.so", "lib/larp_ros/*", "share/**/*"):
            for file in filter(Path.is_file, prefix.glob(pattern)):
                destination = str(file.parent.relative_to(prefix))
                self.distribution.data_files.append((destination, [str(file)]))

    def _run_cmake(self, prefix: Path) -> None:
        # The rosidl generators are in pip's build environment: the prefix above site-packages.
        spec = importlib.util.find_spec("rosidl_adapter")
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(
                "rosidl_adapter is not installed. Build with isolation, or install "
                "build-system.requires from pyproject.toml."
            )
        ros_prefix = str(Path(spec.origin).parents[4])
        environment = os.environ | {
            "AMENT_PREFIX_PATH": ros_prefix,
            "CMAKE_PREFIX_PATH": ros_prefix,
        }
        options = [
            f"-DCMAKE_INSTALL_PREFIX={prefix}",
            f"-DPython3_EXECUTABLE={sys.executable}",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DBUILD_TESTING=OFF",
        ]
        with tempfile.TemporaryDirectory() as build_directory:
            for arguments in (
                ["-S", ".", "-B", build_directory, "-Wno-dev", *options],
                ["--build", build_directory, "--parallel", str(os.cpu_count())],
                ["--install", build_directory],
            ):
                subprocess.run(["cmake", *arguments], env=environment, check=True)

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


class DistributionWithData(Distribution):
    def has_data(self) -> bool:
        """An editable install skips the data files unless this returns True."""
        return True


setup(
    # The extension has no sources. It triggers build_ext, and gives the wheel a platform tag.
    ext_modules=[Extension("larp_ros.msg", [])] if HAS_ROS_WHEELS else [],
    data_files=[("share/larp_ros", ["package.xml"])],
    distclass=DistributionWithData,
    cmdclass={"build_ext": BuildMessages},
)
