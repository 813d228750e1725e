"""ANITI's stack on the lab's Slurm, under Singularity 3, with stand-ins for the site's images and for PyPI."""

import shutil

import pytest

from tests.support import packages
from tests.support.hosts import copy_to, own_folder
from tests.support.lab import eventually, run, ssh
from tests.support.project import Project
from tests.support.shipped import shipped_stack

IN_THE_IMAGE = "/usr/lib/python3/dist-packages"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """A folder on the cluster with an image. Its packages are below the stack's folder, which a container sees."""
    with own_folder() as top:
        work = tmp_path_factory.mktemp("aniti")
        index = work / "upload/aniti/index"
        packages.wheel(index, "shogun-ml", "shogun", needs=["tensorflow"])
        packages.wheel(index, "shadowed", version="2.0")
        packages.repository(index / "cloned", "cloned")
        shutil.make_archive(index / "fire", "zip", packages.source_tree(work / "fire", "fire"))
        (work / "compression-1.1/tensorflow_compression").mkdir(parents=True)
        (work / "compression-1.1/tensorflow_compression/__init__.py").touch()
        shutil.make_archive(index / "compression", "gztar", work, "compression-1.1")
        own = [packages.wheel(work, name) for name in ("tensorflow", "shadowed")]
        packages.image_with_pip(work / "root", own, f"{top}/aniti/index")
        fast = ("--mksquashfs-args", "-Xcompression-level 1")
        run("apptainer", "build", *fast, work / "upload/tensorflow.sif", work / "root")
        copy_to(work / "upload", top)
        yield top


@pytest.fixture(scope="module")
def aniti(tmp_path_factory, top):
    project = Project(tmp_path_factory.mktemp("aniti") / "project", older_cli=True)
    catalogue = dict.fromkeys(("tensorflow-21.03-tf2", "julia-1.5.2"), f"{top}/tensorflow.sif")
    stack = shipped_stack(project, "aniti", dir=f"{top}/aniti", images=catalogue)
    jobs, index = stack["jobs"], f"{top}/aniti/index"
    jobs["venv-from-url"]["venv"] = {
        "pip": [f"file://{index}/fire.zip", f"git+file://{index}/cloned"],
        "requirements": ["requirements.txt"],
    }
    jobs["venv-from-url"]["run"] += " cloned shadowed"
    project.write("requirements.txt", "-r pins/all.txt\n")
    project.write("pins/all.txt", "shadowed==2.0\n")
    unpacked = jobs["pythonpath"]
    download = unpacked["setup"].partition("wget")[2].partition(" |")[0]
    unpacked["setup"] = unpacked["setup"].replace(f"wget{download}", f"cat {index}/compression.tar.gz")
    unpacked["setup"] = unpacked["setup"].replace("~", f"{top}/aniti")
    unpacked["pythonpath"] = [path.replace("~", f"{top}/aniti") for path in unpacked["pythonpath"]]
    jobs["julia"] |= {"mounts": [jobs["julia"]["mounts"][0].replace("~", top)], "run": "cp estimate_pi.jl /data"}
    project.declare(**stack)
    project.up()
    project.gpuyard("submit", "--wait", "venv", "venv-from-url", "pythonpath", "julia")
    return project


def origins(project, job):
    return dict(line.split(" ", 1) for line in project.gpuyard("logs", job).stdout.splitlines() if ".py" in line)


def venvs(top):
    return set(ssh(f"ls {top}/aniti/venvs").split())


def test_one_package_is_only_in_the_venv_and_one_only_in_the_image(aniti, top):
    found = origins(aniti, "venv")
    assert found["tensorflow"] == f"{IN_THE_IMAGE}/tensorflow.py"
    assert found["shogun"].startswith(f"{top}/aniti/venvs/")


def test_an_archive_a_repository_and_a_requirements_file_that_upgrades_the_images_package(aniti, top):
    found = origins(aniti, "venv-from-url")
    in_the_venv = {name for name, path in found.items() if path.startswith(f"{top}/aniti/venvs/")}
    assert in_the_venv == {"fire", "cloned", "shadowed"}


def test_pip_has_a_temporary_folder_of_its_own_that_is_removed(aniti, top):
    builds = f"{top}/aniti/.gpuyard/builds"
    assert ssh(f"cat {top}/aniti/venvs/*/site-packages/built_in.txt").startswith(f"{builds}/")
    assert ssh(f"ls -A {builds}") == ""


def test_pythonpath_and_julias_data_folder(aniti, top):
    assert origins(aniti, "pythonpath")["tensorflow_compression"].startswith(f"{top}/aniti/packages/compression-1.1/")
    assert ssh(f"ls {top}/julia-data") == "estimate_pi.jl\n"


def test_a_second_up_changes_nothing(aniti):
    assert aniti.up().steps == []


def test_it_is_remade_when_its_requirements_change_or_its_image_is_replaced(aniti, top):
    before = venvs(top)
    waiting = ssh(f"sbatch --hold --parsable {top}/aniti/jobs/venv-from-url.sh").strip()
    aniti.write("pins/all.txt", "shadowed==1.0\n")
    ssh(f"cd {top}; for venv in aniti/venvs/*; do touch $venv/old; done")
    ssh(f"cd {top}; bash -lc 'module load singularity; echo >note; apptainer sif add --datatype 7 tensorflow.sif note'")
    steps = aniti.up().steps
    assert sorted(operation for operation, kind, _ in steps if kind == "Venv") == ["create", "delete", "update"]
    ssh(f"scontrol release {waiting}")
    assert aniti.run_once("venv-from-url", "succeeded", "failed")["id"] == waiting
    assert "/venvs/" in origins(aniti, "venv-from-url")["shadowed"]
    eventually(lambda: "Removed" in aniti.gpuyard("clean").stdout)
    assert (len(venvs(top)), len(venvs(top) & before)) == (2, 1)
    assert ssh(f"find {top}/aniti/venvs -name old -o -name 'shadowed*'") == ""


def test_another_image_and_a_package_that_does_not_exist(aniti, top):
    before = venvs(top)
    ssh(f"ln {top}/tensorflow.sif {top}/newer.sif")
    jobs = aniti.config["jobs"]
    jobs["venv"]["image"] = f"{top}/newer.sif"
    jobs["cpu"]["venv"] = {"pip": ["no-such-package"]}
    aniti.save()
    said = aniti.up("--continue-on-error", fails=True).said
    assert "The virtualenv can't be made" in said
    assert "No matching distribution found for no-such-package" in said
    (new,) = venvs(top) - before
    assert new in ssh(f"cat {top}/aniti/jobs/venv.sh")
    assert ssh(f"ls -A {top}/aniti/.gpuyard/builds") == ""
