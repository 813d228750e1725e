"""Declared data, brought by the real agent to a folder of this machine."""

import ast
import base64
import hashlib
import json
import os
import random
import tarfile
from pathlib import Path

import huggingface_hub as hub
import huggingface_hub.constants
import pytest

from gpuyard.backends.maker import KnownFolder, Maker
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call
from gpuyard.kinds import LIFECYCLES, load
from gpuyard.provider.schema import DataInputs, Settings
from gpuyard.remote.local import LocalTransport
from gpuyard.storage.connection import Connection
from gpuyard.storage.data import agent
from gpuyard.storage.data.store import Store
from tests.support.downloads import serving, tarred, zipped

LARGE = random.Random(0).randbytes(3 << 20)
LINK, SAME, DEVICE = tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE


class Metered(LocalTransport):
    """It counts what goes to the cluster, and can cut that off."""

    sent, cut_at = 0, None

    def run(self, script, feed=(), **options):
        def counted():
            for chunk in feed:
                self.sent += len(chunk)
                if self.cut_at and self.sent > self.cut_at:
                    self.cut_at = None
                    raise self.cut_off("")
                yield chunk

        return super().run(script, feed=counted(), **options)


class Cluster:
    def __init__(self, plan_of, folder, stack="p/s", store=""):
        self.plan_of, self.folder, self.stack, self.data_dir, self.said = plan_of, folder, stack, store, []
        folder.mkdir()

    def lifecycle(self):
        self.transport = Metered("local")
        call = Call(Connection(Settings(), self.transport), "d", lambda _: None, self.said.append, "", self.said.append)
        return load(LIFECYCLES[DataInputs.token])(call)

    def inputs(self, keys, secret="s3cr:t/@"):
        cluster = json.dumps({"kind": "local"} | ({"data_dir": self.data_dir} if self.data_dir else {}))
        plan = self.plan_of(
            f"gpuyard:clusters: {{c: {cluster}}}\ngpuyard:data:\n  d: {json.dumps(keys)}\ngpuyard:jobs: {{j: {{data: d, run: x}}}}"
        )
        plan.raise_errors()
        (link,) = (artifacts := Artifacts()).data(plan.jobs[0])
        _, own = link.resource(plan.jobs[0], KnownFolder(Maker(plan, lambda _: secret, print), artifacts, ""))
        path = f"{self.store.links.removeprefix(f'{self.folder}/')}/d-{link.id}"
        return DataInputs(host="local", folder=str(self.folder), path=path, artifact=link.id, stack=self.stack, **own)

    def up(self, keys):
        self.last = self.inputs(keys)
        self.state = self.lifecycle().create(self.last)
        return self.files(self.last)

    def files(self, inputs):
        top = self.folder / inputs.path / "files"
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def is_intact(self):
        return self.lifecycle().read(self.last, self.state)[0].intact

    def repair(self):
        self.lifecycle().update(self.last, self.last, self.state)
        return self.files(self.last)

    @property
    def store(self):
        return Store.of(LocalTransport("local"), str(self.folder), self.stack, self.data_dir)

    def spoil(self, name, content=None):
        (path := Path(self.state.place, "files", name)).parent.chmod(0o755)
        path.unlink()
        if content is not None:
            path.write_bytes(content)


