"""Images that the stack builds with Podman and pushes to the lab's registry."""

import functools
import http.server
import json
import os
import shutil
import threading
import zipfile
from pathlib import Path

import pytest

from gpuyard.plan.build_inputs import context_of
from gpuyard.spec.images import ImageSpec
from tests.support import docker, packages
from tests.support.installed import bare_system
from tests.support.lab import BASE_IMAGE, admin, registry, run, tags
from tests.support.podman_hosts import own_corner

CREDENTIALS = f"--creds=lab:{os.environ.get('LAB_REGISTRY_PASSWORD')}"
SHELL_ONLY = 'FROM scratch\nCOPY busybox /bin/\nRUN ["/bin/busybox", "--install", "-s", "/bin"]\n'


@pytest.fixture
def stack(project, lab_registry):
    project.declare(registries={"lab": lab_registry})
    return project


def inside(stack, script, name="app@lab"):
    run("podman", "pull", CREDENTIALS, image := stack.outputs()["images"][name])
    return run("podman", "run", "--rm", image, "sh", "-c", script).stdout


@pytest.fixture
def wheels(tmp_path):
    """A loopback index with three empty packages."""
    (folder := tmp_path / "wheels").mkdir()
    for name in ("alpha", "beta", "gamma"):
        with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()


@pytest.mark.slow
def test_from_with_apt_requirements_pip_and_commands(stack, wheels, unique):
    base = f"localhost:5000/{unique}/nonroot:1"
    run("podman", "build", "-t", base, "-", input=f"FROM {BASE_IMAGE}\nUSER nobody\n")
    run("podman", "push", CREDENTIALS, base)
    run("podman", "rmi", base)
    stack.write("deps/main.txt", "\ufeffalpha\r\n-r ../more.txt\r\n")
    stack.write("more.txt", "beta\n")
    image = {
        "from": base,
        "apt": ["hello"],
        "requirements": "deps/main.txt",
        "pip": ["gamma>=1,<2"],
        "build_env": {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels, "NOTE": "it's $5 `x`\n${LANG}"},
        "commands": ['printf %s "$NOTE" >/note\nid -un >/builder'],
    }
    stack.declare(images={"app": image})
    assert "STEP " in stack.up().said
    script = 'hello; python -c "import alpha, beta, gamma"; cat /builder; id -un; cat /note; echo "[$NOTE]"'
    assert inside(stack, f"set -e; {script}") == "Hello, world!\nroot\nnobody\nit's $5 `x`\nC.UTF-8[]\n"
    assert stack.preview().steps == []
    stack.write("more.txt", "beta==1.0\n")
    assert stack.preview().steps == [("update", "Image", "app@lab")]


@pytest.mark.slow
def test_only_what_the_build_can_see_causes_a_rebuild(stack, unique):
    stack.write("Dockerfile", f"FROM {BASE_IMAGE}\nARG GREETING\nCOPY . /src\nRUN echo $GREETING >/greeting\n")
    ignored = [
        "stacks",
        "policies",
        "Pulumi.yaml",
        "*.py",
        "**/*.log",
        "/data/",
        "!data/keep/*.txt",
        "te?p",
        "[x-z].bin",
    ]
    stack.write(".containerignore", "# comment\n" + "\n".join(ignored))
    stack.write(".dockerignore", "src\n")
    for name in (
        "src/a.py",
        "src/deep/run.log",
        "data/big",
        "data/keep/a.txt",
        "data/keep/b.csv",
        "temp/f",
        "a.bin",
        "y.bin",
    ):
        stack.write(name, name)
    stack.declare(images={"app": {"dockerfile": "Dockerfile", "context": ".", "build_args": {"GREETING": "hi there"}}})
    stack.up()
    copied = inside(stack, "cd /src; find . ! -type d | cut -c3-").split()
    context = context_of(ImageSpec(context="."), stack.folder)
    assert sorted(copied) == sorted(name for name in context.entries() if not (stack.folder / name).is_dir())
    assert sorted(copied) == [".containerignore", ".dockerignore", "Dockerfile", "a.bin", "data/keep/a.txt", "src/a.py"]
    assert inside(stack, "cat /greeting") == "hi there\n"

    stack.write("data/big", "changed")
    os.utime(stack.folder / "src/a.py", (0, 0))
    assert stack.up().steps == []
    first = stack.outputs()
    stack.write("data/keep/a.txt", "changed")
    assert stack.up().steps == [("update", "Image", "app@lab")]
    stack.write("data/keep/a.txt", "data/keep/a.txt")
    assert "STEP " not in stack.up().said
    assert (stack.outputs(), len(tags(f"{unique}/app"))) == (first, 2)
    stack.destroy()
    assert tags(f"{unique}/app") == []


