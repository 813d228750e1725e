"""Converts `module` commands to keys of a job and its cluster."""

from gpuyard.importer import words
from gpuyard.importer.draft import Draft
from gpuyard.importer.syntax import PLACEHOLDER, Statement
from gpuyard.importer.words import Known

_HARMLESS_ENDS = (
    ["||", "exit"],
    ["||", "exit", "1"],
    ["||", "true"],
    [">", "/dev/null", "2>&", "1"],
    ["2>", "/dev/null"],
)


def is_module_command(statement: Statement) -> bool:
    return statement.tokens[0].text in ("module", "ml")


def place(statement: Statement, known: Known, draft: Draft) -> bool:
    """Returns False if keys can't replace the command."""
    tokens = statement.tokens
    end = next((index for index, token in enumerate(tokens) if token.kind != "word"), len(tokens))
    if tokens[end:] and [token.text for token in tokens[end:]] not in _HARMLESS_ENDS:
        return False
    texts = [words.literal(field) for token in tokens[1:end] for field in words.fields(token.word, known)]
    given = [text for text in texts if text and text not in ("--force", "-q", "--quiet", "-s", "--silent")]
    if None in texts or not given or any(text.startswith("-") or PLACEHOLDER.search(text) for text in given):
        return False
    action, *names = given
    if tokens[0].text == "ml" and action not in ("load", "purge", "use", "unload", "list", "swap", "reset", "restore"):
        action, names = "load", given
    if action == "purge":
        draft.cluster["purge_modules"] = True
        if draft.keys.pop("modules", None):
            draft.note(statement.line, "This unloads the modules above it, so those are left out.")
    elif action == "use":
        draft.cluster.setdefault("module_paths", []).extend(names)
    elif action in ("load", "add"):
        for name in names:
            if name not in (*draft.site.modules, *draft.queue.modules):
                draft.add("modules", name, statement.line)
    return action in ("purge", "use", "load", "add")
