"""The profile's format and file."""

import errno
import json
import os
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import batcheig
from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.protocol import Link
from batcheig.engine.planning import profile_file
from batcheig.engine.planning.profile import Timing, from_json, to_json
from batcheig.engine.planning.profile_file import check_writable, profile_path, read_profile, write_profile

SAMPLE = Path(__file__).with_name("profile_format_1.json")
"""Synthetic. Never edit it: every later release must go on reading it."""
PROFILE = replace(from_json(SAMPLE.read_bytes(), "the sample"), cpu=cpu_identity())
TEXT = to_json(PROFILE)
ONE_LINE = json.dumps(json.loads(TEXT))


def test_the_sample_of_format_1_is_read():
    sections = from_json(SAMPLE.read_bytes(), "").sections
    assert sections["cpu-simd"].timings["eigh float64"][1] == Timing(n=3, matrices=8192, threads=1, seconds=1e-3)
    assert sections["cpu-pool"].environment == {"blas": "synthetic 1.0"}
    assert sections["cuda-syevj"].link == Link(per_call=4e-5, per_byte=1e-10, cold_start=1.5)
    assert sections["cuda-geev"].fault == "a synthetic fault"


def test_what_is_read_is_written_again():
    assert json.loads(TEXT) == json.loads(SAMPLE.read_bytes()) | {"cpu": cpu_identity()}


def edited(**members):
    return json.dumps(json.loads(TEXT) | members).encode()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace('"timings": {', '"timings": {"svd float16": 7,', 1).encode(),
        edited(comment="a member from a later release"),
    ],
    ids=["kind", "member"],
)
def test_what_a_later_release_may_add_is_ignored(own_profile, content):
    own_profile.write_bytes(content)
    profile, complaint = read_profile(own_profile)
    assert complaint is None
    assert json.loads(to_json(profile)) == json.loads(TEXT)


DAMAGE = {
    "not valid JSON": [TEXT[:300].encode(), b"[" * 200_000],
    "lacks": [b"[]", b"{}", edited(backends=[]), edited(backends={"cpu-simd": 3}), edited(format="1")],
    "absurd time": [ONE_LINE.replace("0.001]", f"{x}]").encode() for x in ("-1.0", "0", "NaN", "1e999", '"1"', "true")],
    "threads, seconds] belongs": [ONE_LINE.replace("[3, 8192", f"[{x}").encode() for x in ("0, 1", "3", "1.5, 1")],
    "larger than 16 MB": [TEXT.encode() + b" " * (16 << 20)],
    "newer batcheig": [edited(format=2, backends="anything")],
    "another CPU, 'Z80'": [edited(cpu="Z80")],
}


@pytest.mark.parametrize(
    ("cause", "content"),
    [pytest.param(cause, content, id=cause) for cause, contents in DAMAGE.items() for content in contents],
)
def test_a_damaged_profile_warns_once_and_is_left_alone(own_profile, cause, content):
    own_profile.write_bytes(content)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for n in 3, 4:
            np.testing.assert_allclose(batcheig.eigvalsh(np.ones((n, n)))[-1], n)
        plan = batcheig.explain(batcheig.eigh, np.eye(3), backend="cpu-simd")
    (warning,) = caught
    assert str(own_profile) in str(warning.message)
    assert cause in str(warning.message)
    assert plan.candidates[0].source == "built-in"
    assert own_profile.read_bytes() == content


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_not_a_file_is_neither_read_nor_replaced(own_profile, make):
    make(own_profile)
    assert "not a regular file" in read_profile(own_profile)[1]
    with pytest.raises(OSError, match="not a regular file"):
        check_writable(own_profile)


def test_a_call_writes_nothing(own_profile):
    batcheig.eigh(np.eye(30))
    assert not list(own_profile.parent.iterdir())


def test_each_cpu_has_its_own_file_in_the_users_directory(monkeypatch, tmp_path):
    monkeypatch.delenv("BATCHEIG_PROFILE", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = set()
    for model in 1, 17:
        monkeypatch.setattr(profile_file, "cpu_identity", f"Maker(R) X/9 (x86_64, cpu family 25, model {model})".strip)
        paths.add(profile_path())
    assert len(paths) == 2
    assert all(path.parent.name == "batcheig" and path.is_relative_to(tmp_path) for path in paths)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failed_write_keeps_the_last_good_profile(own_profile, monkeypatch, error):
    def fail(_):
        raise error

    own_profile.write_text(TEXT)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_profile(replace(PROFILE, sections={}), own_profile)
    assert own_profile.read_text() == TEXT
    assert list(own_profile.parent.iterdir()) == [own_profile]


def test_a_write_that_overtakes_another_leaves_a_whole_profile(own_profile, monkeypatch):
    def overtake(_):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        write_profile(replace(PROFILE, sections={}), own_profile)

    monkeypatch.setattr(os, "fsync", overtake)
    write_profile(PROFILE, own_profile)
    assert own_profile.read_text() == TEXT


def test_a_link_and_permissions_survive_a_write(own_profile):
    target = own_profile.with_name("shared.json")
    target.touch()
    target.chmod(0o640)
    own_profile.symlink_to(target)
    write_profile(PROFILE, own_profile)
    assert own_profile.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == (TEXT, 0o640)


def test_a_small_call_with_a_profile_loads_neither_scipy_nor_cuda(own_profile):
    own_profile.write_text(TEXT)
    code = """if True:
        import sys, numpy, batcheig
        batcheig.eigh(numpy.ones((100, 3, 3)))
        batcheig.eigh(numpy.ones((64, 12, 12)))
        print(sorted({"scipy", "cupy", "nvmath", "tqdm", "matplotlib"} & set(sys.modules)))
    """
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
