# What `gpuyard why` knows. Each entry needs a sample in tests/unit/failure_logs, under its name.
#
#   log      a pattern in a line of the log; its first group that matched is {what}
#   reason   one in what the cluster says of a run that has ended, which wins over the log
#   waiting  one in what it says of a run that waits
#   follows  this often comes of another rank's failure, so any other sign wins
#   key      the key to change; `memory` and `time` get a value
#
# Within one error, the first entry that matches counts.

time-limit:
  reason: time limit$|TIMEOUT|reached its time limit|DEADLINE
  log: DUE TO TIME LIMIT|walltime \d+ exceeded limit
  short: time limit
  cause: It reached its time limit.
  key: time
  fix: Ask for more, or save checkpoints and add `requeue`. If its work was done, something hung at its exit, as W&B does behind a proxy.
host-memory:
  reason: OUT_OF_MEMORY|OOMKilled|out of memory
  log: "oom[-_]kill event|Out Of Memory$|mem \\d+kb exceeded limit|Cgroup mem(sw)? limit exceeded|^(?:\\S+\\.)?_?(?:Array)?MemoryError\\b|DefaultCPUAllocator: (?:can't allocate|not enough) memory"
  short: out of host memory
  cause: It ran out of the host's memory, which is not the GPU's.
  key: memory
  fix: Ask for more, or use fewer workers to load data.
preempted:
  reason: PREEMPTED|(?i:preempt|evict)
  log: DUE TO PREEMPTION|DUE TO JOB REQUEUE
  short: preempted
  cause: The cluster took its nodes away for other work.
  key: requeue
  fix: Save checkpoints in OUTPUT_DIR, and go on with `gpuyard run --resume`.
node-failure:
  reason: NODE_FAIL|BOOT_FAIL|host restarted|a node can't reach
  log: DUE TO NODE FAILURE|Node failure on|uncorrectable (?:ECC|NVLink) error|GPU has fallen off the bus
  short: a node failed
  cause: One of its nodes failed, through no fault of the job.
  fix: Run it again, with `--resume` if it has checkpoints. If the same node fails again, tell the site.
parent-failed:
  reason: comes after (?:did not succeed|failed)
  short: never started
  cause: It never started, since the run that it came after, or its rehearsal, did not succeed.
  key: after
  fix: "`gpuyard show` names that run. Ask `gpuyard why` about it."
gpu-memory:
  log: CUDA out of memory|HIP out of memory|CUDA error. out of memory|CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED. Out of memory|OOM when allocating tensor
  short: out of GPU memory
  cause: It ran out of GPU memory.
  key: gpu_memory
  fix: Use a smaller batch, or a GPU with more memory. A higher `memory` won't help.
shared-memory:
  log: insufficient shared memory|out of shared memory|unable to write to file </torch_
  short: out of shared memory
  cause: Its workers that load data ran out of shared memory.
  key: memory
  fix: Ask for more, or use fewer workers.
disk-full:
  log: (Disk quota exceeded|No space left on device)
  short: disk or quota full
  cause: "It could not write: {what}."
  key: output
  fix: Free some room, of bytes or of files, or write elsewhere. Caches in ~/.cache are often the cause.
no-gpu:
  log: libcuda\.so\.1. cannot open shared object|Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device|invalid device ordinal
  short: no GPU
  cause: It wanted a GPU that it didn't have.
  key: gpus
  fix: Ask for as many as the program uses.
cpu-build:
  log: Torch not compiled with CUDA enabled|CUDA-enabled jaxlib is not installed
  short: a build for CPUs
  cause: Its framework is built for CPUs only.
  key: venv
  fix: Pin a build for CUDA or ROCm.
wrong-cuda:
  log: no kernel image is available|driver version is insufficient|NVIDIA driver on your system is too old
  short: CUDA doesn't suit the GPU
  cause: Its build doesn't suit this GPU or its driver.
  key: image
  fix: Use a build for another CUDA, or another queue.
