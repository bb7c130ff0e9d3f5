"""Process-wide settings of third-party libraries, applied on import.

rosidl owns `larp_ros/__init__.py`, so the `__init__` of `config`, `models` and `tasks` import this
module instead. It therefore runs before any other module of larp_ros loads these libraries.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder

TRITON_EXTENSION = "triton._C.libtriton"


class TritonSymbolIsolator:
    """An import hook that makes triton use its own copy of LLVM.

    Mesa (EGL and OSMesa) puts the system's LLVM into the global symbol scope. triton, which torch's
    optimisers import, contains another version and exports the same symbols. Loaded after Mesa, it
    binds to Mesa's version and crashes in its initialisers. RTLD_DEEPBIND resolves a library's own
    symbols first, and the import that follows reuses the library as loaded here.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == TRITON_EXTENSION and (spec := PathFinder.find_spec(name, path)):
            ctypes.CDLL(spec.origin, os.RTLD_DEEPBIND)


sys.meta_path.insert(0, TritonSymbolIsolator)

# Each library reads its variable when it is imported. Child processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
