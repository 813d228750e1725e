"""Divides a script's commands among `setup`, the job's command and `teardown`."""

import re

from gpuyard.importer import modules, tasks, words
from gpuyard.importer.container import ENV_PREFIX, Container
from gpuyard.importer.draft import Draft
from gpuyard.importer.host import HostSteps, Step
from gpuyard.importer.launch import RUNTIMES, Launch, launch_in, launch_of
from gpuyard.importer.scope import Scope, assignments, folder_of, names_in
from gpuyard.importer.syntax import PLACEHOLDER, Statement, statements
from gpuyard.importer.words import Known, Part, Word

_NEEDS_THE_HOST = re.compile(rf"(?<![\w.-])({'|'.join(RUNTIMES)}|srun|sbatch|qsub|mpirun|mpiexec|pbsdsh)(?![\w./-])")
_BINDS = re.compile(r"(SINGULARITY|APPTAINER)_BIND(PATH)?")


def place(text: str, draft: Draft, submitted_in: Word, image: str | None) -> None:
    script = _without_waiting(statements(_as_shell(text, draft)))
    start = (words.HOME,) if draft.dialect.starts_at_home else submitted_in
    start = words.below(submitted_in, draft.starts_in) if draft.starts_in else start
    known = {"PWD": start, draft.dialect.submit_variable: submitted_in}
    _note_faults(script, draft)
    _Body(draft, script, known, image).place()


def _as_shell(text: str, draft: Draft) -> str:
    """A script for another interpreter becomes a here-document, which takes the first line's place."""
    program = re.match(r"#!\s*(?:\S*/env\s+)?(\S*/)?(python[\d.]*|t?csh|perl|Rscript|julia|fish|ruby)\b.*", text)
    if not program:
        return text
    draft.note(1, f"This is a {program[2]} script, so all of it is handed to {program[2]}.")
    return f"{program[2]} /dev/stdin <<'END_OF_SCRIPT'{text[program.end() :].rstrip()}\nEND_OF_SCRIPT\n"


def _without_waiting(script: list[Statement]) -> list[Statement]:
    """`command & wait` is only that command, if nothing else is in the background."""
    behind = [index for index, statement in enumerate(script) if statement.tokens[-1].text == "&"]
    if len(behind) != 1 or [each.text for each in script[behind[0] + 1 :][:1]] not in (["wait"], ["wait $!"]):
        return script
    index, one = behind[0], script[behind[0]]
    return [*script[:index], *statements(one.text[: one.tokens[-1].start], one.line), *script[index + 2 :]]


def _note_faults(script: list[Statement], draft: Draft) -> None:
    for statement in script:
        if statement.unclosed:
            draft.note(
                statement.line, "A quote, bracket or block from here is never closed. Close it, or the job fails."
            )
        if found := PLACEHOLDER.search(statement.text):
            draft.note(statement.line, f"`{found[0]}` looks like a placeholder. Fill it in.")


