"""The composed networks, their ONNX export, the runtime model, storage and migrations.

Control uses only `runtime`, `storage`, `migrations` and `pose_regression`, which import no torch.
"""

import larp_ros.config.libraries  # noqa: F401
