"""qsub's options and a script's directives, refused where the recordings show that qsub refuses them."""

import getopt
import re
import shlex
from dataclasses import dataclass, field

from .recordings import RecordedError

_LETTERS = "A:hIj:J:k:l:m:M:N:o:P:q:r:v:W:"
_LEGAL = {
    "N": (r"[A-Za-z0-9_.+-]+", "name-slash"),
    "o": (r"[^:]+", "directive-colon-in-o"),
    "j": ("oe|eo|n", "join-bad"),
    "m": ("n|[abej]+", "mail-commas"),
    "J": (r"\d+-\d+(:\d+)?(%\d+)?", "array-5"),
    "W": (r"block=true|depend=after(ok|any)(:\d+(\[\])?(\.[\w-]+)?)+", "depend-name"),
}


@dataclass
class Options:
    flags: dict = field(default_factory=dict)
    resources: dict = field(default_factory=dict)
    attributes: dict = field(default_factory=dict)

    def add(self, pairs):
        for flag, value in ((option[1], value) for option, value in pairs):
            if flag in _LEGAL and not re.fullmatch(_LEGAL[flag][0], value):
                raise RecordedError(_LEGAL[flag][1])
            if flag == "l":
                for item in split_outside_quotes(value, ","):
                    self.resources.setdefault(item.partition("=")[0], item.partition("=")[2])
            elif flag == "W":
                self.attributes.update([value.split("=", 1)])
            else:
                self.flags[flag] = value

    def over(self, other):
        return Options(other.flags | self.flags, other.resources | self.resources, other.attributes | self.attributes)

    def indices(self):
        """Of an array; none for any other job."""
        if "J" not in self.flags:
            return []
        first, last, *step = map(int, re.split("[-:]", self.flags["J"].partition("%")[0]))
        if last <= first:
            raise RecordedError("array-1-1")
        if last - first >= 10000:
            raise RecordedError("array-0-10000")
        return list(range(first, last + 1, *step))

    def variables(self, submitter):
        found = {}
        for item in split_outside_quotes(self.flags["v"], ",") if "v" in self.flags else ():
            name, has_value, value = item.partition("=")
            if not has_value and name not in submitter:
                raise RecordedError("v-unset-variable")
            found[name] = value.strip("'\"") if has_value else submitter[name]
        return found

    def check(self):
        if len(self.flags.get("N", "")) > 230:
            raise RecordedError("name-231")
        if self.indices() and self.flags.get("r") == "n":
            raise RecordedError("array-not-rerunnable")
        if "j" in self.flags.get("m", "") and not self.indices():
            raise RecordedError("mail-j-no-array")


def split_outside_quotes(text, separator):
    return re.findall(rf"""((?:"[^"]*"|'[^']*'|[^{separator}])*){separator}""", text + separator)


def of_command(arguments):
    """The options, and the words that follow them."""
    try:
        pairs, rest = getopt.getopt(arguments, _LETTERS)
    except getopt.GetoptError:
        raise RecordedError("option-after-script") from None
    options = Options()
    options.add(pairs)
    return options, rest


def of_script(text):
    if "\r\n" in text:
        raise RecordedError("directive-crlf")
    options = Options()
    for line in map(str.lstrip, text.split("\n")):
        if line and not line.startswith("#"):
            break
        if line.startswith("#PBS"):
            options.add(_directive(line.removeprefix("#PBS").lstrip()))
    return options


def _directive(line):
    try:
        pairs, rest = getopt.getopt(shlex.split(line), _LETTERS)
    except ValueError:
        raise RecordedError("directive-comment-apostrophe") from None
    except getopt.GetoptError as error:
        if "requires argument" in error.msg:
            raise RecordedError("name-missing", ("'N'", f"'{error.opt}'"), ("-N", f"-{error.opt}")) from None
        raise RecordedError("directive-unknown-option", ("'y'", f"'{error.opt}'"), ("-y 1", line)) from None
    if rest:
        raise RecordedError("name-space", ("-N my job", line))
    return pairs
