from gpuyard.interfaces.runtime import Runtime


class Bare(Runtime):
    programs, image_artifact, runs_sifs = ("env",), "sif", True

    def check_workload(self, workload):
        if workload.mounts or workload.spec.args is not None:
            yield (), "unsupported", "the bare runtime has no mounts and no entry point.", "Use `run` and full paths."
