# Every kind and runtime, with the keys that change what is rendered.
config:
  gpuyard:registries:
    lab: {url: registry.example.org/team, pull_secret: pull}
  gpuyard:images:
    app: {context: app}
  gpuyard:clusters:
    slurm: {site: twcc, account: MST108000}
    singularity:
      kind: slurm
      ssh: login
      runtime: singularity
      runtime_options: [--cleanenv]
      gpu_flag: rocm
      purge_modules: true
      module_paths: /opt/modules
      automount: [/auto]
      scratch: {under: /local}
      sif: {pull: job}
    podman-hpc: {kind: slurm, ssh: login, runtime: podman-hpc, runtime_options: [--nccl]}
    pbs: {kind: pbs, ssh: login, scratch: {resource: scratch_local, variable: SCRATCHDIR, clean: clean_scratch}}
    podman: {kind: podman, hosts: [first, {ssh: second, env: {NIC: eth1}, devices: /dev/infiniband}]}
    kubernetes: {kind: kubernetes, namespace: team, domain: example.org, ingress: {tls: true}, registry: lab}
  gpuyard:jobs:
    plain:
      cluster: [slurm, singularity, podman-hpc, pbs, podman, kubernetes]
      image: python:3.12
      gpus: 1
      time: 1h
      run: python train.py
      submit: on-change
    entry:
      cluster: [slurm, podman-hpc, podman, kubernetes]
      image: app
      gpus: 1
      time: 1h
      args: [--epochs, 3]
      code: src
      after: plain
      submit: on-change
    sweep:
      cluster: [slurm, pbs, podman, kubernetes]
      image: python:3.12
      gpus: 1
      time: 1h
      array: 2
      sweep: {LR: [0.1, 0.01], NOTE: ["it's", b]}
      run: train.py --lr "$LR"
      submit: on-change
    full:
      cluster: [singularity, podman-hpc, pbs]
      <<: &full
        image: python:3.12
        nodes: 2
        gpus: 2
        cpus: 8
        memory: 16GB
        time: 4h
        launch: per-gpu
        code: src
        scratch: 10GB
        pythonpath: lib
        output: /results/full
        mounts: ["/data:/data:ro", "/cache:/cache"]
        env: {PLAIN: "a b", LATE: "/extra:${PATH}"}
        secrets: HF_TOKEN
        run: "python prepare.py\npython train.py\n"
        submit: on-change
      modules: cuda
      setup: export FROM_SETUP=1
      teardown: echo done
      requeue: 2
      mail: me@example.org
    hosts-full: {<<: *full, cluster: podman, setup: export FROM_SETUP=1, teardown: echo done}
    pods-full: {<<: *full, cluster: kubernetes}
    venv: {cluster: slurm, image: pytorch-21.11-horovod, gpus: 1, time: 1h, venv: timm, run: x, submit: on-change}
  gpuyard:notebooks:
    queued: {cluster: [slurm, pbs], image: "python:3.12", gpus: 1, time: 1h, idle_timeout: 30m, mail: me@example.org}
    lab: {cluster: [podman, kubernetes], image: "python:3.12", gpus: 1}
    watched: {cluster: [podman, kubernetes], image: "python:3.12", port: 8889, idle_timeout: 1h, code: src}
  gpuyard:services:
    web: {cluster: [podman, kubernetes], image: app, run: serve, port: 8000, ready: /health, env: {LATE: "${HOME}/x"}}
    pair: {cluster: podman, image: app, nodes: 2, args: [serve]}
