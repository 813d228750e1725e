"""Edit this file and run `pulumi up`: the image is built again, and the notebook rolls."""

MESSAGE = "Hello from gpuyard"
