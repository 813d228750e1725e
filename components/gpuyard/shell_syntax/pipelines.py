"""Finds a script's pipelines and the lists that `&&` and `||` make of them, at any depth."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from gpuyard.shell_syntax.statements import Statement, Token, statements

_SEPARATORS = (";", "&", "\n")
_ENDS_OF_A_CASE = (";;", ";&", ";;&")
_END = Token("operator", "", 0, False)


@dataclass(frozen=True)
class Command:
    start: int
    end: int
    words: tuple[Token, ...]
    """A compound command has none. Redirections are left out."""


@dataclass(frozen=True)
class Chain:
    """Pipelines with `&&` or `||` between them."""

    pipelines: list[list[Command]]
    operators: list[str]
    is_asked: bool
    """Its status is a question's answer, as after `if` or `!`, or it runs in the background."""
    is_in_a_function: bool


class _UnreadableError(Exception):
    pass


def chains(text: str) -> list[Chain]:
    """A statement that can't be read is left out."""
    found = []
    for statement in statements(text):
        parser = _Parser(statement)
        try:
            parser.sequence(("",), False)
        except (_UnreadableError, RecursionError):
            continue
        found += [] if statement.unclosed else parser.found
    return found


class _Parser:
    def __init__(self, statement: Statement) -> None:
        self.found: list[Chain] = []
        self.tokens: list[Token] = []
        self.at = self.end = self.functions = 0
        after = 0
        for token in statement.tokens:
            if "\n" in statement.text[after : token.start].replace("\\\n", ""):
                self.tokens.append(Token("operator", "\n", 0, False))
            self.tokens.append(replace(token, start=statement.start + token.start))
            after = token.start + len(token.text)

    def ahead(self, count: int = 0) -> Token:
        return self.tokens[self.at + count] if self.at + count < len(self.tokens) else _END

    def take(self) -> Token:
        if (token := self.ahead()) is _END:
            raise _UnreadableError
        self.at, self.end = self.at + 1, token.start + len(token.text)
        return token

    def skip(self, texts: Collection[str]) -> None:
        while self.ahead().text in texts:
            self.take()

    def skip_past(self, text: str) -> None:
        while self.take().text != text:
            pass

    def sequence(self, ends: Collection[str], is_asked: bool) -> str:
        """Reads commands up to one of the `ends`, which it takes and returns."""
        while True:
            self.skip(_SEPARATORS)
            if self.ahead().text in ends:
                return "" if self.ahead() is _END else self.take().text
            self.chain(is_asked)

    def chain(self, is_asked: bool) -> None:
        pipelines, operators = [], []
        while True:
            is_asked |= self.ahead().text == "!"
            self.skip(("!", "time", "-p"))
            pipelines.append([self.command(is_asked)])
            while self.ahead().text in ("|", "|&"):
                self.take()
                self.skip(("\n",))
                pipelines[-1].append(self.command(is_asked))
            if self.ahead().text not in ("&&", "||"):
                break
            operators.append(self.take().text)
            self.skip(("\n",))
        self.found.append(Chain(pipelines, operators, is_asked or self.ahead().text == "&", bool(self.functions)))

    def command(self, is_asked: bool) -> Command:
        start, is_compound = self.ahead().start, self.compound(is_asked)
        words, first = [], self.at
        while self.ahead().kind != "operator" and not (is_compound and self.ahead().kind == "word"):
            if (token := self.take()).kind == "redirect":
                self.take()
            else:
                words.append(token)
        if not is_compound and self.at == first:
            raise _UnreadableError
        return Command(start, self.end, tuple(words))

    def compound(self, is_asked: bool) -> bool:
        opener = self.ahead().text
        if opener == "function" or (self.ahead(1).text, self.ahead(2).text) == ("(", ")"):
            self.function()
        elif opener == "if":
            self.conditional(is_asked)
        elif opener in ("while", "until", "for", "select"):
            self.take()
            if opener in ("while", "until"):
                self.sequence(("do",), True)
            else:
                self.skip_past("do")
            self.sequence(("done",), is_asked)
        elif opener == "case":
            self.cases(is_asked)
        elif opener == "[[":
            self.skip_past("]]")
        elif opener in ("{", "("):
            self.take()
            self.sequence(("}" if opener == "{" else ")",), is_asked)
        else:
            return False
        return True

    def function(self) -> None:
        self.skip(("function",))
        self.take()
        if self.ahead(1).text == ")":
            self.skip_past(")")
        self.skip(("\n",))
        self.functions += 1
        self.command(False)
        self.functions -= 1

    def conditional(self, is_asked: bool) -> None:
        word = self.take().text
        while word != "fi":
            if word != "else":
                self.sequence(("then",), True)
            word = self.sequence(("elif", "else", "fi"), is_asked)

    def cases(self, is_asked: bool) -> None:
        self.skip_past("in")
        while True:
            self.skip(("\n",))
            if self.ahead().text == "esac":
                self.take()
                return
            self.skip_past(")")
            if self.sequence((*_ENDS_OF_A_CASE, "esac"), is_asked) == "esac":
                return
