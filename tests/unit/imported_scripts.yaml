# Scripts, and what each becomes. `job` and `cluster` list the keys that matter, null for one that must be absent.
# `notes` has words of a note for each line. `rendered` is in the job's script, and `hidden` is printed nowhere.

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
  job: {nodes: 2, gpus: "V100:4", cpus: 12, memory: 4000MB, time: 36h, launch: per-gpu, queue: null, image: /i/a.sif,
        directives: {constraint: ib, gres: "lscratch:10"}, run: python fit.py}
  notes: {1: stand-in, 6: directives, 8: indented, 9: line 10 sets it again, 13: follows a command}
  rendered: ["--gres=gpu:V100:4,lscratch:10", --ntasks-per-node=4, --cpus-per-task=3, --mem=4000M, SLURM_MPI_TYPE=pmix]

totals of GPUs and tasks:
  script: |
    #SBATCH -N 2 --gpus=3 --cpus-per-gpu=5 --mem-per-gpu=10gb -t 4:00
    apptainer exec --nv /a.sif hostname
  job: {gpus: 2, cpus: 10, memory: 20GB, time: 4m, run: "[ \"$NODE_RANK\" = 0 ] || exit 0\nhostname"}
  notes: {1: don't divide, 2: first node only}

GPUs for each task:
  script: |
    #SBATCH -n 8 --ntasks-per-node=4 --gpus-per-task=1 --mem-per-cpu=2G --exclusive
    srun singularity exec --nv /a.sif python a.py
  job: {nodes: 2, gpus: 4, cpus: 4, memory: 8GB, launch: per-gpu, directives: {exclusive: true}}
  notes: {1: LOCAL_RANK}

all of the memory:
  script: |
    #SBATCH --mem=0 --time=0
    singularity exec /a.sif true
  job: {time: null}
  rendered: ["--mem=0\n"]

placeholders:
  script: |
    #SBATCH --account=<your account> -p <partition> --time=<hh:mm:ss> --gres=gpu:<n>
    #SBATCH --mail-type=ALL --mail-user=$ADDRESS
    singularity exec --nv <image.sif> python <your_script>
  job: {account: STAND-IN, queue: null, time: null, gpus: null, mail: null, image: /STAND-IN/image.sif}
  notes: {1: "time: 4h", 2: not a mail address, 3: placeholder}

mail, exports and a folder:
  options: [--workdir, /work/me]
  script: |
    #SBATCH --mail-user me@example.edu --mail-type=BEGIN,FAIL --export=ALL,V=20.10 -D run
    export DAY=2024-01-02 MODE=0755 BIG=1e5 FLAG=True NONE=null ANSWER=no
    export PYTHONPATH="~/lib:$PYTHONPATH"
    SINGULARITYENV_A='${B}' singularity exec --env C=1,2,D=3 -B data:/data:ro,$HOME/x --bind=$(pwd)/o:/o a.simg env
  job:
    mail: {to: me@example.edu, events: [begin, fail]}
    env: {V: "20.10", DAY: "2024-01-02", MODE: "0755", BIG: "1e5", FLAG: "True", NONE: "null", ANSWER: "no",
          PYTHONPATH: "${HOME}/lib:${PYTHONPATH}", A: "$${B}", C: "1,2", D: "3"}
    image: /work/me/run/a.simg
    workdir: /work/me/run
    mounts: ["/work/me/run/data:/data:ro", "~/x:~/x", "/work/me/run/o:/o", "/work/me/run:/work/me/run"]
    setup: null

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
  cluster: {site: twcc, account: MST1, purge_modules: null}
  job: {image: pytorch-21.11-horovod, launch: per-gpu, account: null, modules: [cuda/12.1], env: null, setup: null,
        args: [python, bench.py, --size, "64"]}

a broken rule is waived:
  options: [--site, twcc]
  script: |
    #SBATCH -A MST1 --gres=gpu:1
    #SBATCH -c 6
    singularity exec --nv /a.sif true
  job: {cpus: 6, waive: {cpus-per-gpu: The imported script asks for this.}}
  notes: {2: waived}

a queue's own directives:
  options: [--site, aniti]
  script: |
    #!/bin/sh
    #SBATCH --output=log-%j.out --ntasks=1 --cpus-per-gpu=2 --partition=GPU-Nodes
    #SBATCH --gres=gpu:2 --gres-flags=enforce-binding
    srun singularity exec /a.sif $HOME/venv/bin/python "$HOME/a.py"
  job: {queue: GPU-Nodes, cpus: 4, directives: null, run: $HOME/venv/bin/python "$HOME/a.py"}
  notes: {2: gpuyard logs, 4: --nv}
  rendered: [--cpus-per-gpu=2, --gres-flags=enforce-binding]

a QOS as the queue:
  options: [--site, perlmutter]
  script: |
    #SBATCH -A m1 -q regular -C gpu&hbm80g --gpus-per-node=4 -t 60
    srun python a.py
  job: {queue: regular-80gb, directives: null, image: "localhost/image:STAND-IN", run: python a.py}

torchrun under srun:
  script: |
    #SBATCH -N2 --ntasks-per-node=1 --gpus-per-node=4
    nodes=( $(scontrol show hostnames "$SLURM_JOB_NODELIST") )
    head=${nodes[0]}
    srun apptainer exec --nv --overlay ~/o.img:ro --cleanenv docker://python:3.12 \
        torchrun --rdzv_endpoint $head:29500 a.py --tag "$(date +%F)"
  cluster: {runtime_options: ["--overlay=${HOME}/o.img:ro"]}
  job:
    launch: null
    image: docker://python:3.12
    run: torchrun --rdzv_endpoint $head:29500 a.py --tag "$SCRIPT_VALUE_1"
    setup: |-
      cd "$HOME"
      nodes=( $(scontrol show hostnames "$SLURM_JOB_NODELIST") )
      head=${nodes[0]}
      export SCRIPT_VALUE_1="$(date +%F)"
      export head
  notes: {2: setup, 4: --cleanenv}

a throttled array from 1:
  script: |
    #SBATCH --array=1-9:2%2
    singularity exec /a.sif python a.py $SLURM_ARRAY_TASK_ID
  job: {array: 5, setup: export SLURM_ARRAY_TASK_ID=$((ARRAY_INDEX * 2 + 1))}
  notes: {1: ArrayTaskThrottle=2}

several containers, and what follows:
  script: |
    #SBATCH --gres=gpu
    singularity pull a.sif docker://python:3.12
    singularity exec a.sif python prepare.py
    cd run && singularity exec --nv ../a.sif python a.py > log 2>&1 || echo failed
    cp log /keep
  job:
    gpus: 1
    image: ~/run/../a.sif
    workdir: ~/run
    run: python a.py > log 2>&1
    teardown: "(exit \"$status\") || echo failed\ncp log /keep"
  notes: {2: setup, 3: setup, 5: teardown}

a container only in a loop:
  script: |
    IMAGE=/a.sif
    for seed in 1 2; do
        case $seed in 1) echo first ;; esac
        singularity exec $IMAGE python a.py $seed
    done
  job: {image: /a.sif, run: "true"}
  notes: {2: stand-in}
  rendered: ["IMAGE=/a.sif\nfor seed in 1 2; do"]

