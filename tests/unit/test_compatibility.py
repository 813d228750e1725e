"""The image against the GPU and the driver."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpuyard import rules, sites
from gpuyard.findings import Origin
from gpuyard.offline import checked_plan
from gpuyard.plan.model import Request
from gpuyard.plan.requests import complete
from gpuyard.rules.image_cuda import cuda_image
from gpuyard.sites.gpu_tables import dotted
from gpuyard.spec.project import find_stack
from tests.support.lab import REPOSITORY

TWCC, LUMI, META = "site: twcc, account: x", "site: lumi, account: project_1", "site: metacentrum"
GPU_ERROR, GPU_WARNING = ("image-gpu", "error"), ("image-gpu", "warning")
DRIVER_ERROR, DRIVER_WARNING = ("image-driver", "error"), ("image-driver", "warning")


def ngc(release, framework="pytorch", variant=""):
    return f"nvcr.io/nvidia/{framework}:{release}{variant}-py3"


def cluster_of(**keys):
    return sites.read_cluster("c", keys, Origin(), None).spec


def judged(cluster, image, **keys):
    request = complete(Request("job", gpus=1, image=image, **keys), cluster)
    return [found for found in rules.check_request(request, cluster) if found.rule.startswith("image-")]


def kinds(findings):
    return [(found.rule, found.severity) for found in findings]


def quoted(fix):
    return re.findall(r"`([^`]+)`", fix)


def with_other_image(fix):
    """The image that a fix names, or one with the CUDA that it names."""
    if release := re.search(r"[Uu]se `(.+?)`", fix):
        return release[1]
    cuda = re.search(r"image with CUDA ([\d.]*\d)", fix)
    return cuda and f"nvidia/cuda:{cuda[1]}-base"


VECTORS = [
    (ngc("21.11"), "V100 32GB", None, []),
    (ngc("24.12"), "V100 32GB", "560.35.05", []),
    (ngc("25.01"), "V100 32GB", None, [GPU_ERROR]),
    (ngc("26.02"), "P100 12GB", None, [GPU_ERROR]),
    (ngc("22.03"), "Quadro RTX 8000", None, []),
    (ngc("20.09"), "A40", None, [GPU_WARNING]),
    (ngc("20.09"), "H100 80GB", None, [GPU_WARNING]),
    (ngc("20.06", "tensorflow", "-tf2"), "K80", None, [GPU_ERROR]),
    (ngc("24.10"), "A100 40GB", "470.57.02", []),
    (ngc("24.10"), "RTX 4090", "550.54.15", [DRIVER_WARNING]),
    (ngc("24.10"), "A100 40GB", "450.80.02", [DRIVER_ERROR]),
    (ngc("25.10"), "RTX 4090", "550.54.15", [DRIVER_ERROR]),
    (ngc("25.10"), "A100 40GB", "550.54.15", [DRIVER_WARNING]),
    (ngc("24.10"), "MI250X", "535", [GPU_ERROR]),
    (ngc("99.01"), "MI250X", None, [GPU_ERROR]),
    ("nvcr.io/nvidia/tritonserver:24.10-py3", "mi250", None, [GPU_ERROR]),
    (ngc("99.01"), "T4", "535.54.03", []),
    # Each other branch, and the boundaries.
    (ngc("24.10"), "RTX 4090", "560", []),
    (ngc("24.10"), "RTX 3090", "470.57.02", [DRIVER_WARNING]),
    (ngc("24.10"), "A100", "470.42.01", [DRIVER_ERROR]),
    (ngc("24.10"), "A100", "515.65.01", [DRIVER_ERROR]),
    (ngc("24.10"), "RTX 4090", "525.60.13", [DRIVER_WARNING]),
    (ngc("24.10"), "RTX 4090", "525.60.12", [DRIVER_ERROR]),
    (ngc("21.07"), "RTX 2080", "440.33", [DRIVER_ERROR]),
    (ngc("21.08"), "RTX 2080", "440.33", [DRIVER_WARNING]),
    (ngc("25.01"), "T4", None, []),
    (ngc("26.09"), "RTX 5090", None, []),
    (ngc("25.10"), "a model of next year", None, []),
    (ngc("25.10"), "a model of next year", "550", [DRIVER_WARNING]),
    (ngc("25.10"), "V100", "550", [GPU_ERROR, DRIVER_WARNING]),
    ("nvidia/cuda:12.9.1-base-ubuntu24.04", "V100", None, []),
    ("nvidia/cuda:13.0.0-base-ubuntu24.04", "V100", None, [GPU_ERROR]),
    ("nvidia/cuda:11.8.0-base-ubuntu22.04", "H100", None, []),
    ("nvidia/cuda:11.7.1-base-ubuntu22.04", "H100", None, [GPU_WARNING]),
    ("nvidia/cuda:12.4.1-base-ubuntu22.04", "RTX 3090", "550.54.15", []),
    ("nvidia/cuda:12.4.1-base-ubuntu22.04", "RTX 3090", "550.54.14", [DRIVER_WARNING]),
    ("nvidia/cuda:12.4.1-base-ubuntu22.04", "RTX 3090", "470.82.01", [DRIVER_ERROR]),
    ("nvidia/cuda:12.4.1-base-ubuntu22.04", "A100", "470.82.01", [DRIVER_WARNING]),
    ("nvidia/cuda:14.0.0-base-ubuntu26.04", "RTX 3090", "470.82.01", []),
    ("python:3.12", "MI250X", None, []),
]


@pytest.mark.parametrize(("image", "gpu", "driver", "expected"), VECTORS)
def test_vectors_and_their_fixes(image, gpu, driver, expected):
    cluster = cluster_of(kind="kubernetes", node={"gpu_model": gpu}, driver=driver)
    findings = judged(cluster, image)
    assert kinds(findings) == expected
    for found in findings:
        mended = "rocm/pytorch:rocm6.2" if "ROCm" in found.fix else with_other_image(found.fix)
        assert (bool(mended), judged(cluster, mended)) == (True, []), found.fix


def test_a_driver_that_is_older_than_its_gpu_is_itself_doubted():
    (found,) = judged(cluster_of(kind="slurm", node={"gpu_model": "RTX 4090"}, driver="440.33"), ngc("24.10"))
    assert (kinds([found]), quoted(found.fix)) == ([DRIVER_ERROR], ["driver"])


def test_compatibility_libraries_are_not_counted_on_under_singularity():
    cluster = cluster_of(kind="slurm", node={"gpu_model": "A100"}, driver="470.57.02")
    assert kinds(judged(cluster, ngc("24.10"))) == [DRIVER_WARNING]


@pytest.mark.parametrize(
    ("name", "cuda", "release"),
    [
        ("harbor.example.edu/proxy/nvidia/pytorch:24.07-py3", "12.5.1", "24.07"),
        ("mirror.example.edu:5000/nvcr.io/nvidia/tensorflow:24.10-tf2-py3", "12.6.2", "24.10"),
        ("registry.example.edu/ml/pytorch:24.07-py3", "12.5.1", "24.07"),
        (f"{ngc('24.07')}@sha256:{'0' * 64}", "12.5.1", "24.07"),
        ("/cvmfs/x/NGC/PyTorch:20.09-py3.SIF", "11.0.3", "20.09"),
        ("/work/pytorch_21.11-py3_horovod.sif", "11.5.0", "21.11"),
        ("/c/CUDA11/tf2-NGC-21-03-py3.sif", "11.2", "21.03"),
        ("pytorch/pytorch:2.4.0-cuda12.4-cudnn9-runtime", "12.4", None),
        ("mirror.example.edu/hub/nvidia/cuda:12.4.1-devel-ubuntu22.04", "12.4.1", None),
        ("$HOME/cuda_11.8.0-runtime-ubuntu22.04.sif", "11.8.0", None),
        ("nvidia/cuda:latest", "", None),
        (f"{ngc('24.07')}-igpu", "", None),
        ("~/pytorch-25-01-17.sif", None, None),
        ("example.org/pytorch:25.01", None, None),
        ("rocm/pytorch:rocm6.2_ubuntu22.04_py3.10_pytorch_release_2.3.0", None, None),
        ("pytorch/pytorch:latest", None, None),
    ],
)
def test_what_a_name_tells(name, cuda, release):
    image = cuda_image(name)
    assert (image and dotted(image.cuda), image and image.release and image.release.name) == (cuda, release)


@pytest.mark.parametrize("site", ["aniti", "metacentrum", "twcc"])
def test_a_catalogues_files_tell_the_release_that_their_names_give(site):
    images = {name: path for name, path in cluster_of(site=site).images.items() if not name.startswith("julia")}
    told = {name: cuda_image(path).release for name, path in images.items()}
    assert [name for name, r in told.items() if not name.startswith(f"{r.framework}-{r.name}")] == []


def test_a_finding_gives_the_cause_and_the_nearest_release(one_job):
    (found,) = one_job(f"image: '{ngc('25.06')}', gpus: 1, time: 1h", TWCC).findings
    assert (found.line, found.message, found.fix) == (
        5,
        "job `train` has NGC's PyTorch 25.06 (CUDA 12.9). On V100 32GB, it needs compute capability 7.5 or more.",
        f"Use `{ngc('24.12')}`, the nearest release that works.",
    )


@pytest.mark.parametrize(
    ("cluster", "keys", "expected"),
    [
        (TWCC, f"image: '{ngc('25.06')}', gpus: 0", []),
        (TWCC, "gpus: 1, cuda: '13.0'", [GPU_ERROR]),
        (TWCC, "gpus: 1, cuda: 12", []),
        (TWCC, f"image: '{ngc('25.06')}', gpus: 1, cuda: '12.9'", [GPU_ERROR]),
        (f"{TWCC}, unconfirmed: [queues.*.node]", "gpus: 1, cuda: '13.0'", [GPU_WARNING]),
        (LUMI, f"image: '{ngc('24.10')}', gpus: 1", [GPU_ERROR]),
        (LUMI, "gpus: 1", []),
        ("kind: slurm, ssh: h, gpu_flag: rocm", "gpus: 1, cuda: '12.4'", [GPU_ERROR]),
        ("kind: kubernetes, gpu_resource: amd.com/gpu", f"image: '{ngc('24.10')}', gpus: 1", [GPU_ERROR]),
        ("kind: kubernetes, node_selector: {nvidia.com/gpu.product: Tesla-V100-SXM2-32GB}", f"image: '{ngc('25.01')}', gpus: 1", [GPU_ERROR]),
        ("kind: kubernetes, gpu_types: {old: Tesla-K80}", f"image: '{ngc('24.10')}', gpus: 'old:1'", [GPU_ERROR]),
        ("kind: slurm, ssh: h", "gpus: 1, cuda: '13.0'", []),
        ("kind: slurm, ssh: h", "gpus: 'v100:1', cuda: '13.0'", [GPU_ERROR]),
        ("kind: slurm, ssh: h, gpu_models: [v100, p100]", "gpus: 1, cuda: '13.0'", [GPU_ERROR]),
        ("kind: slurm, ssh: h, gpu_models: [v100, mystery]", "gpus: 1, cuda: '13.0'", [GPU_WARNING]),
        ("kind: slurm, ssh: h, gpu_models: [v100, p100], unconfirmed: gpu_models", "gpus: 1, cuda: '13.0'", [GPU_WARNING]),
        ("kind: slurm, ssh: h, gpu_models: [p100, rtx_3090], driver: '550'", "gpus: 1, cuda: '13.0'", [GPU_ERROR, DRIVER_ERROR]),
        ("kind: slurm, ssh: h, gpu_models: rtx_3090, driver: '550', unconfirmed: driver", "gpus: 1, cuda: '13.0'", [DRIVER_WARNING]),
        ("kind: slurm, ssh: h, gpu_models: rtx_3090, driver: '550', unconfirmed: gpu_models", "gpus: 1, cuda: '13.0'", [DRIVER_WARNING]),
        ("site: polaris, account: x", f"image: '{ngc('25.10')}', gpus: 4", []),
        ("site: polaris, account: x", f"image: '{ngc('26.02')}', gpus: 4", [DRIVER_WARNING]),
        ("site: narval", f"image: '{ngc('20.03')}', gpus: 'a100_1g.5gb:1'", [GPU_WARNING]),
        (META, "image: pytorch-24.10, gpus: 1", []),
        (META, "image: pytorch-25.10, gpus: 1", [GPU_WARNING]),
        (META, "image: pytorch-25.10, gpus: 1, gpu_memory: 13GB", []),
        (META, "image: pytorch-25.10, gpus: 1, gpu_memory: 12GB", [GPU_WARNING]),
        (META, "image: pytorch-25.10, gpus: 1, directives: {gpu_mem: 13gb}", []),
        (META, "image: pytorch-25.10, gpus: 1, directives: {select.gpu_cap: compute_70}", []),
        (META, "image: pytorch-25.10, gpus: 1, directives: {gpu_cap: sm_60}", [GPU_ERROR]),
        (META, "image: pytorch-20.09, gpus: 1, directives: {gpu_cap: sm_80}", [GPU_WARNING]),
        (META, "image: pytorch-20.09, gpus: 1, directives: {gpu_cap: 'sm_60,sm_70'}", []),
    ],
)  # fmt: skip
def test_where_the_gpu_comes_from(one_job, cluster, keys, expected):
    plan = one_job(f"{keys}, time: 1h", cluster)
    assert (len(plan.jobs), [found for found in kinds(plan.findings) if found[0].startswith("image-")]) == (1, expected)


def test_both_fixes_pass_for_all_of_a_catalogue_on_mixed_hardware():
    cluster, fixes = cluster_of(site="metacentrum"), {}
    for name, path in cluster.images.items():
        for found in judged(cluster, path):
            fixes[name] = found.fix
            capabilities = re.search(r'`gpu_cap: "(.+?)"`', found.fix)[1]
            other = with_other_image(found.fix)
            assert judged(cluster, path, directives={"gpu_cap": capabilities}) == []
            assert judged(cluster, cluster.images.get(other, other)) == []
    assert quoted(fixes["pytorch-25.10"]) == ['gpu_cap: "compute_75"', "directives", "pytorch-24.10"]
    assert quoted(fixes["pytorch-20.09"]) == ['gpu_cap: "sm_60,sm_75"', "directives", "pytorch-22.10"]
    assert quoted(fixes["tensorflow-20.09-tf1"])[-1] == ngc("22.10", "tensorflow", "-tf1")


@pytest.mark.parametrize(
    ("cluster", "narrowing"),
    [
        ("kind: slurm, ssh: h, gpu_models: [v100, a40]", "gpus: a40:1"),
        ("kind: kubernetes, gpu_models: [V100, L40S]", "gpus: NVIDIA-L40S:1"),
        ("kind: slurm, ssh: h, queues: {a: {node: {gpu_model: V100}}, b: {node: {gpu_model: A100}}}", "queue: b"),
    ],
)
def test_a_fix_says_how_to_get_another_gpu(one_job, cluster, narrowing):
    keys = f"image: '{ngc('25.10')}', time: 1h"
    (found,) = one_job(f"{keys}, gpus: 1", cluster).findings
    assert quoted(found.fix)[0] == narrowing
    assert one_job(f"{keys}, {narrowing}" + ", gpus: 1" * ("gpus" not in narrowing), cluster).findings == []


def test_the_fix_of_a_declared_version_is_another():
    cluster = cluster_of(kind="slurm", node={"gpu_model": "V100"})
    (found,) = judged(cluster, "/a.sif", cuda="13.1")
    assert (quoted(found.fix), judged(cluster, "/a.sif", cuda="12.9")) == (['cuda: "12.9"'], [])
    assert found.fact == "node.gpu_model"


NEW, OLD = ngc("25.01"), ngc("24.12")


@pytest.mark.parametrize(
    ("keys", "text", "base", "fails"),
    [
        ("from: 'python:3.12', cuda: '13.0'", "", "docker.io/library/python:3.12", True),
        ("from: 'python:3.12', pip: torch, cuda: '13.0'", "", "docker.io/library/python:3.12", True),
        (f"from: '{NEW}', pip: timm", "", NEW, True),
        ("dockerfile: file", f"FROM {NEW} AS build\nfrom --platform=linux/amd64 {OLD}\n", OLD, False),
        ("dockerfile: file", f"FROM {NEW} AS a\nFROM {OLD} AS b\nFROM a AS c\nFROM c\n", NEW, True),
        ("dockerfile: file", 'ARG R="25.01"\nARG B=nvcr.io/nvidia/pytorch:${R}-py3\nFROM \\\n# why\n  $B\n', NEW, True),
        ("dockerfile: file, build_args: {R: '24.12'}", "ARG R=25.01\nFROM nvcr.io/nvidia/pytorch:$R-py3\n", OLD, False),
        ("dockerfile: file", "ARG R\nFROM nvcr.io/nvidia/pytorch:${R:-25.01}-py3\n", NEW, True),
        ("dockerfile: file", f"ARG B={OLD}\nFROM $B\nARG B={NEW}\nFROM $B\n", OLD, False),
        ("dockerfile: file", f"FROM {NEW}\nRUN python <<'END'\nfrom os import path\nEND\n# FROM {OLD}\n", NEW, True),
        ("dockerfile: file", "ARG B\nFROM $B\n", None, False),
        ("dockerfile: file", f"FROM {NEW}\nFROM scratch\n", None, False),
        ("dockerfile: missing", "", None, False),
        ("definition: file", f"Bootstrap: docker\nFrom: {NEW}\n%post\n  true\n", NEW, True),
        ("definition: file", f"Bootstrap: docker\nFrom: {NEW}\nStage: a\n%post\n  true\nBootStrap: docker\nFrom: {OLD}\n", OLD, False),
        ("definition: file", "Bootstrap: docker\nRegistry: nvcr.io\nFrom: nvidia/pytorch:25.01-py3\n", NEW, True),
        ("definition: file", "Bootstrap: localimage\nFrom: /i/PyTorch:25.01-py3.SIF\n", "/i/PyTorch:25.01-py3.SIF", True),
        ("definition: file", "Bootstrap: library\nFrom: debian:12\n", None, False),
    ],
)  # fmt: skip
def test_a_declared_image_is_judged_by_its_last_base(plan_of, keys, text, base, fails):
    Path("file").write_text(text)
    plan = plan_of(f"""
        gpuyard:clusters: {{c: {{{TWCC}}}}}
        gpuyard:images: {{own: {{{keys}}}}}
        gpuyard:jobs: {{train: {{image: own, gpus: 1, time: 1h, run: x}}}}""")
    assert (plan.jobs[0].request.image, GPU_ERROR in kinds(plan.findings)) == (base, fails)


@pytest.mark.parametrize("stack", sorted((REPOSITORY / "stacks").glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_stacks_images_suit_its_site(stack):
    plan = checked_plan(find_stack(file=stack))
    assert plan.workloads
    assert [found for found in plan.findings if found.rule.startswith(("image-", "gpu-m"))] == []


def test_no_table_is_read_for_a_request_that_needs_none():
    program = f"""
import sys
from gpuyard import rules, sites
from gpuyard.findings import Origin
from gpuyard.plan.model import Request
from gpuyard.plan.requests import complete
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".csv") and print("read"))
for image in ("python:3.12", "{NEW}"):
    print("checking")
    for site in ("twcc", "metacentrum"):
        cluster = sites.read_cluster("c", {{"site": site}}, Origin(), None).spec
        rules.check_request(complete(Request("job", gpus=1, image=image), cluster), cluster)
"""
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert words[:3] == ["checking", "checking", "read"]