@pytest.fixture
def cluster(plan_of, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # A version manager's python3 is slow to start.
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")
    return Cluster(plan_of, tmp_path / "there")


@pytest.fixture(params=["through the client", "by the cluster"])
def site(request, monkeypatch):
    monkeypatch.setattr("gpuyard.storage.data.transfer.Transfer._is_for_the_cluster", request.param == "by the cluster")
    with serving() as made:
        yield made


@pytest.fixture
def scans(tmp_path):
    files = {"large": LARGE, "a b/é\\n\n'": b"odd", "empty": b"", "sub/x.csv": b"1,2"}
    for name, body in files.items():
        (path := tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
    (tmp_path / "scans/.gitignore").symlink_to("sub/x.csv")
    (tmp_path / "scans/sub/loop").symlink_to("..")
    return files | {".gitignore": b"1,2"}


def test_a_folder_arrives_read_only_and_a_change_sends_only_that(cluster, scans, tmp_path):
    assert cluster.up({"path": "scans"}) == scans
    first = cluster.last
    assert [path for path in Path(cluster.state.place, "files").rglob("*") if path.stat().st_mode & 0o222] == []
    (tmp_path / "scans/sub/x.csv").write_text("3,4")
    (tmp_path / "scans/large").rename(tmp_path / "scans/renamed")
    cluster.lifecycle().announce(cluster.inputs({"path": "scans"}).model_dump())
    assert cluster.said == ["From scans, 2 files of 6 bytes would travel."]
    now = cluster.up({"path": "scans"})
    assert (now["sub/x.csv"], now["renamed"], "large" in now, cluster.transport.sent < len(LARGE) // 8) == (
        b"3,4",
        LARGE,
        False,
        True,
    )
    assert cluster.files(first) == scans


def test_an_upload_that_is_cut_has_no_name_and_goes_on(cluster, scans):
    inputs, lifecycle = cluster.inputs({"path": "scans"}), cluster.lifecycle()
    cluster.transport.cut_at = 2.5 * 2**20
    with pytest.raises(GpuyardError):
        lifecycle.create(inputs)
    assert [path.suffix for path in (cluster.folder / "data").iterdir()] == [".part"]
    assert (cluster.up({"path": "scans"}), cluster.transport.sent < len(LARGE) * 0.8) == (scans, True)


def test_a_purge_is_seen_by_sizes_and_rot_by_checksums_and_only_those_files_come_back(cluster, scans):
    cluster.up({"path": "scans"})
    cluster.spoil("empty")
    cluster.spoil("sub/x.csv", b"1")
    assert (cluster.is_intact(), cluster.repair(), cluster.transport.sent < len(LARGE) // 8) == (False, scans, True)
    cluster.spoil("sub/x.csv", b"9,9")
    assert cluster.is_intact()
    assert cluster.store.conditions([cluster.last.path], verify=True)[cluster.last.path].examples == ["sub/x.csv"]
    assert (cluster.is_intact(), cluster.repair(), cluster.is_intact()) == (False, scans, True)
    for own in ("gpuyard-data.json", "version"):
        Path(cluster.state.place, own).unlink()
        assert (cluster.is_intact(), cluster.repair(), cluster.is_intact()) == (False, scans, True)


def test_a_download_resumes_and_needs_no_checksum_but_then_must_come_back_the_same(cluster, site):
    site.files["/w.bin"], site.cuts = LARGE, [1_200_000] * 2
    assert (cluster.up({"url": f"{site.url}/w.bin"}), site.sent) == ({"w.bin": LARGE}, len(LARGE))
    assert cluster.state.version == hashlib.sha256(LARGE).hexdigest()
    cluster.spoil("w.bin")
    site.files["/w.bin"] = b"another"
    with pytest.raises(GpuyardError, match="has the checksum"):
        cluster.repair()
    assert cluster.up({"url": f"{site.url}/w.bin", "update": 2}) == {"w.bin": b"another"}


def test_a_file_that_changes_between_two_tries_is_not_spliced(cluster, site):
    site.files["/w.bin"], site.cuts = LARGE, [1_200_000, 0, 0, 0]
    with pytest.raises(GpuyardError, match="What has arrived is kept"):
        cluster.up({"url": f"{site.url}/w.bin"})
    site.files["/w.bin"], site.cuts = LARGE[::-1], []
    assert cluster.up({"url": f"{site.url}/w.bin"}) == {"w.bin": LARGE[::-1]}


@pytest.mark.parametrize(
    "body",
    [
        zipped({"a/x": b"1", "y": b"22", "z": b"1", "w": b"22"}),
        tarred(("./a/x", b"1"), ("y", b"22"), ("z", LINK, "./a/x"), ("w", SAME, "y")),
    ],
    ids=["zip", "tar"],
)
def test_an_archive_is_unpacked_and_mended(cluster, site, body):
    site.files["/set"], expected = body, {"a/x": b"1", "y": b"22", "z": b"1", "w": b"22"}
    assert (
        cluster.up({"url": f"{site.url}/set", "unpack": True, "sha256": hashlib.sha256(body).hexdigest().upper()})
        == expected
    )
    kept = Path(cluster.state.place, "files/a/x").stat().st_ino
    cluster.spoil("y")
    assert (cluster.is_intact(), cluster.repair(), Path(cluster.state.place, "files/a/x").stat().st_ino) == (
        False,
        expected,
        kept,
    )


BAD = {
    "a wrong checksum": (b"other", {"sha256": "a" * 64}, "has the checksum d9298a10"),
    "a 404": (None, {}, "answered 404"),
    "a login page": (b"\n<!DOCTYPE html><form>", {}, "as a login page would"),
    "a login page with a checksum": (b"<html>", {"sha256": "a" * 64}, "as a login page would"),
    "no archive": (b"text", {"unpack": True}, "no zip or tar"),
    "half an archive": (tarred(("a", LARGE))[:99999], {"unpack": True}, "can't be read"),
    "a path upwards": (zipped({"a/../../../../out": b"x"}), {"unpack": True}, "leads outside"),
    "a full path": (tarred(("/tmp/out", b"x")), {"unpack": True}, "leads outside"),
    "a link outwards": (tarred(("a/l", LINK, "../..")), {"unpack": True}, "leads outside"),
    "a full link": (tarred(("l", LINK, "/etc")), {"unpack": True}, "leads outside"),
    "a link through a link": (tarred(("a/up", LINK, ".."), ("l", LINK, "a/up/..")), {"unpack": True}, "leads outside"),
    "a file below a link": (tarred(("l", LINK, "."), ("l/out", b"x")), {"unpack": True}, "leads outside"),
    "a hard link outwards": (tarred(("l", SAME, "../plan")), {"unpack": True}, "no file of its own"),
    "a device": (tarred(("d", DEVICE, "")), {"unpack": True}, "is a device"),
    "a bomb": (zipped({"zeros": bytes(3 << 20)}), {"unpack": True, "max_unpacked": "2MB"}, "unpacks to over 2 MB"),
}


@pytest.mark.parametrize("site", ["through the client"], indirect=True)
@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_its_cause_and_line_and_the_last_good_version_stays(cluster, site, case):
    body, keys, cause = BAD[case]
    site.files = {"/good": b"good", "/bad": body}
    cluster.up({"url": f"{site.url}/good"})
    with pytest.raises(GpuyardError, match=rf"stack.yaml:\d+: error .*data `d`, from {site.url}/bad: .*{cause}"):
        cluster.lifecycle().create(cluster.inputs({"url": f"{site.url}/bad", **keys}))
    assert (cluster.is_intact(), os.listdir(cluster.folder / "data")) == (True, [Path(cluster.state.place).name])  # noqa: PTH208


def test_credentials_go_only_to_their_server_and_into_no_message_or_plain_input(cluster, site):
    with serving() as mirror:
        site.redirects["/a"], mirror.files["/b"] = f"{mirror.url}/b", b"body"
        keys = {"url": site.url.replace("//", "//me:${PASSWORD}@") + "/a?sig=${PASSWORD}"}
        assert cluster.up(keys) == {"a": b"body"}
    assert (site.logins, mirror.logins) == ([f"Basic {base64.b64encode(b'me:s3cr:t/@').decode()}"], [None])
    with pytest.raises(GpuyardError) as failure:
        cluster.up(keys | {"update": 2})
    stored = "".join(path.read_text() for path in (cluster.folder / "data").rglob("*") if path.is_file())
    assert "s3cr" not in f"{failure.value} {cluster.last.model_dump(exclude={'secrets'})} {stored}"


def test_a_gated_model_loads_offline_by_its_name(cluster, site, monkeypatch):
    monkeypatch.setattr(hub.constants, "ENDPOINT", site.url)
    monkeypatch.setattr(
        hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", site.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    commit = site.publish("lab/net", {"config.json": b"{}", "in/model.safetensors": LARGE, "model.bin": b"old"})
    site.login, keys = "Bearer s3cr:t/@", {"huggingface": "lab/net", "include": ["*.json", "*.safetensors"]}
    with pytest.raises(GpuyardError, match="`token_secret`"):
        cluster.up(keys)
    files = cluster.up(keys | {"token_secret": "HF_TOKEN"})
    assert (files["refs/main"], sorted(name for name in files if "model" in name)) == (
        commit.encode(),
        [f"snapshots/{commit}/in/model.safetensors"],
    )
    (cache := cluster.folder / "hub").mkdir()
    (cache / "models--lab--net").symlink_to(f"{cluster.state.place}/files")
    assert (
        Path(hub.snapshot_download("lab/net", cache_dir=cache, local_files_only=True), "config.json").read_text()
        == "{}"
    )


def test_a_group_shares_one_copy_which_goes_with_its_last_user_and_nothing_else_does(plan_of, cluster, scans, tmp_path):
    ann, bob = (Cluster(plan_of, tmp_path / name, f"{name}/p/s", str(tmp_path / "group")) for name in ("ann", "bob"))
    assert (ann.up({"path": "scans"}), bob.up({"path": "scans"}), bob.transport.sent < len(LARGE) // 8) == (
        scans,
        scans,
        True,
    )
    theirs = ["mine", "looks-like-ours-0123456789ab", "a-0123456789ab.bob.part"]
    for name in theirs:
        (tmp_path / "group" / name / "files").mkdir(parents=True)
    assert (
        ann.store.clean([], dry_run=False),
        bob.store.clean([bob.last.artifact], dry_run=False),
        bob.is_intact(),
    ) == ([], [], True)
    assert bob.store.clean([], dry_run=True) == bob.store.clean([], dry_run=False) == [f"{bob.state.place} (3.0 MB)"]
    assert sorted(path.name for path in (tmp_path / "group").iterdir()) == sorted(theirs)


def test_the_agent_suits_python_3_6():
    for file in Path(agent.__file__).parent.glob("*.py"):
        ast.parse(file.read_text(), feature_version=(3, 6))


@pytest.mark.parametrize(
    ("data", "job", "severity", "said"),
    [
        ("d: {url: 'https://a/b', path: .}", "data: d", "error", "one source"),
        ("d: {path: ., unpack: true}", "data: d", "error", "means nothing with `path`"),
        ("d: {url: 'ftp://a/b'}", "data: d", "error", "an http or https address"),
        ("d: {url: 'https://a/b', sha256: abc}", "data: d", "error", "SHA-256"),
        ("d: {huggingface: 'https://huggingface.co/a/b'}", "data: d", "error", "like openai-community/gpt2"),
        ("scans: {path: .}", "data: [scans, scan]", "error", "Did you mean `scans`?"),
        ("a-b: {path: .}, a_b: {path: .}", "data: [a-b, a_b]", "error", "the same variable"),
        ("d: {path: ., stage: node}", "data: d", "error", "Give it `scratch`"),
        ("d: {path: absent}", "data: d", "warning", "there is no absent"),
        ("d: {path: .}", "gpus: 0", "warning", "nothing uses it"),
        ("d: {url: 'https://me:hunter2@a/b'}", "data: d", "warning", "write ${NAME}"),
    ],
)
def test_check(plan_of, data, job, severity, said):
    plan = plan_of(
        f"gpuyard:clusters: {{c: {{kind: slurm, ssh: local}}}}\ngpuyard:data: {{{data}}}\ngpuyard:jobs: {{j: {{run: x, {job}}}}}"
    )
    assert [(each.severity, said in str(each), "hunter2" in str(each)) for each in plan.findings] == [
        (severity, True, False)
    ]
