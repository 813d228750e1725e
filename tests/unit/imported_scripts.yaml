# Scripts, and what each becomes. `job` and `cluster` list the keys that matter, null for one that must be absent.
# `asks` is the request that the rules see. `notes` has words of a note for each line.
# `rendered` is in the job's script, `absent` is not, and `hidden` is printed nowhere.

modules, then commands:
  script: |
    #!/bin/bash
    #SBATCH -J fit --gres=gpu:a100:2 -c 8 --mem=16G -t 90 -C ib --mail-user me@example.edu --mail-type=BEGIN,FAIL
    module purge
    module load python/3.11 cuda
    source ~/envs/mine/bin/activate
    module load late
    python fit.py
  name: fit
  cluster: {purge_modules: true}
  job:
    {image: null, script: null, gpus: "a100:2", cpus: 8, memory: 16GB, time: 1h30m, launch: plain, workdir: "~",
     modules: [python/3.11, cuda], directives: {constraint: ib}, mail: {to: me@example.edu, events: [begin, fail]},
     run: "set +e\nsource ~/envs/mine/bin/activate\nmodule load late\npython fit.py"}

variables, then one container:
  options: [--workdir, /work/me]
  script: |
    #SBATCH --gres=gpu:1 -D run
    export DAY=2024-01-02 MODE=0755 BIG=1e5 FLAG=True NONE=null ANSWER=no
    export PYTHONPATH="/lib:$PYTHONPATH" SINGULARITYENV_A='${B}'
    BOX="singularity exec --nv -B data:/data:ro,$HOME/x"
    $BOX --bind=$(pwd)/o:/o a.simg env
  job:
    env: {DAY: "2024-01-02", MODE: "0755", BIG: "1e5", FLAG: "True", NONE: "null", ANSWER: "no",
          PYTHONPATH: "/lib:${PYTHONPATH}", A: "$${B}", PYTHONNOUSERSITE: ""}
    image: /work/me/run/a.simg
    workdir: /work/me/run
    mounts: ["/work/me/run/data:/data:ro", "~/x:~/x", "/work/me/run/o:/o", "/work/me/run:/work/me/run"]
    run: env

a chunk, and no container:
  options: [--workdir, ~/project]
  script: |
    #PBS -l select=1:ncpus=8:ngpus=2:gpu_cap="sm_70,sm_80" \
         -l filesystems=home:data -l walltime=240
    cd $PBS_O_WORKDIR
    python a.py
  job:
    {gpus: 2, cpus: 8, time: 4m, workdir: "~", env: {PBS_O_WORKDIR: "${HOME}/project"},
     directives: {gpu_cap: "sm_70,sm_80", filesystems: "home:data"}}

short and long options, comments and dead lines:
  script: |
    #!/bin/bash
    #SBATCH -J "fit model" -N2   ## it's --nodes=9
    #SBATCH --time 1-12
    #SBATCH --tasks-per-node=4 -c 3
    #SBATCH --gres=gpu:V100:4,lscratch:10
    #SBATCH --constrain=ib#fast
    ##SBATCH --mem=1G
      #SBATCH --mem=2G
    #SBATCH --mem=3G
    #SBATCH --mem=4000
    # srun singularity exec old.sif true
    srun --mpi=pmix singularity exec --nv /i/a.sif python fit.py
    #SBATCH -p late
  name: fit-model
  job: {script: s0.sh}
  asks: {nodes: 2, gpus: 4, gpu_model: V100, cpus: 12, memory_mib: 4000, time_s: 129600, queue: null}
  notes: {1: stand-in, 4: tasks of its own, 8: indented, 9: line 10 sets it again, 13: follows a command}
  rendered: ["\n#SBATCH --gres=gpu:V100:4,lscratch:10\n"]