wrong-processor:
  log: image targets .* cannot run on|architecture .* could not run|[Ee]xec format error
  short: built for another processor
  cause: Its image or program is built for another kind of processor.
  key: image
  fix: Build it for the cluster's.
newer-system:
  log: version .(GLIBC\w*_[\d.]+). not found
  short: needs {what}
  cause: A program was built on a newer system, and needs {what}.
  key: image
  fix: Build it on the cluster, or use an image.
gated-model:
  log: GatedRepoError|Cannot access gated repo
  short: gated model
  cause: The model is gated, and the job has no token that may read it.
  key: secrets
  fix: Accept the model's terms, and give the job HF_TOKEN.
offline:
  log: LocalEntryNotFoundError|couldn't connect to 'https://huggingface|Network is unreachable|Temporary failure in name resolution|new connection. .Errno -2. Name or service not known|wandb.*(?:CommError|Network error)
  short: no internet
  cause: It needed the internet, which its node lacks.
  key: env
  fix: "Download models and packages beforehand, on the login node or with `venv`. For W&B, set `WANDB_MODE: offline`."
mpi-world:
  log: MPI gives its \d+ tasks no common world
  short: no MPI world
  cause: Its MPI library suits none of the flavours that were tried, so each task would have worked alone.
  key: mpi
  fix: Name another flavour. For `mpirun`, load the site's MPI under `modules`.
missing-module:
  log: module\(s\) are unknown|Unable to locate a modulefile
  short: unknown module
  cause: A module that it loads doesn't exist.
  key: modules
  fix: See `module avail` on the cluster.
conda-activate:
  log: shell has not been properly configured|Run 'conda init' before
  short: conda is not set up
  cause: A job's shell doesn't know `conda activate`.
  key: conda
  fix: "Write `conda: {name: NAME}` in its place."
missing-import:
  log: No module named '?([\w.]+)|ImportError. (.+)
  short: "missing import: {what}"
  cause: "Python could not import something: {what}."
  key: venv
  fix: Add the package, or the version that has it, to `venv` or `conda`. If it is your own, see `code` and `pythonpath`.
syntax:
  log: ^((?:Syntax|Indentation|Tab)Error. .+)
  short: syntax error
  cause: "Its Python has a syntax error: {what}."
  fix: Mend it. `gpuyard check` finds these.
port-taken:
  log: EADDRINUSE|[Aa]ddress already in use
  short: port in use
  cause: The port that it listens on is another job's.
  key: run
  fix: Use $MASTER_PORT, which is the job's own.
bad-checkpoint:
  log: PytorchStreamReader failed|UnpicklingError|EOFError. Ran out of input|Error\(s\) in loading state_dict
  short: checkpoint won't load
  cause: A checkpoint could not be loaded. It is cut short, or is another model's.
  fix: Use an earlier one. Write each under another name and then rename it, so that none is ever half there.
missing-file:
  log: "can't open file '(.+?)'|FileNotFoundError.*?'(.+?)'|(\\S+): No such file or directory$"
  short: "missing file: {what}"
  cause: It could not find {what}.
  key: code
  fix: If it is in your code, see that Git doesn't ignore it. If it is on the cluster, see that `mounts` has its folder.
missing-command:
  log: "(\\S+): (?:command )?not found$"
  short: "no command {what}"
  cause: There is no command {what}.
  key: run
  fix: Check its spelling, or add what has it to `venv`, `conda` or `modules`.
permission:
  log: "PermissionError.*?'(.+?)'|Read-only file system: '(.+?)'|(\\S+): (?:Permission denied|Read-only file system)$"
  short: "no access to {what}"
  cause: It may not use {what}.
  key: mounts
  fix: Write below OUTPUT_DIR, or ask the file's owner.
bad-argument:
  log: ": error: ((?:unrecognized arguments|the following arguments are required|argument ).*)"
  short: bad argument
  cause: "Its program refused its arguments: {what}."
  key: run
  fix: Mend the command.
