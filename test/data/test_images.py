import json
import subprocess
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import Image

from larp_ros.config.base import LarpError
from larp_ros.data.images import ENCODINGS, PLANAR_ENCODINGS, decode_image, read_image
from larp_ros.data.preprocessing import is_blank, resize_image

Y, X = np.mgrid[:24, :32]
IMAGE = np.stack([30 + 6 * X, 200 - 4 * Y, 60 + X + Y], axis=2).astype(np.uint8)


def create_raw_message(pixels, encoding, padding=0, is_bigendian=False):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1).view(np.uint8), ((0, 0), (0, padding)), "edge")
    fields = {
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": int(is_bigendian),
    }
    return SimpleNamespace(**fields, step=rows.shape[1], data=rows.tobytes())


def create_compressed_message(suffix, format_name):
    return SimpleNamespace(
        format=format_name, data=cv2.imencode(suffix, IMAGE[..., ::-1])[1].tobytes()
    )


def create_bayer_message(pattern):
    channel = np.array(["rgb".index(color) for color in pattern]).reshape(2, 2)[Y % 2, X % 2]
    return create_raw_message(IMAGE[Y, X, channel], f"bayer_{pattern}8")


MESSAGES = {
    "rgb8": create_raw_message(IMAGE, "rgb8"),
    "bgr8": create_raw_message(IMAGE[..., ::-1].copy(), "bgr8"),
    "rgba8": create_raw_message(cv2.cvtColor(IMAGE, cv2.COLOR_RGB2RGBA), "rgba8"),
    "bgra8": create_raw_message(cv2.cvtColor(IMAGE, cv2.COLOR_RGB2BGRA), "bgra8"),
    "8UC4": create_raw_message(cv2.cvtColor(IMAGE, cv2.COLOR_RGB2BGRA), "8UC4"),
    "yuv422": create_raw_message(cv2.cvtColor(IMAGE, cv2.COLOR_RGB2YUV_UYVY), "yuv422"),
    "yuv422_yuy2": create_raw_message(cv2.cvtColor(IMAGE, cv2.COLOR_RGB2YUV_YUY2), "yuv422_yuy2"),
    **{pattern: create_bayer_message(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "jpeg": create_compressed_message(".jpg", "jpeg"),
    "png": create_compressed_message(".png", "png"),
    "image_transport": create_compressed_message(".jpg", "rgb8; jpeg compressed bgr8"),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_each_encoding_gives_the_same_image(name):
    assert np.abs(decode_image(MESSAGES[name]) - IMAGE.astype(int))[1:-1, 1:-1].max() <= 6


def test_row_padding_is_removed():
    padded = create_raw_message(IMAGE[:, :5].copy(), "rgb8", padding=1)
    assert padded.step == 16
    assert (decode_image(padded) == IMAGE[:, :5]).all()


@pytest.mark.parametrize("order", "<>")
def test_mono16_decodes_in_both_byte_orders(order):
    gray = IMAGE[..., 0]
    samples = (gray.astype(int) * 256 + gray // 2 + 60).astype(f"{order}u2")
    assert (
        np.abs(
            decode_image(create_raw_message(samples, "mono16", is_bigendian=order == ">"))[..., 1]
            - gray.astype(int)
        ).max()
        < 2
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"step": 0}, "step of at least 96"),
        ({"step": 95}, "step of at least 96"),
        ({"data": bytes(30)}, "needs 2304 bytes of data, and holds 30"),
        ({"encoding": "hsv"}, "unknown image encoding 'hsv'"),
        ({"encoding": "32FC1"}, "holds depth.*colour stream"),
        ({"encoding": "16UC1"}, "holds depth.*mono16"),
        ({"format": "16UC1; compressedDepth png"}, "holds depth"),
        ({"data": MESSAGES["jpeg"].data}, "holds JPEG data.*mjpeg2rgb"),
        ({"encoding": "mjpeg", "data": MESSAGES["jpeg"].data}, "holds JPEG data"),
        ({"width": 0}, "empty"),
        ({"format": "jpeg", "data": MESSAGES["jpeg"].data[:200]}, "not a whole JPEG"),
        ({"format": "jpeg", "data": MESSAGES["jpeg"].data[:-40]}, "not a whole JPEG"),
        ({"format": "jpeg", "data": b""}, "not a whole JPEG"),
    ],
)
def test_broken_frame_is_refused_with_the_reason(change, reason):
    with pytest.raises(LarpError, match=reason):
        decode_image(SimpleNamespace(**vars(MESSAGES["rgb8"]) | change))


@given(
    st.sampled_from([*ENCODINGS, *PLANAR_ENCODINGS]),
    *[st.integers(0, 9)] * 2,
    st.integers(0, 80),
    st.binary(),
)
def test_any_frame_is_decoded_or_refused(encoding, height, width, step, data):
    sizes = {"height": height, "width": width, "step": step, "is_bigendian": 0}
    try:
        image = decode_image(SimpleNamespace(encoding=encoding, data=data * 60, **sizes))
    except LarpError:
        return
    channels = 2 if encoding == "8UC2" else 3
    assert (image.shape, image.dtype) == ((height, width, channels), np.uint8)


def create_planar_message(encoding, padding=0):
    """IMAGE in BT.601 video range, from the standard's own formula."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = np.rint(IMAGE @ np.transpose(matrix) / 255 + [16, 128, 128]).transpose(2, 0, 1)
    if encoding != "nv24":
        u, v = (plane.reshape(12, 2, 16, 2).mean(axis=(1, 3)).round() for plane in (u, v))
    chroma = [v, u] if encoding in ("nv21", "yv12") else [u, v]
    if encoding.startswith("nv"):
        chroma = [np.stack(chroma, axis=2).reshape(len(u), -1)]
    planes = [np.pad(p, ((0, 0), (0, padding * p.shape[1] // 32))) for p in [y, *chroma]]
    data = b"".join(plane.astype(np.uint8).tobytes() for plane in planes)
    return SimpleNamespace(height=24, width=32, encoding=encoding, step=32 + padding, data=data)


@pytest.mark.parametrize("encoding", PLANAR_ENCODINGS)
def test_planar_yuv_gives_the_same_image_with_either_meaning_of_step(encoding):
    total_step = create_planar_message(encoding)
    total_step.step = len(total_step.data) // 24
    for message in (
        create_planar_message(encoding),
        create_planar_message(encoding, padding=16),
        total_step,
    ):
        assert np.abs(decode_image(message) - IMAGE.astype(int)).max() <= 6


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_low_bit_depth_in_16_bits_gives_the_same_image(bits):
    samples = np.rint(IMAGE / 255 * (2**bits - 1)).astype("<u2")
    assert (
        decode_image(create_raw_message(samples[..., 0].copy(), "mono16")) == IMAGE[..., :1]
    ).all()
    data = cv2.imencode(".png", samples[..., ::-1])[1].tobytes()
    assert (decode_image(SimpleNamespace(format="png", data=data)) == IMAGE).all()


@pytest.mark.parametrize(
    "format_name", ["bayer_grbg8; png compressed bayer_grbg8", "bayer_grbg8; png"]
)
def test_compressed_bayer_is_demosaiced(format_name):
    mosaic = np.frombuffer(MESSAGES["grbg"].data, np.uint8).reshape(24, 32)
    message = SimpleNamespace(format=format_name, data=cv2.imencode(".png", mosaic)[1].tobytes())
    assert (decode_image(message) == decode_image(MESSAGES["grbg"])).all()


def test_image_file_follows_its_exif_orientation(tmp_path):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(np.rot90(IMAGE)).save(tmp_path / "goal.jpg", exif=exif, quality=98)
    assert np.abs(read_image(tmp_path / "goal.jpg") - IMAGE.astype(int)).mean() < 3


@given(st.tuples(*[st.integers(0, 255)] * 3), st.floats(0, 0.4), st.floats(0, 5))
def test_covered_lens_is_blank_and_a_small_object_is_not(color, vignetting, noise):
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    image = (1 - vignetting * (x**2 + y**2) / 2)[..., None] * color
    image = (image + np.random.default_rng(0).normal(0, noise, image.shape)).clip(0, 255)
    assert is_blank(image.astype(np.uint8))
    image[30:34, 22:26] += 60 if image[32, 24].max() < 190 else -60
    assert not is_blank(image.clip(0, 255).astype(np.uint8))


CV_BRIDGE = """
import json, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import CompressedImage, Image

images = []
for fields in json.load(sys.stdin):
    fields["data"] = bytes(fields["data"])
    if "format" in fields:
        image = CvBridge().compressed_imgmsg_to_cv2(CompressedImage(**fields), "rgb8")
    else:
        image = CvBridge().imgmsg_to_cv2(Image(**fields), "rgb8")
    images.append(image.tolist())
json.dump(images, sys.stdout)
"""


@pytest.fixture(scope="module")
def cv_bridge():
    """The real one, under the system's Python: it cannot share a process with NumPy 2."""
    python = ["/usr/bin/env", "-i", "/usr/bin/python3", "-c"]
    if subprocess.run([*python, "import cv_bridge, sensor_msgs"], check=False).returncode:
        pytest.skip("needs Debian's python3-cv-bridge and python3-sensor-msgs")

    def convert(frames):
        names = ("height", "width", "encoding", "is_bigendian", "step", "format")
        fields = [
            {name: getattr(message, name) for name in names if hasattr(message, name)}
            | {"data": list(message.data)}
            for message in frames
        ]
        output = subprocess.check_output([*python, CV_BRIDGE], input=json.dumps(fields), text=True)
        return [np.array(image) for image in json.loads(output)]

    return convert


def test_decoding_agrees_with_cv_bridge(cv_bridge):
    # Debian's cv_bridge is ROS 1's, which predates yuv422_yuy2 and gives 8UC4 no colours.
    frames = {
        name: message for name, message in MESSAGES.items() if name not in ("yuv422_yuy2", "8UC4")
    }
    frames["mono8"] = create_raw_message(IMAGE[..., 0].copy(), "mono8")
    frames["mono16"] = create_raw_message(IMAGE[..., 0].astype("<u2") * 251, "mono16")
    for (name, message), expected in zip(frames.items(), cv_bridge(frames.values()), strict=True):
        assert np.abs(decode_image(message) - expected).max() <= 1, name


def test_cv_bridge_reads_what_the_simulator_publishes(cv_bridge, harness):
    images = harness.subscribe(Image, "camera/image_raw")
    harness.start_node("sim", "--rig=pendulum")
    harness.wait_until(lambda: images)
    assert (cv_bridge(images[:1])[0] == decode_image(images[0])).all()
    assert decode_image(images[0]).std() > 5


@given(
    width=st.integers(20, 2000), height=st.integers(20, 1200), size=st.sampled_from([32, 64, 96])
)
def test_resizing_matches_area_averaging(width, height, size):
    image = cv2.resize(IMAGE, (width, height))
    image[height // 3 : height // 2, width // 4 : width // 2] = 255
    exact = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
    if min(width, height) >= size:
        assert np.abs(resize_image(image, size) - exact.astype(float)).mean() < 1
    assert resize_image(image, size).shape == (size, size, 3)
