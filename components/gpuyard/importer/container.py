"""Converts the image and the options of a container command to keys."""

import re

from gpuyard.importer import words
from gpuyard.importer.draft import STAND_IN, Draft
from gpuyard.importer.launch import Launch
from gpuyard.importer.syntax import PLACEHOLDER
from gpuyard.importer.words import Part, Word
from gpuyard.spec.images import Reference

ENV_PREFIX = "APPTAINERENV_"
_NOT_PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "HOME")
_TAKE_A_PATH = ("--overlay", "--env-file", "--workdir", "--home")


class Container:
    def __init__(self, draft: Draft, line: int, folder: Word, set_by_script: set[str]) -> None:
        self.draft, self.line, self.folder, self.set_by_script = draft, line, folder, set_by_script
        self.setup: list[str] = []
        """These lines compute on the host the values that a key can't express."""

    def computed(self, word: Word, purpose: str) -> Part:
        taken = sum(line.startswith(f"export {purpose}_") for line in self.setup)
        name = f"{purpose}_{taken + 1}"
        self.setup.append(words.as_export(name, word))
        self.draft.note(self.line, f"`{words.as_shell(word)}` needs the node's shell, so `setup` puts it in {name}.")
        return Part("variable", name, True)

    def path(self, word: Word) -> str:
        """A path that starts with a command's output is taken to be a full one."""
        word = words.below(self.folder, word)
        return words.as_path(word) or f"${self.computed(word, 'SCRIPT_PATH').text}"

    def image(self, word: Word, instead: str | None) -> None:
        draft, line, text = self.draft, self.line, words.literal(word) or ""
        full = words.below(self.folder, word)
        path = words.as_path(full)
        if not word or PLACEHOLDER.search(words.outline(word)):
            stand_in = instead or draft.stand_in_image
            draft.set("image", stand_in, line)
            why = "The image is a placeholder" if word else "The script names no image, and a job needs one"
            draft.note(line, f"{why}: {stand_in} stands in." + " Set `image`, or give --image." * (not instead))
        elif text.startswith("docker://") and Reference.parse(text):
            draft.set("image", text, line)
        elif path and "://" not in path and not words.variables(full) & self.set_by_script:
            listed = [name for name, known in draft.site.images.items() if known == path]
            draft.set("image", listed[0] if listed else path, line)
            for name in sorted(words.variables(full) - {"HOME", "USER"}):
                draft.note(line, f"The image's path needs {name}, which the script never sets. The node must have it.")
        else:
            draft.set("image", f"/{STAND_IN}/chosen-in-setup.sif", line)
            self.setup.append(f"GPUYARD_IMAGE={words.as_shell(word if '://' in words.outline(word) else full)}")
            draft.note(
                line, "Only the running script knows this image, so `setup` chooses it, and `image` is a stand-in."
            )

    def binds(self, listed: Word) -> None:
        for bind in filter(None, words.split(listed, ",")):
            source, target, mode = (*words.split(bind, ":", 2), (), ())[:3]
            start = self.path(source)
            end = self.path(target) if target else start
            self.draft.add("mounts", f"{start}:{end}{':ro' * (words.outline(mode) == 'ro')}", self.line)
            if words.outline(mode) not in ("", "ro", "rw"):
                self.draft.note(self.line, f"A mount has no option `{words.as_source(mode)}`, so that is left out.")

    def start_in(self, folder: Word) -> None:
        """Also mounts the folder, since the runtime would have mounted the one that it was called in."""
        path = self.path(folder)
        self.draft.keys.setdefault("workdir", path)
        targets = [mount.split(":")[1] for mount in self.draft.keys.get("mounts", ())]
        if not re.match(r"~|/$", path) and path not in targets:
            self.draft.add("mounts", f"{path}:{path}", self.line)

    def options(self, launch: Launch) -> None:
        draft = self.draft
        for name, value in launch.runtime_options:
            if name == "--bind" and value:
                self.binds(value)
            elif name in ("--pwd", "--cwd") and value:
                draft.set("workdir", self.path(value), self.line)
            elif name == "--env" and (pairs := _pairs(value or ())):
                launch.variables += [(ENV_PREFIX * (key in _NOT_PASSED_ON) + key, text) for key, text in pairs]
            elif name == "--rocm":
                draft.cluster["gpu_flag"] = "rocm"
            elif name in ("--cleanenv", "--containall"):
                draft.note(self.line, f"`{name}` can't clear the variables here: the job needs those of gpuyard.")
                if name == "--containall":
                    draft.cluster.setdefault("runtime_options", []).extend(["--contain", "--pid", "--ipc"])
            elif name != "--nv" or not draft.gpus:
                self.other_option(name, value)
        if launch.action and draft.gpus and not launch.priority[1]:
            draft.note(self.line, "Without `--nv` the container may not see its GPUs, so gpuyard adds that.")

    def other_option(self, name: str, value: Word | None) -> None:
        if value and name in _TAKE_A_PATH:
            name += f"={self.path(value).replace('~', '${HOME}', 1)}"
        elif value:
            path = words.as_path(value) or f"${self.computed(value, 'SCRIPT_OPTION').text}"
            name += f"={re.sub('^~', '${HOME}', path)}"
        if name not in self.draft.site.runtime_options:
            self.draft.cluster.setdefault("runtime_options", []).append(name)
            self.draft.note(
                self.line, f"`{name}` has no key of its own, so it goes to the cluster's `runtime_options`."
            )


def _pairs(listed: Word) -> list[tuple[str, Word]]:
    pairs: list[tuple[str, Word]] = []
    for item in words.split(listed, ","):
        if pair := words.assignment(item):
            pairs.append(pair)
        elif pairs:
            pairs[-1] = (pairs[-1][0], (*pairs[-1][1], *words.plain(","), *item))
    return pairs
