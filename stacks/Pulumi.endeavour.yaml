# A GPU notebook on Virginia Tech's Endeavour. Replace the values marked "yours".
config:
  gpuyard:owner: me # yours: the notebook answers at <owner>-gpu-example.endeavour.cs.vt.edu
  gpuyard:clusters:
    endeavour:
      site: endeavour
      namespace: my-project # yours
      registry: gitlab
      # The token guards a root shell. The site doesn't say which certificate it serves.
      ingress: {tls: true}

  gpuyard:registries:
    gitlab:
      url: container.cs.vt.edu/my-user/gpu # yours: a private GitLab project
      username: my-user # yours
      password_secret: GITLAB_TOKEN

  gpuyard:images:
    vae:
      context: examples/endeavour
      build_args: {FROM_IMAGE_NAME: "nvcr.io/nvidia/tensorflow:20.06-tf1-py3"}

  gpuyard:data:
    movielens: {url: "https://files.grouplens.org/datasets/movielens/ml-20m.zip", unpack: true} # by GroupLens

  gpuyard:notebooks:
    gpu-example:
      image: vae
      gpus: 1
      cpus: 4
      memory: 32GB
      storage: 50GB
      data: movielens
      workdir: /data # where the model looks for MovieLens
