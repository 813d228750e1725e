# A module counts as declared if its name is part of a declared package's. These are named otherwise.
distributions:
  Bio: biopython
  Crypto: pycryptodome
  MySQLdb: mysqlclient
  OpenGL: pyopengl
  OpenSSL: pyopenssl
  PIL: pillow
  absl: absl-py
  attr: attrs
  bs4: beautifulsoup4
  comet_ml: comet-ml
  cv2: opencv
  dateutil: python-dateutil
  docx: python-docx
  fitz: pymupdf
  git: gitpython
  mpl_toolkits: matplotlib
  pylab: matplotlib
  skimage: scikit-image
  sklearn: scikit-learn
  skopt: scikit-optimize
  yaml: pyyaml
# These come with so many packages that they are never reported.
brought_by_many: >-
  numpy scipy pandas PIL yaml tqdm requests packaging six typing_extensions setuptools pkg_resources pip google absl attr
  click rich psutil regex filelock fsspec jinja2 sympy networkx joblib dateutil pytz urllib3 certifi pydantic aiohttp
  httpx huggingface_hub safetensors tokenizers pyarrow dill imageio termcolor tabulate toml tomli einops h5py numba
  matplotlib mpl_toolkits grpc cloudpickle importlib_metadata
# A module, and parts of the names of packages that bring it.
brought_by:
  accelerate: peft trl
  cv2: albumentations ultralytics mmcv mmengine
  datasets: trl evaluate
  jax: flax optax equinox haiku
  keras: tensorflow
  omegaconf: hydra
  pytorch_lightning: lightning
  sklearn: librosa sentence-transformers umap imbalanced
  skimage: albumentations
  tensorboard: tensorflow
  torch: timm lightning accelerate deepspeed peft trl vllm ultralytics fastai sentence-transformers kornia monai xformers bitsandbytes whisper
  torchmetrics: lightning
  torchvision: timm ultralytics fastai open-clip vllm
  transformers: peft trl vllm
