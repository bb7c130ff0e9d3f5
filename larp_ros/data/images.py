"""sensor_msgs images, from rclpy or from a bag, as RGB arrays. 8UC2 stays a stereo pair."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
import PIL.Image

from larp_ros.config.base import LarpError, check_size
from larp_ros.data.preprocessing import Image

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
MAX_PIXELS = 4096 * 4096
MAX_FILE_BYTES = 8 * MAX_PIXELS

# Channels, and the conversion to RGB. OpenCV's short Bayer names start from the second row.
_LAYOUTS = {
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# The same, after the bytes in a channel.
ENCODINGS = {
    **{f"{name}{8 * n}": (n, *layout) for name, layout in _LAYOUTS.items() for n in (1, 2)},
    **dict.fromkeys(["yuv422", "uyvy"], (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8UC1": (1, *_LAYOUTS["mono"]),
    "8UC2": (1, 2, None),
    **{f"{8 * n}UC3": (n, *_LAYOUTS["bgr"]) for n in (1, 2)},
    **{f"{8 * n}UC4": (n, *_LAYOUTS["bgra"]) for n in (1, 2)},
}
# A plane of luma and then the chroma: bytes for each pixel, and the conversion to RGB.
PLANAR_ENCODINGS = {
    "nv12": (1.5, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1.5, cv2.COLOR_YUV2RGB_NV21),
    "nv24": (3, None),
    **dict.fromkeys(["i420", "yuv420"], (1.5, cv2.COLOR_YUV2RGB_I420)),
    "yv12": (1.5, cv2.COLOR_YUV2RGB_YV12),
}
SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)
"""Drivers put samples of these depths into the low bits of a 16-bit encoding."""
COMPRESSED_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG"}
DEPTH_REMEDY = (
    "which is no colour or intensity image. Set camera.topic to the colour stream, or publish "
    "intensities as mono8 or mono16"
)


def decode_image(message: Any) -> Image:
    """An Image or CompressedImage as height x width x 3, or a LarpError that says why not."""
    data = np.frombuffer(message.data, np.uint8)
    try:
        if hasattr(message, "format"):
            return _decode_compressed(data, message.format)
        return _decode_raw(data, message)
    except cv2.error as error:
        raise LarpError(f"the image cannot be decoded: {error.err}") from None


def read_image(path: Path) -> Image:
    """An image file as height x width x 3, turned as its EXIF orientation says."""
    if not path.is_file():
        raise LarpError(f"{path} does not exist; `larp doctor --save-goal` saves a goal image")
    check_size(path, MAX_FILE_BYTES, "an image file")
    return _decompress(np.fromfile(path, np.uint8), path.name, cv2.IMREAD_COLOR_RGB)


def encode_png(image: Image) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def _decode_raw(data: Image, message: Any) -> Image:
    try:
        return _unpack_pixels(data, message)
    except LarpError:
        for signature, name in COMPRESSED_SIGNATURES.items():
            if data[: len(signature)].tobytes() == signature:
                raise LarpError(
                    f"the Image labelled '{message.encoding}' holds {name} data. Make the driver "
                    "decode it (usb_cam: pixel_format mjpeg2rgb), or publish a CompressedImage"
                ) from None
        raise


def _unpack_pixels(data: Image, message: Any) -> Image:
    encoding = message.encoding
    width = message.width
    height = message.height
    description = f"a {width}x{height} {encoding} image"
    if encoding.lower() in PLANAR_ENCODINGS:
        return _unpack_planar(data, message, description)
    if encoding not in ENCODINGS:
        if re.fullmatch(r"(8|16|32|64)[USF]C\d*", encoding):
            raise LarpError(f"the encoding '{encoding}' holds depth or other data, {DEPTH_REMEDY}")
        names = ", ".join([*ENCODINGS, *PLANAR_ENCODINGS])
        raise LarpError(f"unknown image encoding '{encoding}'; use one of {names}")
    depth, channels, conversion = ENCODINGS[encoding]
    _check_pixel_count(width, height, description)
    pixels = _get_rows(data, height, message.step, width * channels * depth, description)
    if depth == 2:
        pixels = _to_uint8(pixels.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16))
    pixels = pixels.reshape(height, width, channels)
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def _unpack_planar(data: Image, message: Any, description: str) -> Image:
    name = message.encoding.lower()
    width = message.width
    height = message.height
    pixel_bytes, conversion = PLANAR_ENCODINGS[name]
    _check_pixel_count(width, height, description)
    # Some drivers give the luma plane's stride as the step, and others len(data) / height.
    step = message.step
    if step * height == len(data) and step >= width * pixel_bytes:
        step = int(step / pixel_bytes)
    luma = _get_rows(data, height, step, width, description)
    chroma_data = data[step * height :]
    if conversion is None:
        chroma = _get_rows(chroma_data, height, 2 * step, 2 * width, f"the chroma of {description}")
        # OpenCV converts video-range YUV only when subsampled, so each pixel becomes a pair.
        u = chroma[:, ::2]
        v = chroma[:, 1::2]
        pairs = np.stack([luma, u, luma, v], axis=2).reshape(height, 2 * width, 2)
        return np.ascontiguousarray(cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUY2)[:, ::2])
    if width % 2 or height % 2:
        raise LarpError(f"{description} needs an even width and height")
    shape = (height // 2, step, width) if name.startswith("nv") else (height, step // 2, width // 2)
    chroma = _get_rows(chroma_data, *shape, f"the chroma of {description}").reshape(-1, width)
    return np.asarray(cv2.cvtColor(np.vstack([luma, chroma]), conversion))


def _get_rows(data: Image, row_count: int, step: int, row_bytes: int, description: str) -> Image:
    """The first `row_bytes` of each `step` bytes, shape (row_count, row_bytes)."""
    if step < row_bytes:
        raise LarpError(f"{description} needs a step of at least {row_bytes} bytes, and has {step}")
    if len(data) < step * row_count:
        raise LarpError(
            f"{description} needs {step * row_count} bytes of data, and holds {len(data)}"
        )
    return data[: step * row_count].reshape(row_count, step)[:, :row_bytes]


def _to_uint8(samples: Any) -> Image:
    """Scales 16-bit samples by the least sensor depth that holds the brightest."""
    if samples.dtype == np.uint8:
        return samples
    used_bits = int(samples.max()).bit_length()
    bits = next((depth for depth in SENSOR_BIT_DEPTHS if depth >= used_bits), used_bits)
    return np.asarray(cv2.convertScaleAbs(samples, alpha=255 / (2**bits - 1)))


def _check_pixel_count(width: int, height: int, description: str) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise LarpError(f"{description} is empty or has more than {MAX_PIXELS} pixels")


def _read_header_size(data: Image) -> tuple[int, int]:
    """From the header alone, since a small file can unpack to gigabytes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return PIL.Image.open(io.BytesIO(data.data)).size
    except PIL.Image.DecompressionBombError:
        return MAX_PIXELS, MAX_PIXELS


