"""Splits a shell script into its top-level statements. Nested ones are only skipped over."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from gpuyard import shell
from gpuyard.shell import PLACEHOLDER
from gpuyard.shell_syntax.words import HOME, Part, Word

_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECT = re.compile(r"&>>?|\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>](?!\())")
_OPERATOR = re.compile(r"&&|\|\||;;&?|;&|\|&|[;&|()\n]")
_VARIABLE = re.compile(rf"\$\{{({shell.NAME})\}}|\$({shell.NAME})|\$\((pwd)\)|`(pwd)`")
_PLAIN = re.compile(r"[\w./,+-]+")
_FLAT_CODE = re.compile(r"\$[0-9@*#?$!-]|`(?:\\.|[^`\\])*`", re.S)
_ANSI_STRING = re.compile(r"\$'(?:\\.|[^'\\])*'", re.S)
_ARITHMETIC = re.compile(r"\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "[[": "]]"} | dict.fromkeys(
    ("for", "while", "until", "select"), "done"
)
_BEFORE_A_COMMAND = {"if", "then", "else", "elif", "while", "until", "do", "{", "!", "time"}
_DEEPEST = 50


@dataclass(frozen=True)
class Token:
    kind: Literal["word", "redirect", "operator"]
    text: str
    start: int
    """This is an offset into the statement's text."""
    nested: bool
    word: Word = ()


@dataclass(frozen=True)
class Statement:
    line: int
    text: str
    tokens: tuple[Token, ...]
    unclosed: bool = False
    start: int = 0
    """This is an offset into the script."""

    @property
    def words(self) -> list[Word] | None:
        """This is None unless the statement is a single command with no redirection."""
        is_plain = not self.unclosed and all(token.kind == "word" and not token.nested for token in self.tokens)
        return [token.word for token in self.tokens] if is_plain else None


def statements(text: str, first_line: int = 1) -> list[Statement]:
    reader, found = _Reader(text), []
    line, counted = first_line, 0
    while reader.at < len(text):
        start, tokens, end = reader.statement()
        line, counted = line + text.count("\n", counted, start), start
        if tokens:
            found.append(Statement(line, text[start:end], tokens, reader.unclosed, start))
    return found