no container:
  options: [--image, /own.sif]
  script: |
    #SBATCH -t 10
    module load python
    export PATH=/x:$PATH
    python a.py
    python b.py
  job: {image: /own.sif, modules: [python], env: {PATH: "/x:${PATH}"}, run: "set +e\npython a.py\npython b.py"}
  notes: {4: run, 5: run}

an image that is never set, and an open here-document:
  script: |
    N=3
    singularity exec $IMAGE bash <<EOF
    echo $N
  job: {image: $IMAGE, env: {N: "3"}, run: "bash <<EOF\necho $N"}
  notes: {2: never sets}

an image that only the script knows:
  script: |
    IMAGE=$(ls /i/*.sif | tail -1)
    srun bash -c "singularity exec $IMAGE python a.py"
  job: {run: python a.py}
  rendered: ["GPUYARD_IMAGE=$IMAGE\n"]

secrets:
  script: |
    #SBATCH --export=DB_PASSWORD=hunter2hunter2,MODE=a
    export HF_TOKEN=hf_aaaaabbbbbcccccddddd
    export WANDB_API_KEY='w4nd b$key'
    export TOKENIZERS_PARALLELISM=false
    singularity exec /a.sif bash -c 'git clone https://me:s3cr3tpw@example.org/r; jupyter lab --NotebookApp.token=fixed1'
    #SBATCH --comment=hunter2hunter2
  job:
    secrets: [DB_PASSWORD, HF_TOKEN, WANDB_API_KEY, PASSWORD, TOKEN]
    env: {MODE: a, TOKENIZERS_PARALLELISM: "false"}
    run: bash -c "git clone https://me:$PASSWORD@example.org/r; jupyter lab --NotebookApp.token=$TOKEN"
  hidden: [hunter2, hf_aaaaa, w4nd, s3cr3tpw, fixed1]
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
  job: {cpus: 2, memory: 8GB, scratch: 5GB, gpu_memory: 16GB, time: 2h, queue: null, image: pytorch-24.10, args: [],
        directives: {gpu_cap: compute_60}, mail: {to: me@example.edu, events: [end, fail]}, teardown: rm -f lock}
  notes: {3: corrected, 4: the first wins, 7: teardown}

mpirun on PBS:
  options: [--workdir, ~/project]
  script: |
    #PBS -l select=2:ncpus=8:ngpus=2:mpiprocs=2:gpu_cap="sm_70,sm_80" \
         -l filesystems=home:data -l walltime=240
    #PBS -J 1-4%2 -W group_list=lab -v "A='x,y',B=2" -j oe
    cd $PBS_O_WORKDIR
    mpirun -np 4 --mca btl self -x C=3 singularity exec --nv box python a.py $PBS_ARRAY_INDEX
  job:
    {nodes: 2, gpus: 2, time: 4m, launch: per-gpu, array: 4, workdir: ~/project, image: ~/project/box,
     env: {A: "x,y", B: "2", C: "3", PBS_ARRAY_INDEX: "${SCRIPT_INDEX}"},
     directives: {mpiprocs: "2", gpu_cap: "sm_70,sm_80", filesystems: "home:data", W: "max_run_subjobs=2,group_list=lab"}}
  notes: {5: btl=self}

job-wide totals:
  options: [--site, gadi]
  script: |
    #PBS -P a00 -q gpuvolta
    #PBS -l ncpus=96,ngpus=8,mem=200GB,jobfs=20GB
    #PBS -l walltime=1:00:00,wd
    mpirun -np 8 singularity exec --nv /a.sif python a.py
  job: {account: a00, nodes: 2, gpus: 4, cpus: 48, memory: 100GB, scratch: 10GB}
  rendered: [-l ncpus=96, -l ngpus=8, -l mem=200gb, -l jobfs=20gb, -P a00]

totals with no site:
  script: |
    #PBS -l ngpus=1 -l ncpus=4 -l mem=16
    singularity exec --rocm /a.sif true
  cluster: {pbs: {dialect: totals}, gpu_flag: rocm}
  job: {gpus: 1, cpus: 4, memory: null}
  notes: {1: bytes}

Torque:
  script: |
    #PBS -l nodes=1:ppn=6:gpus=2,walltime=1:00:00:00 -t 3
    singularity exec --nv /a.sif echo $PBS_ARRAYID
  job: {gpus: 2, cpus: 6, time: 24h, array: 1, setup: export PBS_ARRAYID=$((ARRAY_INDEX + 3))}

NQSV:
  script: |
    #PBS -b 2 -l elapstim_req=00:30:00,gpunum_job=1,cpunum_job=4
    mpirun -npernode 1 singularity exec --nv /a.sif true
  job: {nodes: 2, gpus: 1, cpus: 4, time: 30m}

another interpreter:
  script: |
    #!/usr/bin/env python3
    #SBATCH -c 2
    print("it's")
  job: {cpus: 2, run: "python3 /dev/stdin <<'END_OF_SCRIPT'\n#SBATCH -c 2\nprint(\"it's\")\nEND_OF_SCRIPT"}

options that only the script knows:
  script: |
    #SBATCH --ntasks-per-node=2 --gres=gpu:2
    srun $MORE singularity exec /a.sif python a.py
  job: {launch: per-gpu, run: "true", image: /a.sif}
  rendered: ["srun $MORE singularity exec /a.sif python a.py"]

an inherited variable is added to:
  script: |
    PYTHONPATH=/lib:$PYTHONPATH
    UNUSED=1
    singularity exec --env PATH=/bin /a.sif true
  job: {env: {PYTHONPATH: "/lib:${PYTHONPATH}", PATH: /bin}, setup: null}
  notes: {2: Nothing uses UNUSED}

the queue implies the GPUs:
  options: [--site, polaris]
  script: |
    #PBS -l select=2 -l walltime=0:30:00 -q debug -A lab
    export APPTAINER_BIND=/a,/b:/c
    mpiexec --ppn 4 apptainer exec --nv /a.sif python a.py
  job: {gpus: 4, launch: per-gpu, mounts: ["/a:/a", "/b:/c"], setup: null}
  notes: {1: whole nodes, 3: in place of mpiexec}