def _decode_compressed(data: Image, format_name: str) -> Image:
    """`format_name` is "<camera's encoding>; jpeg compressed <payload's encoding>"."""
    if "compressedDepth" in format_name:
        raise LarpError(f"the format '{format_name}' holds depth, {DEPTH_REMEDY}")
    if (encoding := format_name.partition(";")[0].strip()).startswith(
        "bayer"
    ) and encoding in ENCODINGS:
        mosaic = _decompress(data, format_name, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if mosaic.ndim == 2:
            return np.asarray(cv2.cvtColor(mosaic, cast(int, ENCODINGS[encoding][2])))
    order = cv2.IMREAD_COLOR_BGR if "compressed rgb" in format_name else cv2.IMREAD_COLOR_RGB
    return _decompress(data, format_name, order | cv2.IMREAD_IGNORE_ORIENTATION)


def _decompress(data: Image, format_name: str, flags: int) -> Image:
    with suppress(OSError):  # OpenCV then finds it broken too.
        _check_pixel_count(*_read_header_size(data), f"'{format_name}'")
    image = cv2.imdecode(data, flags | cv2.IMREAD_ANYDEPTH) if len(data) else None
    if image is None:
        raise LarpError(
            f"the {len(data)} bytes of '{format_name}' are not a whole JPEG or PNG image"
        )
    return _to_uint8(image)


def write_gif(file: Path | BinaryIO, frames: Sequence[Image], period: float) -> None:
    first, *rest = map(PIL.Image.fromarray, frames)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 * period, loop=0)


def resize_for_display(image: Image, width: int) -> Image:
    """At `width` pixels. Of a stereo pair, the left image."""
    image = image if image.shape[2] == 3 else image[..., 0]
    size = width, round(width * image.shape[0] / image.shape[1])
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def read_images(paths: Mapping[str, Path]) -> dict[str, Image]:
    return {name: read_image(path.expanduser()) for name, path in paths.items()}
