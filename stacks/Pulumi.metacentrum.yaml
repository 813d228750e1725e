# NVIDIA's images on MetaCentrum: see docs/sites/metacentrum.md. Replace the values marked "yours".
config:
  gpuyard:clusters:
    metacentrum:
      site: metacentrum
      ssh: my-user@skirit.metacentrum.cz # yours
      dir: /storage/brno2/home/my-user/gpuyard # yours

  gpuyard:registries:
    # The user name is this very text. The key is a secret: pulumi config set --secret --path gpuyard:secrets.NGC_API_KEY
    ngc: {url: nvcr.io, username: $oauthtoken, password_secret: NGC_API_KEY}

  gpuyard:images:
    tensorflow: {from: "nvcr.io/nvidia/tensorflow:24.10-tf2-py3"}

  gpuyard:jobs:
    # From CVMFS. `gpuyard submit pytorch` runs it, and `gpuyard shell pytorch` gives a shell in its place.
    pytorch:
      <<: &one-gpu
        gpus: 1
        cpus: 1
        memory: 16GB
        scratch: 10GB
        time: 4h
        directives: {gpu_cap: compute_60} # 6.0 or newer
        mail: me@example.edu # yours
      image: pytorch-24.10
      code: examples/metacentrum
      run: python pytorch_gpu.py

    # `up` builds the SIFs of these two, each in a job of its own.
    from-registry:
      <<: *one-gpu
      image: docker://nvcr.io/nvidia/pytorch:24.07-py3
      code: examples/metacentrum
      run: python pytorch_gpu.py
    own-image:
      <<: *one-gpu
      image: tensorflow
      code: examples/metacentrum
      run: python tensorflow_gpu.py

  # Each mails its URL once it answers. `gpuyard open lab-pytorch` submits one and tunnels to it.
  gpuyard:notebooks:
    lab-pytorch: &lab
      <<: *one-gpu
      image: pytorch-24.10
      idle_timeout: 1h
    lab-tensorflow2:
      <<: *lab
      image: tensorflow-24.10-tf2
    lab-tensorflow1:
      <<: *lab
      image: tensorflow-21.02-tf1
      directives: {gpu_cap: "sm_60,sm_70"} # 6.x or 7.x: the image is older than the site's newer GPUs
