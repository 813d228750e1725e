"""An upload, with this machine as the far side."""

import hashlib
import io
import os
import random
import tarfile
import time

import pytest

from gpuyard.remote import archive
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.storage.upload import Payload, UploadRefusedError, upload

DATA = random.Random(0).randbytes(3 << 20)
SUM = hashlib.sha256(DATA).hexdigest()


def sent(folder, checksum=SUM):
    """How far it said that it had come, in MiB."""
    (source := folder / "source").write_bytes(DATA)
    here, said = connect(Host("local")), []
    upload(Payload.of_file(source, checksum), here, str(folder / "it's.sif"), said.append)
    return [int(text.split()[1]) for text in said]


@pytest.mark.parametrize(
    ("part", "steps"),
    [(b"", [1, 2, 3]), (DATA[: 1 << 20], [2, 3]), (DATA, []), (bytes(2 << 20), [3, 1, 2, 3])],
    ids=["nothing", "a third", "all", "other bytes"],
)
def test_it_goes_on_from_the_part_that_is_there(tmp_path, part, steps):
    (tmp_path / f"it's.sif.{SUM[:12]}.part").write_bytes(part)
    assert sent(tmp_path) == steps
    assert {path.name: path.read_bytes() == DATA for path in tmp_path.iterdir()} == {"source": True, "it's.sif": True}


def test_bytes_with_another_checksum_get_no_name(tmp_path):
    with pytest.raises(UploadRefusedError, match="another checksum"):
        sent(tmp_path, "0" * 64)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_the_same_files_are_the_same_archive_at_any_time(tmp_path, monkeypatch):
    (tmp_path / "large").write_bytes(DATA)
    files = {"large": tmp_path / "large", "note": "text"}
    first = b"".join(archive.pack(files))
    os.utime(tmp_path / "large", (1, 1))
    monkeypatch.setattr(time, "time", lambda: 2)
    assert b"".join(archive.pack(files)) == first
    with tarfile.open(fileobj=io.BytesIO(first)) as tar:
        assert {entry.name: tar.extractfile(entry).read() for entry in tar} == {"large": DATA, "note": b"text"}
