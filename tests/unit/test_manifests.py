"""What the lab can't show of a manifest, and what is refused before Kubernetes sees it."""

import pytest
import yaml

from gpuyard.findings import errors_in
from gpuyard.offline import render_offline


def objects(plan):
    assert errors_in(plan.findings) == []
    (text,) = render_offline(plan).values()
    return {found["kind"]: found for found in yaml.safe_load_all(text)}


def test_a_notebook_has_a_token_a_volume_and_its_sites_ratio(one_server):
    made = objects(one_server("gpus: 2", "gpu_resource: amd.com/gpu, per_gpu: {cpus: 8, memory: 512GB}"))
    assert list(made) == ["Secret", "PersistentVolumeClaim", "ConfigMap", "Deployment", "Service"]
    assert made["Secret"]["stringData"] == {"JUPYTER_TOKEN": "<secret>"}
    (container,) = made["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == {"cpu": "16", "memory": "1Ti", "amd.com/gpu": "2"}
    assert "NVIDIA_VISIBLE_DEVICES" not in str(container)
    assert made["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}
    assert "PersistentVolumeClaim" not in objects(one_server("storage: none"))


def test_an_ingress_lifts_the_controllers_limits_and_can_ask_for_a_certificate(one_server):
    size = "nginx.ingress.kubernetes.io/proxy-body-size"
    ingress = objects(one_server(cluster="domain: gpu.example.edu, ingress: {issuer: acme}"))["Ingress"]
    annotations = ingress["metadata"]["annotations"]
    assert (annotations[size], annotations["cert-manager.io/cluster-issuer"]) == ("0", "acme")
    assert int(annotations["nginx.ingress.kubernetes.io/proxy-read-timeout"]) >= 3600
    assert ingress["spec"]["tls"] == [{"hosts": ["lab.gpu.example.edu"], "secretName": "lab.tls"}]
    ingress = objects(one_server(cluster=f"domain: x.edu, ingress: {{annotations: {{{size}: 5g}}}}"))["Ingress"]
    assert (ingress["metadata"]["annotations"][size], "tls" in ingress["spec"]) == ("5g", False)


def test_an_existing_pull_secret_is_used_and_no_login_is_copied(plan_of):
    made = objects(
        plan_of("""
            gpuyard:clusters: {c: {kind: kubernetes}}
            gpuyard:registries: {ngc: {url: nvcr.io, pull_secret: ngc}}
            gpuyard:services: {web: {image: "nvcr.io/nvidia/tritonserver:24.07-py3"}}
        """)
    )
    assert "Secret" not in made
    assert made["Deployment"]["spec"]["template"]["spec"]["imagePullSecrets"] == [{"name": "ngc"}]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"name": "My_Lab"}, "doesn't accept the name"),
        ({"keys": "image: /a.sif"}, "can't run a SIF"),
        ({"keys": "gpus: 'A100:1'"}, "gpu_types"),
        ({"keys": "workdir: ~/x"}, "can't expand"),
        ({"keys": "mounts: ['/a:/workspace']"}, "has a mount already"),
        ({"keys": "env: {JUPYTER_TOKEN: abc}"}, "list it under `secrets`"),
        ({"keys": "cpus: 9, gpus: 1", "cluster": "per_gpu: {cpus: 8}"}, "at most 8 CPUs"),
        ({"cluster": "ssh: login"}, "means nothing on a kubernetes cluster"),
        ({"section": "services", "keys": "public: true"}, "has no domain"),
        ({"section": "services", "keys": "replicas: 2, storage: 1GB"}, "can't share a volume"),
        ({"section": "services", "keys": "args: [a], env: {P: '${PATH}'}"}, "only `run` has a shell"),
        ({"cluster": "queues: {q: {directives: {qos: high}}}"}, "`directives` mean nothing"),
        ({"keys": "run: x, idle_timeout: 1h"}, "only a JupyterLab that gpuyard starts"),
        ({"section": "jobs", "keys": "run: x", "name": "a" * 47}, "at most 46"),
        ({"section": "jobs", "keys": "run: x, output: /tmp/out"}, "would go with the pod"),
        ({"section": "jobs", "keys": "run: x, output: ~/out"}, "can't expand"),
        ({"section": "jobs", "keys": "run: x, output: /d/out, mounts: ['/a:/d:ro']"}, "read-only"),
        ({"section": "jobs", "keys": "run: x, env: {OUTPUT_DIR: /a}"}, "Use `output`"),
        ({"section": "jobs", "keys": "run: x, array: 1001"}, "1000 is the most"),
        ({"section": "jobs", "keys": "run: x, queue: a/b"}, "Kueue"),
        ({"section": "jobs", "keys": "run: x, nodes: 2", "cluster": "results: {access: ReadWriteOnce}"}, "can't share"),
        ({"section": "jobs", "keys": "args: [x], scratch: 1GB"}, "needs a shell"),
        ({"section": "jobs", "keys": "args: [x], gpus: 2, launch: per-gpu"}, "needs a shell"),
    ],
)
def test_what_kubernetes_cannot_do_is_refused(one_server, options, said):
    (found,) = errors_in(one_server(**options).findings)
    assert found.severity == "error"
    assert said in str(found)
