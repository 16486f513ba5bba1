"""Programs that spend their time in assembly or in fibers give whole stacks from launch."""

import re

import harness
import pytest

pytestmark = pytest.mark.matrix

START = re.compile(r"__libc_start_main|start_thread|_dl_|ld-linux")
FFMPEG = ["-nostdin", "-loglevel", "error", "-f", "lavfi", "-i", "testsrc2=s=640x360,noise=alls=8"]


def is_whole(stack):
    """A walk that has gone astray does not come by chance to libc's start, or to a fiber's."""
    frames = stack.frames
    return len(frames) < 2 or START.match(frames[1]) or frames[0] == "__start_context"


def require_whole(name, command, through):
    profile = harness.record(command, hz=1999).profile
    score = harness.figure(f"{name}, whole", profile.judge(is_whole))
    score.require(right=0.995, wrong=0.002)
    assert score.right.where(lambda stack: any(through in name for name in stack.frames)).samples


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx"])
def test_ffmpeg_encodes(codec):
    command = [harness.program("ffmpeg"), *FFMPEG, "-frames", 150, "-c:v", codec, "-f", "null", "-"]
    require_whole(codec, command, codec)


def test_openssl_with_numbers_of_an_odd_size():
    """It then multiplies in frames whose size is in a register."""
    prime = 2**3217 - 1
    require_whole("OpenSSL", [harness.program("openssl"), "prime", prime, prime], "libcrypto")


def test_the_coroutines_of_qemu(tmp_path):
    qemu, image = harness.program("qemu-img"), tmp_path / "disk"
    with harness.Process([qemu, "create", "-f", "qcow2", image, "1G"]) as creation:
        assert creation.wait() == 0
    command = [qemu, "bench", "-c", 2_000_000, "-s", 512, image]
    require_whole("qemu-img", command, "__start_context")
