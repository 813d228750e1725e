"""Stack files with many jobs, which share one image, one code folder and one .env file."""

CLUSTERS = {
    "slurm": "{site: twcc, account: x, gpus_per_user: 100000}",
    "pbs": "{site: metacentrum}",
    "kubernetes": "{kind: kubernetes, registry: r, quota: {gpus: 100000}}",
    "podman": "{kind: podman, hosts: [a, b]}",
}
_FILES = {
    "box/Dockerfile": "FROM python:3.12\nCOPY . /box\n",
    ".env": "".join(f"SHARED_{n}=value\n" for n in range(10)),
    **{f"src/part{n}.py": f"print({n})\n" for n in range(20)},
}
_KEYS = ("image: box", "code: src", "env_file: .env", "gpus: 1", "time: 1h", "run: python part0.py")


def write_large_stack(folder, jobs, kind="slurm", anchors=False, chained=False):
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    lines = ["config:", f"  gpuyard:clusters: {{c: {CLUSTERS[kind]}}}", "  gpuyard:images: {box: {context: box}}"]
    lines += ["  gpuyard:registries: {r: {url: registry.invalid/r}}", "  gpuyard:jobs:"]
    for n in range(jobs):
        keys = ["<<: *first"] if anchors and n else list(_KEYS)
        keys += [f"env: {{SEED: {n}, MODEL: resnet}}", *[f"after: job{n - 1}"] * bool(chained and n)]
        lines += [f"    job{n}:{' &first' * (anchors and not n)}", *(f"      {key}" for key in keys)]
    (folder / "jobs.yaml").write_text("\n".join([*lines, ""]))
    (folder / "stack.yaml").write_text("config:\n  gpuyard:include: [jobs.yaml]\n")
    return folder / "stack.yaml"
