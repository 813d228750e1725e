"""`fetch` as a sync, between two folders of this machine and through the real shell and tar."""

import os
import random
import shutil
import time
from contextlib import nullcontext

import pytest

from gpuyard.remote.local import LocalTransport
from gpuyard.remote.transport import UnreachableError
from gpuyard.storage.fetching import download, sync
from gpuyard.storage.fetching.listing import Source, list_files


class Folders:
    def __init__(self, top):
        self.there, self.here, self.received = top / "there", top / "here", 0
        self.there.mkdir()
        self.sources = [Source(LocalTransport("local"), str(self.there))]

    def write(self, name, text, age=0):
        (path := self.there / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, (time.time() - age,) * 2)
        return path

    def fetch(self, each_chunk=lambda: None, after_the_listing=lambda: None):
        def count(size):
            self.received += size
            each_chunk()

        self.received, (files, complaints) = 0, list_files(self.sources)
        assert complaints == []
        after_the_listing()
        return sync.fetch(files, self.here, self.here.parent, "origin", lambda _: nullcontext(count))

    def texts(self):
        return {path.name: path.read_text() for path in self.here.iterdir() if path.is_file()}


@pytest.fixture(params=["in an archive", "one by one"])
def folders(request, tmp_path, monkeypatch):
    if request.param == "one by one":
        monkeypatch.setattr(download, "LARGE_BYTES", 0)
    return Folders(tmp_path)


@pytest.mark.parametrize("edit", ["my notes", "mine!"])
def test_an_edit_is_kept_however_often_the_job_writes_the_file_again(folders, edit):
    folders.write("notes", "first", age=100)
    folders.fetch()
    (folders.here / "notes").write_text(edit)
    for text in ("later", "again", "a longer one"):
        folders.write("notes", text, age=-100)
        assert (folders.fetch().kept, folders.texts()) == (["notes"], {"notes": edit})
    (folders.here / "notes").unlink()
    assert (folders.fetch().files, folders.texts()) == (1, {"notes": "a longer one"})


def test_an_older_file_of_the_same_size_that_took_its_place_arrives(folders):
    folders.write("best.pt", "new")
    folders.fetch()
    shutil.copy2(folders.write(".gpuyard/old", "old", age=9000), folders.there / "best.pt")
    assert (folders.fetch().kept, folders.texts()) == ([], {"best.pt": "old"})


def test_nothing_travels_twice_and_a_copy_of_the_folder_is_no_edit(folders):
    folders.write("a/b", "text", age=50)
    assert (folders.fetch().files, folders.fetch().unchanged, folders.received) == (1, 1, 0)
    (folders.here / "a/b").touch()
    assert folders.fetch().kept == []


def test_a_file_that_no_fetch_brought_is_never_destroyed(folders):
    folders.here.mkdir()
    for name, age in {"older": 500, "newer": 0}.items():
        folders.write(name, "the job's", age=100)
        (folders.here / name).write_text("mine")
        os.utime(folders.here / name, (time.time() - age,) * 2)
    fetched = folders.fetch()
    assert folders.texts() == {"older": "the job's", fetched.backups[0]: "mine", "newer": "mine"}


def test_a_transfer_that_was_cut_keeps_what_arrived(folders):
    chance = random.Random(0)
    contents = {f"part{n}": chance.randbytes(1 << 20) for n in range(4)}
    for name, content in contents.items():
        folders.write(name, content)

    def cut():
        if folders.received > 3.5 * 2**20:
            raise UnreachableError("cut")

    with pytest.raises(UnreachableError):
        folders.fetch(cut)
    counted = []
    assert folders.fetch(lambda: counted.append(folders.received)).files == 1
    assert download.LARGE_BYTES or counted[0] > 2**19, "The bar starts at what was kept of a large file."
    assert folders.received < 1.1 * 2**20
    assert {name: (folders.here / name).read_bytes() for name in contents} == contents


def test_files_that_grow_shrink_or_go_meanwhile_fail_nothing(folders):
    log, temporary, shrinking = (folders.write(name, "one\n") for name in ("log", "tmp", "shrinks"))

    def work():
        log.write_text("one\ntwo\n")
        shrinking.write_text("a")
        temporary.unlink()

    assert folders.fetch(after_the_listing=work).failed == {}
    folders.fetch()
    assert folders.texts() == {"log": "one\ntwo\n", "shrinks": "a"}


def test_modes_odd_names_and_links_arrive_and_nothing_leads_out(folders):
    names = ["n" * 255, "-rf", "a b/'$(c)'", "line\nbreak", "back\\slash", "é", os.fsdecode(b"\xff"), "end\n"]
    for name in names:
        folders.write(name, "text")
    for name, mode in {"program": 0o4755, "key": 0o600, "sealed": 0o444}.items():
        folders.write(name, "text").chmod(mode)
    links = {"itself": "itself", "latest": f"{folders.there}/key", "out": "../elsewhere", "root": "/etc"}
    for name, target in links.items():
        (folders.there / name).symlink_to(target)
    os.mkfifo(folders.there / "pipe")
    (folders.there / "empty").mkdir()
    fetched, here = folders.fetch(), folders.here
    assert (fetched.failed, sorted(fetched.left_out)) == ({}, ["out", "pipe", "root"])
    assert [(here / name).read_text() for name in names] == ["text"] * len(names)
    assert [(here / name).stat().st_mode & 0o7777 for name in ("program", "key", "sealed")] == [0o755, 0o600, 0o444]
    assert ([str((here / name).readlink()) for name in ("itself", "latest")], (here / "empty").is_dir()) == (
        ["itself", "key"],
        True,
    )


def test_one_file_that_has_no_place_here_stops_no_other(folders):
    for name in ("a/inner", "b", "z"):
        folders.write(name, "text")
    (folders.here / "b").mkdir(parents=True)
    (folders.here / "a").write_text("mine")
    fetched = folders.fetch()
    assert (list(fetched.failed), fetched.kept, folders.texts()) == (["a/inner"], ["b"], {"a": "mine", "z": "text"})


def test_of_a_snapshot_only_what_the_job_wrote_comes(folders, tmp_path):
    code = tmp_path / "code"
    for name in ("train.py", "changed.txt", "checkpoints/last.pt", "clash", "__pycache__/a.pyc"):
        folders.write(f"../code/{name}", "code's", age=-50 if name == "changed.txt" else 50)
    (code / ".gpuyard-manifest").write_text("".join(f"{'0' * 64}  ./{name}\n" for name in ("train.py", "changed.txt")))
    folders.write("clash", "output's")
    folders.sources.append(Source(folders.sources[0].transport, str(code), since=0))
    assert sorted(list_files(folders.sources)[0]) == ["changed.txt", "checkpoints/last.pt", "clash", "workdir/clash"]


def test_a_file_that_is_made_here_in_a_new_folder_while_that_travels_is_kept(folders):
    for name in ("a/one", "b/one"):
        folders.write(name, "theirs", age=50)
    fetched = folders.fetch(each_chunk=lambda: (folders.here / "a/one").write_text("mine"))
    assert (fetched.kept, [(folders.here / name).read_text() for name in ("a/one", "b/one")]) == (
        ["a/one"],
        ["mine", "theirs"],
    )
    assert folders.fetch().unchanged == 1