def test_a_failed_build_shows_the_end_of_its_log(stack, unique):
    stack.declare(images={"app": {"from": BASE_IMAGE, "commands": ["seq -f 'line %g.' 100; false; echo never"]}})
    report = stack.up(fails=True).said.partition("The build failed. The end of its log:")[2]
    assert "    line 100.\n" in report
    assert "line 50." not in report
    assert "    never" not in report
    assert tags(f"{unique}/app") == []


def test_logins(stack, unique, tmp_path):
    stack.env["REGISTRY_AUTH_FILE"] = str(tmp_path / "auth.json")
    password = stack.env.pop("LAB_REGISTRY_PASSWORD")
    stack.declare(owner="ann", images={"app": {"from": BASE_IMAGE}})
    assert f":{stack.line_of('password_secret')}: error [missing-secret]" in stack.preview(fails=True).said
    stack.env["LAB_REGISTRY_PASSWORD"] = "wrong"
    assert f"localhost:5000 refused lab's access to {unique}/app" in stack.up(fails=True).said

    stack.declare(registries={"lab": {"url": f"localhost:5000/{unique}"}})
    assert "Run `podman login localhost:5000`" in stack.up(fails=True).said
    run("podman", "login", "-u", "lab", "--password-stdin", "localhost:5000", input=password, env=stack.env)
    stack.up()
    assert [tag[:4] for tag in tags(f"{unique}/app")] == ["ann-"]


def test_an_image_is_built_for_its_clusters_platform(stack, unique):
    stack.write("app/Containerfile", "FROM scratch\nCOPY Containerfile /\n")
    cluster = {"kind": "kubernetes", "platform": "linux/arm64"}
    stack.declare(clusters={"grace": cluster}, images={"app": {"context": "app"}})
    stack.up()
    manifest = registry("GET", f"{unique}/app/manifests/{tags(f'{unique}/app')[0]}").json()
    assert (
        json.loads(registry("GET", f"{unique}/app/blobs/{manifest['config']['digest']}").text)["architecture"]
        == "arm64"
    )

    stack.write("app/Containerfile", f"FROM {BASE_IMAGE}\n")
    stack.declare(images={"app": {"context": "app"}, "other": {"from": BASE_IMAGE}})
    said = stack.up("--continue-on-error", fails=True).said.partition("Diagnostics:")[2]
    assert "base image is for another platform" in said
    assert len(tags(f"{unique}/app")) == 1
    assert tags(f"{unique}/other") == []


@pytest.mark.slow
def test_a_tag_that_someone_else_pushes_is_followed_by_digest(stack, kube, namespace, unique):
    def push(version):
        run("podman", "build", "-t", image, "-", input=f"FROM {BASE_IMAGE}\nENV VERSION={version}\n")
        run("podman", "push", CREDENTIALS, image)

    image = f"localhost:5000/{unique}/theirs:latest"
    push(1)
    stack.declare(
        clusters={"kube": kube}, services={"web": {"image": image, "run": "exec python3 -m http.server 8888"}}
    )
    stack.up()
    assert "@sha256:" in namespace.pod("web")["spec"]["containers"][0]["image"]
    push(2)
    assert stack.up().steps == [("update", "Deployment", "web@kube"), ("update", "Rollout", "web@kube")]
    assert stack.gpuyard("exec", "web", "--", "printenv", "VERSION").stdout == "2\n"
    stack.destroy()
    assert tags(f"{unique}/theirs") == ["latest"]


