from gpuyard.schedulers.background.cluster import BackgroundCluster

from gpuyard import shell
from gpuyard.execution.run import QueueEntry
from gpuyard.interfaces.scheduler import Scheduler


class Background(Scheduler):
    directive_mark, submit_program, cancel_program, most_points = "#BG", "setsid", "kill", 1

    def directives(self, job, folder, tag):
        return [f"tag={tag}"]

    def script_values(self, job):
        return {"niceness": job.on(BackgroundCluster).niceness}

    def submit(self, script, after=(), even_if_failed=False):
        tag = f"$(sed -n 's/^#BG tag=//p' {script})"
        return f"""setsid sh -c 'exec bash "$0" "$1" >logs/$$.out 2>&1' {script} "{tag}" >/dev/null 2>&1 & id=$!"""

    def cancel(self, ids, member=""):
        return f"kill -- {shell.join(f'-{number}' for number in ids)}"

    def live_query(self):
        return 'ps -ww -u "$(id -u)" -o sid=,args='

    def read_live(self, text):
        rows = (line.split(maxsplit=1) for line in text.splitlines())
        return [QueueEntry(number, "running", tag=command) for number, command in rows]

    def log_pattern(self, name, job_id, point=None):
        return f"{job_id}.out"