def single_quoted(text: str) -> list[range]:
    reader = _Reader(text)
    while reader.at < len(text):
        reader.statement()
    return reader.single_quoted


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.depth = text, 0, 0
        self.unclosed = False
        self.single_quoted: list[range] = []
        self.heredocs: list[str] = []

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def give_up(self) -> None:
        self.at, self.unclosed = len(self.text), True

    def statement(self, in_parentheses: bool = False) -> tuple[int, tuple[Token, ...], int]:
        """Returns the start, tokens and end. With `in_parentheses`, it reads up to the closing parenthesis."""
        self.take(_BLANK)
        start = end = self.at
        tokens: list[Token] = []
        closers, starts_command = [")"] * in_parentheses, True
        while self.take(_BLANK) and self.at < len(self.text):
            place, was_nested = self.at, bool(closers)
            kind, word = self.token(tokens[-1] if tokens else None)
            text = self.text[place : self.at]
            if text == "\n":
                end = self.at if self.skip_heredocs() else end
                if not closers and not (tokens and tokens[-1].text in ("&&", "||", "|", "|&")):
                    break
                starts_command = True
                continue
            if text == ";" and not closers and not self.heredocs:
                break
            names_a_function = len(tokens) > 1 and tokens[-2].text == "function"
            _nest(closers, text, starts_command or names_a_function)
            starts_command = kind == "operator" or (starts_command and text in _BEFORE_A_COMMAND)
            tokens.append(Token(kind, text, place - start, was_nested or bool(closers), word))
            end = self.at
            if not closers and (in_parentheses or (text == "&" and not self.heredocs)):
                break
        self.unclosed |= bool(closers)
        return start, tuple(tokens), end - self.text.endswith("\n", start, end)

    def token(self, previous: Token | None) -> tuple[Literal["word", "redirect", "operator"], Word]:
        if arithmetic := self.take(_ARITHMETIC):
            return "word", (Part("code", arithmetic[0]),)
        if not PLACEHOLDER.match(self.text, self.at) and self.take(_REDIRECT):
            return "redirect", ()
        if self.take(_OPERATOR):
            return "operator", ()
        word = self.word()
        if previous and previous.kind == "redirect" and previous.text.lstrip("0123456789") in ("<<", "<<-"):
            self.heredocs.append("".join(part.text for part in word))
        return "word", word

    def skip_heredocs(self) -> bool:
        """A here-document that is never closed ends with the file, as in bash."""
        labels, self.heredocs = self.heredocs, []
        for label in labels:
            closing = re.compile(rf"^\t*{re.escape(label)}$\n?", re.M).search(self.text, self.at)
            self.at = closing.end() if closing else len(self.text)
        return bool(labels)

    def word(self) -> Word:
        parts: list[Part] = []
        start = self.at
        while self.at < len(self.text):
            character, so_far = self.text[self.at], self.text[start : self.at]
            if placeholder := self.take(PLACEHOLDER):
                parts.append(Part("text", placeholder[0], True))
            elif self.text.startswith(("<(", ">("), self.at) or (character == "(" and so_far.endswith("=")):
                parts.append(self.parenthesised(False))
            elif character in " \t\n;&|()<>":
                break
            elif character == "'":
                parts.append(self.single_quotes())
            elif character == '"':
                parts += self.double_quotes()
            elif character == "~" and self.is_home(so_far):
                self.at += 1
                parts.append(HOME)
            else:
                parts += self.piece(False)
        return _joined(parts)

    def is_home(self, so_far: str) -> bool:
        stands_alone = self.text[self.at + 1 : self.at + 2] in "/: \t\n;"
        return stands_alone and bool(re.fullmatch(rf"|{shell.NAME}=(.*:)?", so_far))

    def single_quotes(self) -> Part:
        start, end = self.at + 1, self.text.find("'", self.at + 1)
        if end < 0:
            self.give_up()
            return Part("text", self.text[start:], True)
        self.at = end + 1
        self.single_quoted.append(range(start, end))
        return Part("text", self.text[start:end], True)

    def double_quotes(self) -> list[Part]:
        self.at += 1
        parts: list[Part] = []
        while not self.text.startswith('"', self.at):
            if self.at >= len(self.text):
                self.give_up()
                return parts
            parts += self.piece(True)
        self.at += 1
        return parts or [Part("text", "", True)]

    def piece(self, quoted: bool) -> list[Part]:
        """Reads a run of plain text, an escape or an expansion."""
        if plain := self.take(_PLAIN):
            return [Part("text", plain[0], quoted)]
        if variable := self.take(_VARIABLE):
            return [Part("variable", variable[1] or variable[2] or "PWD", quoted)]
        if code := self.take(_FLAT_CODE) or (None if quoted else self.take(_ANSI_STRING)):
            return [Part("code", code[0], quoted)]
        two = self.text[self.at : self.at + 2]
        if two in ("$(", "${"):
            return [self.parenthesised(quoted) if two == "$(" else self.braced(quoted)]
        if two[0] == "\\" and two[1:] and (not quoted or two[1] in '$`"\\\n'):
            self.at += 2
            return [] if two[1] == "\n" else [Part("text", two[1], True)]
        self.at += 1
        return [Part("text", two[0], quoted)]

    def parenthesised(self, quoted: bool) -> Part:
        start, self.at = self.at, self.text.index("(", self.at)
        self.depth += 1
        if self.depth > _DEEPEST:
            self.give_up()
        elif not self.take(_ARITHMETIC):
            self.at += 1
            self.statement(in_parentheses=True)
        self.depth -= 1
        return Part("code", self.text[start : self.at], quoted)

    def braced(self, quoted: bool) -> Part:
        start, unmatched = self.at, 0
        for brace in re.compile(r"\\.|\$\{|\}").finditer(self.text, start):
            unmatched += {"${": 1, "}": -1}.get(brace[0], 0)
            if not unmatched:
                self.at = brace.end()
                break
        else:
            self.give_up()
        return Part("code", self.text[start : self.at], quoted)


def _nest(closers: list[str], text: str, starts_command: bool) -> None:
    if text == "(" or (starts_command and text in _CLOSERS):
        closers.append(_CLOSERS.get(text, ")"))
    elif closers and text == closers[-1] and (starts_command or text in (")", "]]")):
        closers.pop()


def _joined(parts: list[Part]) -> Word:
    joined: list[Part] = []
    for (kind, quoted), run in groupby(parts, lambda part: (part.kind, part.quoted)):
        alike = list(run)
        joined += [Part(kind, "".join(part.text for part in alike), quoted)] if kind == "text" else alike
    return tuple(joined)
