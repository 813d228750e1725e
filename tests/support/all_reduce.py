"""An MPI program that needs only Python and the library that its argument names."""

import ctypes
import os
import socket
import sys

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
if hasattr(mpi, "ompi_mpi_comm_world"):
    world, integer, add = (
        ctypes.cast(getattr(mpi, f"ompi_mpi_{name}"), ctypes.c_void_p) for name in ("comm_world", "int", "op_sum")
    )
else:
    world, integer, add = 0x44000000, 0x4C000405, 0x58000003
rank, total = ctypes.c_int(), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
mpi.MPI_Allreduce(ctypes.byref(ctypes.c_int(10**rank.value)), ctypes.byref(total), 1, integer, add, world)
sys.stdout.write(f"rank {rank.value} is {os.environ['RANK']} on {socket.gethostname()}, sum {total.value}\n")
sys.stdout.flush()
if "PMI_FD" in os.environ:
    # MPICH over UCX can wait for ever in MPI_Finalize, so it takes leave of its launcher directly.
    for request in (b"cmd=barrier_in\n", b"cmd=finalize\n"):
        os.write(int(os.environ["PMI_FD"]), request)
        os.read(int(os.environ["PMI_FD"]), 1024)
    os._exit(0)
mpi.MPI_Finalize()
