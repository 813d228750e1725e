# Frameworks on ANITI's cluster: see docs/sites/aniti.md. Replace the values marked "yours".
config:
  gpuyard:clusters:
    aniti:
      site: aniti
      ssh: my-user@isis.aniti.fr # yours

  gpuyard:jobs:
    tensorflow: &one-gpu
      image: tensorflow-21.03-tf2
      gpus: 1
      cpus: 4 # each comes with 10 GB
      time: 30m
      code: examples/aniti
      run: python fit_line.py
    cpu:
      <<: *one-gpu
      gpus: 0

    # Packages on top of the image's: by name, and from a Git or archive URL.
    venv:
      <<: *one-gpu
      venv: {pip: [shogun-ml]} # yours
      run: python show_imports.py tensorflow shogun
    venv-from-url:
      <<: *one-gpu
      venv: {pip: ["https://github.com/google/python-fire/archive/v0.5.0.zip"]} # yours
      run: python show_imports.py tensorflow fire

    # A package that pip can't install is unpacked once, and found through `pythonpath`.
    pythonpath:
      <<: *one-gpu
      env: {PACKAGE: tensorflow_compression} # yours, as are the URL and the folder
      setup: |
        [ -d ~/packages/compression-1.1 ] || {
            mkdir -p ~/packages
            wget -O- https://github.com/tensorflow/compression/archive/v1.1.tar.gz | tar -xz -C ~/packages
        }
      pythonpath: [~/packages/compression-1.1]
      run: python show_imports.py --find-only "$PACKAGE"

    # This image writes compiled packages and its history to /data.
    julia:
      <<: *one-gpu
      image: julia-1.5.2
      mounts: ["~/julia-data:/data"]
      run: julia estimate_pi.jl