class _Body:
    def __init__(self, draft: Draft, script: list[Statement], known: dict[str, Word], image: str | None) -> None:
        self.draft, self.script, self.at_start, self.default_image = draft, script, known, image
        self.index, self.launch = self.main_launch()
        if self.launch and self.launch.before:
            self.split_off_preceding(self.launch)
        commands = [each.text for each in self.script if not modules.is_module_command(each)]
        self.all_on_host = not self.launch and any(map(_NEEDS_THE_HOST.search, commands))
        has_container = bool(self.launch and self.launch.action) or self.all_on_host
        self.host = HostSteps(draft, Scope(self.script, known), has_container)

    def main_launch(self) -> tuple[int, Launch | None]:
        scope, found = Scope(self.script, self.at_start), []
        for index, statement in enumerate(self.script):
            if launch := launch_in(statement, scope.known):
                found.append((index, launch))
            scope.learn(statement, index)
        return max(found, key=lambda each: (each[1].priority, each[0]), default=(len(self.script), None))

    def split_off_preceding(self, launch: Launch) -> None:
        """Reads `cd x && work` as two statements, `cd x || exit` and `work`."""
        whole = self.script[self.index]
        work = statements(whole.text[len(launch.before) :].lstrip(" \t").removeprefix("&&"), whole.line)
        self.script[self.index : self.index + 1] = [*statements(f"{launch.before} || exit", whole.line), *work]
        self.index, self.launch = self.main_launch()

    def start_of_the_work(self) -> int:
        """Without a launch line, the work starts after the module commands and the assignments."""
        start = max((n + 1 for n, each in enumerate(self.script) if modules.is_module_command(each)), default=0)
        for statement in self.script[start:]:
            if not (assignments(statement) or folder_of(statement) or statement.text.startswith("set -")):
                break
            start += 1
        return start

    def place(self) -> None:
        draft, host = self.draft, self.host
        end = self.index if self.launch or self.all_on_host else self.start_of_the_work()
        for line, name, value in draft.variables:
            host.export(name, value, line, -1)
        for index, statement in enumerate(self.script[:end]):
            host.take(statement, index)
        line = self.script[min(end, len(self.script) - 1)].line if self.script else 1
        folder = host.scope.known.get("PWD") or (Part("variable", "SCRIPT_FOLDER", True),)
        launch = self.launch or Launch(image=self.nested_image())
        container = Container(draft, line, folder, {*host.assigned, "SCRIPT_FOLDER"} - host.scope.known.keys())
        if "PWD" not in host.scope.known:
            container.setup.append('export SCRIPT_FOLDER="$PWD"')
        container.image(launch.image, self.default_image)
        self.bind_variables(container)
        container.options(launch)
        if self.all_on_host:
            # The script's own launcher needs the tasks that it asked for.
            launch.launcher = draft.dialect.launcher
        for_srun, total = tasks.place(launch, line, draft)
        guard = [tasks.FIRST_NODE_ONLY] * (total == 1 and draft.nodes > 1 and not self.all_on_host)
        if self.launch:
            self.command(self.launch, container, guard)
        else:
            self.plain_commands(self.script[end:], guard, line)
        container.start_in(folder)
        for name, value in launch.variables:
            host.export(name, value, line, end)
        host.steps += [Step(line, text, "glue") for text in (*for_srun, *container.setup)]
        self.setup_and_teardown()

    def nested_image(self) -> Word:
        """Finds the image of a container command that is nested in a loop or another block."""
        for statement in self.script if self.all_on_host else ():
            tokens, known = statement.tokens, self.host.scope.known
            outlines = (words.outline(words.substituted(token.word, known)) for token in tokens)
            for index in (n for n, outline in enumerate(outlines) if any(name in outline for name in RUNTIMES)):
                # The two words before it are tried too, since they may be `bash -c` or `eval`.
                starts = range(max(index - 2, 0), index + 1)
                runs = ([token.word for token in tokens[n : n + 40] if token.kind == "word"] for n in starts)
                launch = next((found for run in runs if (found := launch_of(run, known)) and found.action), None)
                if launch and words.variables(launch.image) <= {"HOME"}:
                    return launch.image
        return ()

    def bind_variables(self, container: Container) -> None:
        host = self.host
        has_other_containers = any(_NEEDS_THE_HOST.search(step.text) for step in host.steps if step.role == "command")
        for name in [name for name in host.exported if _BINDS.fullmatch(name)]:
            value = host.scope.known.get(name)
            if value and name not in words.variables(value) and not has_other_containers:
                container.binds(value)
                host.steps = [step for step in host.steps if step.name != name]

    def command(self, launch: Launch, container: Container, guard: list[str]) -> None:
        draft, host, line = self.draft, self.host, container.line
        for wrapper in sorted(set(launch.wrappers) - {"env", "exec", "command"}):
            draft.note(line, f"`{wrapper}` is left out: gpuyard starts the container itself.")
        self.fill_teardown(launch, line)
        texts = [words.literal(word) for word in launch.command]
        has_glob = any(not part.quoted and re.search(r"[*?{[]", part.text) for word in launch.command for part in word)
        if launch.action == "run" and None not in texts and not (has_glob or guard or launch.redirections):
            draft.set("args", texts, line)
            return
        command = launch.command
        if launch.written is not None:
            # A variable of `env` stays a variable, so that it is changed in one place.
            stay = {name for name in host.exported if (key := host.key_for(name)) and key[0] == name}
            stay -= {name.removeprefix(ENV_PREFIX) for name, _ in launch.variables}
            inlined: Known = {name: value for name, value in host.scope.known.items() if name not in stay}
            command = [field for word in launch.written for field in words.fields(word, inlined)]
        command = [tuple(self.computed_on_host(part, container) for part in word) for word in command]
        entry = {"run": "SINGULARITY_NO_EVAL=1 /.singularity.d/runscript", "shell": "bash"}.get(launch.action or "")
        text = " ".join(filter(None, [entry, *map(words.as_shell, command), launch.redirections]))
        draft.set("run", "\n".join([*guard, text]), line)

    def computed_on_host(self, part: Part, container: Container) -> Part:
        """Moves a `$(command)` to `setup`, since the script ran it once on the node and not in the image."""
        if part.kind != "code" or not re.search(r"\$\((?!\()|`|\[|\$[0-9@*#$!?]|\$\{[0-9@#]", part.text):
            return part
        if part.text.startswith(("<(", ">(")):
            return part
        if re.fullmatch(r"\$\{?[1-9@*]\}?", part.text):
            self.draft.note(container.line, f"`{part.text}` is left empty: `gpuyard submit` passes no arguments.")
            return part
        if "[@]" in part.text:
            # No array can be exported, so it is split again at its spaces.
            joined = part._replace(text=part.text.replace("[@]", "[*]"))
            return container.computed((joined,), "SCRIPT_VALUE")._replace(quoted=False)
        return container.computed((part,), "SCRIPT_VALUE")._replace(quoted=part.quoted)

    def fill_teardown(self, launch: Launch, line: int) -> None:
        later = self.script[self.index + 1 :]
        if [each.text for each in later] in (["exit"], ["exit $?"]):
            later = []
        texts = [f'(exit "$status") {launch.after}'] * bool(launch.after) + [each.text for each in later]
        if later and not launch.after and "$?" in later[0].text:
            texts.insert(0, '(exit "$status")')
        if later and self.host.stops_at_failure:
            texts = ["(", "set -e", *['(exit "$status")'] * (not launch.after), *texts, ")"]
        self.host.teardown[:0] = texts
        if launch.after:
            self.draft.note(line, f"What follows `{launch.after[:2]}` goes to `teardown`.")
        for statement in later:
            self.draft.note(statement.line, "This follows the job's command, so it goes to `teardown` as it is.")

    def plain_commands(self, work: list[Statement], guard: list[str], line: int) -> None:
        for statement in work:
            self.draft.note(statement.line, "The script has no container line, so this goes to `run` as it is.")
        if not work:
            why = (
                "No single line can be the job's command, so all is in `setup`"
                if self.all_on_host
                else "It has no command"
            )
            self.draft.note(line, f"{why}, and `run: true` is a stand-in.")
        lenient = ["set +e"] * (len(work) > 1 and not self.host.stops_at_failure)
        self.draft.set("run", "\n".join([*guard, *lenient, *(each.text for each in work)] if work else ["true"]), line)

    def setup_and_teardown(self) -> None:
        draft, host = self.draft, self.host
        keys = [draft.keys.get("run", ""), draft.keys["workdir"], *draft.keys.get("mounts", ())]
        inside = "\n".join([*keys, *draft.cluster.get("runtime_options", ())])
        needed = _expanded_in(inside)
        kept = host.place_variables(needed, _expanded_in("\n".join(each.text for each in self.script)))
        if not kept:
            for step in host.steps:
                if step.role == "context" and re.search(r"^set .*(-\w*[uxv]|pipefail|nounset|xtrace)", step.text):
                    draft.note(step.line, "These shell options are left out: no line is left for them but the command.")
        for step in kept:
            if step.role in ("command", "variable"):
                draft.note(step.line, "This goes to `setup` as it is: it runs on the first node, outside the image.")
        lines = [step.text for step in kept]
        outside = "\n".join([*lines, *host.teardown])
        if "secrets" in draft.keys and (host.has_commands or host.teardown):
            fix = "If a command there needs one, move it to `run`; for a pull, declare the registry."
            draft.note(draft.lines["secrets"], f"Secrets reach only the container, not `setup` or `teardown`. {fix}")
        if host.has_commands and not host.stops_at_failure:
            ending = ["status=$?", "set -e", '(exit "$status")'] if self.all_on_host else ["set -e"]
            lines = ["set +e", *lines, *ending]
        if re.search(r"(?m)^set .*(-\w*u|nounset)", outside):
            lines.append("set +u")
        opening = [f"cd {words.as_shell(self.at_start['PWD'])}"] * bool(outside)
        variable = draft.dialect.submit_variable
        if variable in names_in(outside) | needed:
            opening.append(words.as_export(variable, self.at_start[variable]))
        for key, texts in (("setup", [*draft.first_in_setup, *opening, *lines]), ("teardown", host.teardown)):
            if texts:
                draft.set(key, "\n".join(texts), kept[0].line or 1 if kept else 1)


def _expanded_in(text: str) -> set[str]:
    arithmetic = " ".join(re.findall(r"\(\(.*?(?:\)\)|(?=\n)|\Z)|\$\{.*?(?:\}|(?=\n)|\Z)", text))
    return set(re.findall(r"\$([A-Za-z_]\w*)", text)) | names_in(arithmetic)
