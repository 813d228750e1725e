"""An MPI program that needs only Python and the library that its argument names."""

import ctypes
import os
import socket
import sys
import threading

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
# MPICH over UCX can wait for ever to close a connection that it has never used.
mpi.MPI_Comm_size(world, ctypes.byref(total))
for peer in range(total.value):
    mpi.MPI_Bcast(ctypes.byref(ctypes.c_int()), 1, integer, peer, world)
    mpi.MPI_Gather(ctypes.byref(rank), 1, integer, (ctypes.c_int * total.value)(), 1, integer, peer, world)
patience = threading.Timer(15, os._exit, [0])
patience.start()
mpi.MPI_Finalize()
patience.cancel()