@pytest.mark.slow
def test_an_image_that_leaves_the_stack_stays_for_a_run_that_has_yet_to_pull_it(stack, kube, namespace, unique):
    shutil.copy("/usr/bin/busybox", stack.write("small/Containerfile", SHELL_ONLY).parent)
    images = {name: {"context": "small"} for name in ("held", "spare")}
    stack.declare(clusters={"kube": kube | {"registry": "lab"}}, images=images)
    stack.declare(jobs={"waits": {"image": "held", "gpus": 3, "run": "echo it ran", "submit": "on-change"}})
    stack.up()
    before = stack.stack_file.read_text()
    stack.declare(images={}, jobs={})
    assert f"A live run keeps localhost:5000/{unique}/held:" in stack.up().said
    assert [len(tags(f"{unique}/{name}")) for name in images] == [1, 0]
    admin("-n", namespace.name, "delete", "quota", "gpus")
    stack.stack_file.write_text(before)
    assert stack.gpuyard("logs", "-f", "waits", timeout=200).stdout == "it ran\n"


def test_docker_builds_and_pushes_where_there_is_no_podman(stack, tmp_path):
    shutil.copy(
        "/usr/bin/busybox",
        stack.write("app/Dockerfile", f"{SHELL_ONLY}ARG WORD\nCOPY . /app\nRUN echo $WORD >/word\n").parent,
    )
    stack.write("app/.containerignore", "private\n")
    stack.write("app/private", "")
    stack.declare(images={"app": {"context": "app", "build_args": {"WORD": "hello"}}})
    ours = [folder for folder in stack.env["PATH"].split(":") if not Path(folder, "podman").exists()]
    stack.env["PATH"] = ":".join([*ours, str(bare_system(tmp_path / "system"))])
    with docker.engine() as stack.env["DOCKER_HOST"]:
        stack.up()
        assert "/app" in run("docker", "images", env=stack.env).stdout
        assert inside(stack, "cat /word; ls /app") == "hello\nDockerfile\nbusybox\n"
        stack.write("app/Dockerfile", f"{SHELL_ONLY}RUN no-such-program\n")
        assert "The build failed" in stack.up(fails=True).said


@pytest.mark.parametrize("key", ["venv", pytest.param("conda", marks=pytest.mark.slow)])
def test_an_environment_with_an_image_moves_between_kubernetes_and_podman(stack, kube, key):
    packages.wheel(stack.write("base/Containerfile", f"FROM {BASE_IMAGE}\nCOPY . /\n").parent / "wheels", "birdlib")
    # The base image lacks any private authority through which this machine reaches conda-forge.
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", stack.write("base/etc/ssl/certs/ca-certificates.crt", ""))
    stack.write("requirements.txt", "--no-index\n--find-links /wheels\nbirdlib\n")
    stack.write("environment.yml", "dependencies: [python=3.12, {pip: [-r requirements.txt]}]\n")
    keys = {"venv": {"requirements": "requirements.txt"}, "conda": "environment.yml"}
    says = "python3 -c 'import birdlib, sys; print(birdlib.VERSION, sys.version_info[1])'"
    with own_corner() as (owner, folder):
        clusters = {"kube": kube, "office": {"kind": "podman", "hosts": "node1", "dir": folder}}
        stack.declare(
            owner=owner,
            clusters={name: own | {"registry": "lab"} for name, own in clusters.items()},
            images={"base": {"context": "base"}},
            jobs={
                "train": {"cluster": list(clusters), "image": "base", key: keys[key], "memory": "256MB", "run": says}
            },
        )
        stack.up()
        for name in clusters:
            stack.submit("train", "--cluster", name)
            assert (
                stack.gpuyard("logs", "-f", "train", "--cluster", name).stdout
                == f"1.0 {12 if key == 'conda' else 11}\n"
            )
