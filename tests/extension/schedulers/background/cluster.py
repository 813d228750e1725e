from pydantic import Field

from gpuyard.backends.batch.cluster import BatchCluster, batch_capabilities


class BackgroundCluster(BatchCluster):
    capabilities = batch_capabilities("Background", scheduler_keys="")

    niceness: int = Field(10, description="How far its jobs give way to other processes.")