worker-killed:
  log: DataLoader worker .* is killed by signal. Killed|exitcode *. -9\b|^\S*.? line \d+. +\d+ Killed\b
  follows: true
  short: killed
  cause: One of its processes was killed, which is most often for want of the host's memory.
  key: memory
  fix: Ask for more, or use fewer workers to load data.
nccl:
  log: Watchdog caught collective operation timeout|NCCL (?:error|WARN|timeout)|nccl\w+Error|DistBackendError|Dist(?:Network|Store)Error|Connection (?:closed|reset) by peer
  follows: true
  short: ranks lost each other
  cause: Its ranks lost each other, and none shows an error of its own before that.
  key: env
  fix: "See that every rank takes the same steps. `NCCL_DEBUG: INFO` shows which network is used."
child-failed:
  log: ChildFailedError|SignalException
  follows: true
  short: a rank failed
  cause: One of its ranks failed, and left no error that gpuyard knows.
  fix: Read that rank's lines in `gpuyard logs`.

over-a-limit:
  waiting: Partition(?:Time|Node)Limit|PartitionConfig|BadConstraints|(?:QOS|Assoc)M(?:ax|in)\w*(?:PerJob|PerNode)|QOSMin|Invalid(?:Account|QOS)|(?:Account|QOS)NotAllowed|Can Never Run
  can_start: false
  short: over a limit
  cause: It asks for more than its queue or your account allows, or for what no node has.
  key: queue
  fix: Cancel it. `gpuyard preflight` names the limit.
budget-spent:
  waiting: (?:QOS|Assoc)Grp\w*(?<!Run)Minutes
  can_start: false
  short: budget spent
  cause: Your account's allocation is spent, or has less left than this job may take.
  key: account
  fix: Ask the site for more, or use another account or less `time`.
parent-has-failed:
  waiting: DependencyNeverSatisfied
  can_start: false
  short: its parent failed
  cause: The run that it comes after has failed.
  key: after
  fix: Cancel it, and run that job again.
held:
  waiting: JobHeld|\bheld\b
  can_start: false
  short: held
  cause: It is held, and stays so until it is released.
  fix: Release it on the cluster, or ask the site.
no-image:
  waiting: ErrImage|ImagePull|InvalidImageName|(?i:pull)
  can_start: false
  short: image can't be pulled
  cause: Its image can't be pulled.
  key: image
  fix: Check the image's name, and the registry's login.
maintenance:
  waiting: ReqNodeNotAvail|Reserv|PartitionDown|NodeDown|Nodes required
  can_start: true
  short: nodes unavailable
  cause: Its nodes are down, or reserved for maintenance before it could end.
  key: time
  fix: With less `time` it may start before. `gpuyard preflight` says how much.
parent:
  waiting: Dependency|comes after
  can_start: true
  short: waits for another run
  cause: It waits for the run that it comes after, or for its rehearsal.
  fix: Nothing needs doing.
own-share:
  waiting: (?:QOS|Assoc)(?:Max|Grp)|JobArrayTaskLimit
  short: over your share
  cause: With the jobs that are running, it would pass a limit of yours or your group's.
  fix: It starts when others end, unless it is over that limit alone, which `gpuyard preflight` tells.
quota:
  waiting: (?i:quota)
  short: the quota is full
  cause: The namespace's quota has no room for it.
  fix: It starts when others end, unless it is over the quota alone, which `gpuyard preflight` tells.
busy:
  waiting: Resources|Priority|(?i:insufficient|not enough|free|waiting for)
  can_start: true
  short: the cluster is busy
  cause: The cluster is busy, and it waits its turn.
  key: time
  fix: Less `time` or fewer GPUs may start it sooner. `gpuyard where` compares the queues.

# This one takes any exception, so it stays last.
exception:
  log: ^(.+)
  short: "{what}"
  cause: "Its program raised {what}."
  fix: Mend the program. `--rehearse 3m` finds such errors before the long wait.
