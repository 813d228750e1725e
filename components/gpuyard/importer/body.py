"""Turns a script's commands into keys, if they are of a form that keys do exactly. Any other raises `DiffersError`."""

import re

from gpuyard import shell
from gpuyard.execution import guard
from gpuyard.importer import container
from gpuyard.importer.draft import DiffersError, JobDraft
from gpuyard.shell_syntax import words
from gpuyard.shell_syntax.statements import Statement, statements
from gpuyard.shell_syntax.words import Word

_BASH = re.compile(r"#![ \t]*(?:/usr)?/bin/(?:env +)?bash((?:[ \t]+(?:-e|-l|--login))?)[ \t]*")
_CONTAINERS = re.compile(r"\b(apptainer|singularity|podman|docker|shifter|enroot|ch-run)\b|--container-image")
_NEEDS_TO_BE_A_SCRIPT = {
    r"\$\{?[0-9@*#](?<!\$\{#)|\b(getopts|BASH_SOURCE|LINENO|shift)\b": "It may read its own arguments or its own path.",
    r"\b(trap|sbatch|qsub)\b": "It handles signals, or submits jobs.",
    r"\b(OUTPUT_DIR|RUN_ID|CODE_DIR|RESTART_COUNT|ARRAY_INDEX)\b": "It has a variable that gpuyard sets too.",
}


def place(text: str, draft: JobDraft, submitted_in: Word, image: str | None) -> None:
    script, first_line = statements(text), text.partition("\n")[0]
    shebang = _BASH.fullmatch(first_line)
    if first_line.startswith("#!") and not shebang:
        raise DiffersError(1, f"It is for `{first_line[2:].strip()}`, and `run` is for bash.")
    option = shebang[1].strip() if shebang else ""
    for statement in script:
        _confirm_needs_no_script(statement, draft)
    script = _after_modules(script, draft)
    if not script:
        raise DiffersError(1, "It has no command.")
    variable = draft.dialect.submit_variable
    start = words.below(submitted_in, words.plain(draft.starts_in)) if draft.starts_in else submitted_in
    start = (words.HOME,) if draft.dialect.starts_at_home and not draft.starts_in else start
    draft.set("launch", "plain", script[0].line)
    if any(_CONTAINERS.search(statement.text) for statement in script):
        container.place(script, draft, {"PWD": start, variable: submitted_in})
        return
    if option in ("-l", "--login"):
        raise DiffersError(1, "It is a login shell, and `run` is not.")
    if any(variable in statement.text for statement in script):
        draft.put("env", variable, words.as_value(submitted_in), script[0].line)
    if image:
        draft.note(
            script[0].line,
            f"Its commands now run in {image}, which sees neither the node's programs nor all its files.",
        )
        container.run_in(image, start, draft, script[0].line)
    else:
        draft.set("workdir", container.path_of(start, script[0].line), script[0].line)
    is_one_command = len(script) == 1 and script[0].words is not None
    body = "\n".join(text.split("\n")[script[0].line - 1 :]).strip()
    if option == "-e" and guard.guarded(body) != body:
        raise DiffersError(script[0].line, "It overlooks a failure before a `|` or an `&&`, and `run` does not.")
    draft.set("run", body if is_one_command or option == "-e" else f"set +e\n{body}", script[0].line)


def _confirm_needs_no_script(statement: Statement, draft: JobDraft) -> None:
    if statement.unclosed or shell.PLACEHOLDER.search(statement.text):
        raise DiffersError(statement.line, "This has a placeholder, or a quote or a block that is never closed.")
    for pattern, why in _NEEDS_TO_BE_A_SCRIPT.items():
        if re.search(pattern, statement.text):
            raise DiffersError(statement.line, why)
    # How a request is worded decides what the launcher starts, and which variables the scheduler sets.
    has_own_cpus = "cpus-per-task" in draft.options
    for name in re.findall(r"\b(?:SLURM|SBATCH|PBS)_\w+", statement.text):
        if not (re.fullmatch(draft.dialect.kept_variables, name) or (has_own_cpus and name == "SLURM_CPUS_PER_TASK")):
            raise DiffersError(statement.line, f"{name} depends on how the request is worded.")
    if re.search(r"\bsrun\b", statement.text) and draft.options.keys() & {
        "gpus",
        "cpus-per-gpu",
        "mem-per-cpu",
        "mem-per-gpu",
    }:
        raise DiffersError(statement.line, "What srun starts depends on how the request is worded.")


def _after_modules(script: list[Statement], draft: JobDraft) -> list[Statement]:
    """Only the module commands that come first become keys, since keys take effect before any command."""
    purges = False
    while script and not (script[1:] and script[1].line == script[0].line):
        match [words.literal(word) or "-" for word in script[0].words or ()]:
            case ["module", "purge"] if "modules" not in draft.keys:
                purges = True
            case ["module", "load" | "add", *names] if names and all(re.fullmatch(r"\w[\w./+@-]*", n) for n in names):
                for name in (name for name in names if name not in (*draft.site.modules, *draft.queue.modules)):
                    draft.add("modules", name, script[0].line)
            case _:
                break
        script = script[1:]
    if draft.site.purge_modules and not purges:
        raise DiffersError(1, "It keeps the modules of a login, which the site's profile unloads.")
    draft.cluster |= {"purge_modules": True} if purges else {}
    return script