totals of GPUs and tasks:
  script: |
    #SBATCH -N 2 --gpus=3 --cpus-per-gpu=5 --mem-per-gpu=10gb -t 4:00
    apptainer exec --nv /a.sif hostname
  job: {script: s0.sh}
  asks: {gpus: 2, cpus: 10, memory_mib: 20480, time_s: 240}
  notes: {1: don't divide}

GPUs for each task:
  script: |
    #SBATCH -n 8 --ntasks-per-node=4 --gpus-per-task=1 --mem-per-cpu=2G --exclusive
    srun singularity exec --nv /a.sif python a.py
  job: {script: s0.sh}
  asks: {nodes: 2, gpus: 4, cpus: 4, memory_mib: 8192}

all of the memory:
  script: |
    #SBATCH --mem=0 --time=0
    singularity exec /a.sif true
  job: {script: s0.sh}
  asks: {time_s: null}
  notes: {1: all of a node's memory}

placeholders:
  script: |
    #SBATCH --account=<your account> -p <partition> --time=<hh:mm:ss> --gres=gpu:<n>
    #SBATCH --mail-type=ALL --mail-user=$ADDRESS
    singularity exec --nv <image.sif> python <your_script>
  job: {script: s0.sh, account: STAND-IN}
  notes: {1: "`<partition>` looks like a placeholder", 3: "`<your_script>` looks like a placeholder"}

mail, exports and a folder:
  options: [--workdir, /work/me]
  script: |
    #SBATCH --mail-user me@example.edu --mail-type=BEGIN,FAIL --export=ALL,V=20.10 -D run
    export DAY=2024-01-02 MODE=0755 BIG=1e5 FLAG=True NONE=null ANSWER=no
    export PYTHONPATH="~/lib:$PYTHONPATH"
    SINGULARITYENV_A='${B}' singularity exec --env C=1,2,D=3 -B data:/data:ro,$HOME/x --bind=$(pwd)/o:/o a.simg env
  job: {script: s0.sh, workdir: /work/me}
  notes: {1: "`export` is meant for the script"}
  rendered: ['cd "run"']

a command in variables, at a site:
  options: [--site, twcc, --account, MST1]
  script: |
    #!/bin/bash
    #SBATCH --nodes=2 --ntasks-per-node=8 --cpus-per-task=4 --gres=gpu:8 -p gtest -t 5
    #SBATCH --account="PROJECT_ID"   ## 計畫
    module purge
    module load singularity cuda/12.1
    export UCX_NET_DEVICES=mlx5_0:1
    DIR=/work/TWCC_cntr FILE=pytorch_21.11-py3_horovod
    BOX="singularity run --nv $DIR/$FILE.sif"
    WORK="python bench.py --size 64"
    srun $BOX $WORK
  cluster: {site: twcc, account: MST1}
  job: {script: s0.sh, account: MST1}
  asks: {nodes: 2, gpus: 8, cpus: 32, queue: gtest, account: MST1}

a broken rule is waived:
  options: [--site, twcc]
  script: |
    #SBATCH -A MST1 --gres=gpu:1
    #SBATCH -c 6
    singularity exec --nv /a.sif true
  job: {waive: {cpus-per-gpu: The imported script asks for this.}}
  notes: {2: waived}

a queue's own directives:
  options: [--site, aniti]
  script: |
    #!/bin/sh
    #SBATCH --output=log-%j.out --ntasks=1 --cpus-per-gpu=2 --partition=GPU-Nodes
    #SBATCH --gres=gpu:2 --gres-flags=enforce-binding
    srun singularity exec /a.sif $HOME/venv/bin/python "$HOME/a.py"
  job: {script: s0.sh}
  asks: {queue: GPU-Nodes, cpus: 4}
  notes: {1: is for `/bin/sh`}

a QOS as the queue:
  options: [--site, perlmutter]
  script: |
    #SBATCH -A m1 -q regular -C gpu&hbm80g --gpus-per-node=4 -t 60
    srun python a.py
  job: {queue: regular-80gb, directives: null, image: null, launch: plain, run: srun python a.py}

torchrun under srun:
  script: |
    #SBATCH -N2 --ntasks-per-node=1 --gpus-per-node=4
    nodes=( $(scontrol show hostnames "$SLURM_JOB_NODELIST") )
    head=${nodes[0]}
    srun apptainer exec --nv --overlay ~/o.img:ro --cleanenv docker://python:3.12 \
        torchrun --rdzv_endpoint $head:29500 a.py --tag "$(date +%F)"
  job: {script: s0.sh}
  notes: {2: the node's own shell}

a throttled array from 1:
  script: |
    #SBATCH --array=1-9:2%2
    singularity exec /a.sif python a.py $SLURM_ARRAY_TASK_ID
  job: {script: s0.sh}
  asks: {points: 5}
  notes: {1: counts from 0}

several containers, and what follows:
  script: |
    #SBATCH --gres=gpu
    singularity pull a.sif docker://python:3.12
    singularity exec a.sif python prepare.py
    cd run && singularity exec --nv ../a.sif python a.py > log 2>&1 || echo failed
    cp log /keep
  job: {script: s0.sh}
  asks: {gpus: 1}
  notes: {2: beside a container}

a container only in a loop:
  script: |
    IMAGE=/a.sif
    for seed in 1 2; do
        case $seed in 1) echo first ;; esac
        singularity exec $IMAGE python a.py $seed
    done
  job: {script: s0.sh}
  notes: {2: beside a container}

no container:
  options: [--image, /own.sif]
  script: |
    #SBATCH -t 10
    module load python
    export PATH=/x:$PATH
    python a.py
    python b.py
  job: {image: /own.sif, modules: [python], run: "set +e\nexport PATH=/x:$PATH\npython a.py\npython b.py"}
  notes: {3: sees neither}

an image that is never set, and an open here-document:
  script: |
    N=3
    singularity exec $IMAGE bash <<EOF
    echo $N
  job: {script: s0.sh}

an image that only the script knows:
  script: |
    IMAGE=$(ls /i/*.sif | tail -1)
    srun bash -c "singularity exec $IMAGE python a.py"
  job: {script: s0.sh}

secrets:
  script: |
    #SBATCH --export=DB_PASSWORD=hunter2hunter2,MODE=a
    export HF_TOKEN=hf_aaaaabbbbbcccccddddd
    export WANDB_API_KEY='w4nd b$key'
    export TOKENIZERS_PARALLELISM=false
    singularity exec /a.sif bash -c 'git clone https://me:s3cr3tpw@example.org/r; jupyter lab --NotebookApp.token=fixed1'
    #SBATCH --comment=hunter2hunter2
  job: {secrets: [DB_PASSWORD, HF_TOKEN, WANDB_API_KEY, PASSWORD, TOKEN]}
  hidden: [hunter2, hf_aaaaa, w4nd, s3cr3tpw, fixed1]
  rendered: ["export HF_TOKEN=${HF_TOKEN}\n"]
  notes: {2: gpuyard:secrets.HF_TOKEN}

select, with a trap of the site:
  options: [--site, metacentrum]
  script: |
    #/bin/bash
    #PBS -N first
    #PBS -l select=1:ncpus=2:mem=8gb:scratch_local=5gb:ngpus=1:gpu_mem=16gb:gpu_cap=cuda60,walltime=2:00:00
    #PBS -l walltime=9:00:00
    ###PBS -q dead
    #PBS -N second -m ae -M me@example.edu
    trap 'rm -f lock' TERM EXIT
    singularity run --nv /cvmfs/singularity.metacentrum.cz/NGC/PyTorch\:24.10-py3.SIF
  name: second
  job: {script: s0.sh}
  asks: {cpus: 2, memory_mib: 8192, gpu_memory_mib: 16384, time_s: 7200}
  notes: {3: compute_60, 4: the first wins, 7: handles signals}

mpirun on PBS:
  options: [--workdir, ~/project]
  script: |
    #PBS -l select=2:ncpus=8:ngpus=2:mpiprocs=2:gpu_cap="sm_70,sm_80" \
         -l filesystems=home:data -l walltime=240
    #PBS -J 1-4%2 -W group_list=lab -v "A='x,y',B=2" -j oe
    cd $PBS_O_WORKDIR
    mpirun -np 4 --mca btl self -x C=3 singularity exec --nv box python a.py $PBS_ARRAY_INDEX
  job: {script: s0.sh, workdir: ~/project}
  asks: {nodes: 2, gpus: 2, time_s: 240, points: 4}
  rendered: ["mpirun -np 4 --mca", "GPUYARD_TAG=", "B=2"]

job-wide totals:
  options: [--site, gadi]
  script: |
    #PBS -P a00 -q gpuvolta
    #PBS -l ncpus=96,ngpus=8,mem=200GB,jobfs=20GB
    #PBS -l walltime=1:00:00,wd
    mpirun -np 8 singularity exec --nv /a.sif python a.py
  job: {script: s0.sh}
  asks: {account: a00, nodes: 2, gpus: 4, cpus: 48, memory_mib: 102400}

totals with no site:
  script: |
    #PBS -l ngpus=1 -l ncpus=4 -l mem=16
    singularity exec --rocm /a.sif true
  job: {script: s0.sh}
  asks: {gpus: 1, cpus: 4, memory_mib: null}
  notes: {1: bytes}

Torque:
  script: |
    #PBS -l nodes=1:ppn=6:gpus=2,walltime=1:00:00:00 -t 3
    singularity exec --nv /a.sif echo $PBS_ARRAYID
  job: {script: s0.sh}
  asks: {gpus: 2, cpus: 6, time_s: 86400}
  notes: {1: Torque's}
  rendered: ["#PBS -l nodes=1:ppn=6:gpus=2,"]
  absent: [select=]

NQSV:
  script: |
    #PBS -b 2 -l elapstim_req=00:30:00,gpunum_job=1,cpunum_job=4
    mpirun -npernode 1 singularity exec --nv /a.sif true
  job: {script: s0.sh}
  asks: {nodes: 2, gpus: 1, cpus: 4, time_s: 1800}
  notes: {1: NQSV's}
  absent: [select=]

another interpreter:
  script: |
    #!/usr/bin/env python3
    #SBATCH -c 2
    print("it's")
  job: {script: s0.sh}
  rendered: [gpuyard_interpreter=(/usr/bin/env python3)]

options that only the script knows:
  script: |
    #SBATCH --ntasks-per-node=2 --gres=gpu:2
    srun $MORE singularity exec /a.sif python a.py
  job: {script: s0.sh}

an inherited variable is added to:
  script: |
    PYTHONPATH=/lib:$PYTHONPATH
    UNUSED=1
    singularity exec --env PATH=/bin /a.sif true
  job: {script: s0.sh}
  notes: {3: "`--env` has no key"}

the queue implies the GPUs:
  options: [--site, polaris]
  script: |
    #PBS -l select=2 -l walltime=0:30:00 -q debug -A lab
    export APPTAINER_BIND=/a,/b:/c
    mpiexec --ppn 4 apptainer exec --nv /a.sif python a.py
  job: {script: s0.sh}
  asks: {nodes: 2, gpus: 4}
  notes: {1: leaves the CPUs to its queue}
  absent: [ncpus=]
