"""The block in which a program declares its GPU work.

Some things are true only of a whole stack: what fits on a host, which containers are retired, which images nothing
uses. So the components only describe themselves, and the block's end checks and declares them all.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

import pulumi

from gpuyard.api.calls import in_python_words
from gpuyard.findings import GpuyardError, InputError
from gpuyard.resources.program import Declared, Program, declare
from gpuyard.spec.project import stack_of_program
from gpuyard.spec.written_in_python import Call


class Block:
    def __init__(self) -> None:
        self.file = stack_of_program(pulumi.get_project(), pulumi.get_stack())
        self.program = Program(reworded=in_python_words)
        self.declared: asyncio.Future[Declared] = asyncio.get_event_loop().create_future()
        self._calls: dict[tuple[str, str], Call] = {}

    def add(self, call: Call, group: str, name: str) -> None:
        """Refuses a `name` that its `group` has already."""
        if (first := self._calls.setdefault((group, name), call)) is not call:
            cause = f"`{name}` is declared already, at {first.file}:{first.line}."
            raise InputError(call.origin.error("duplicate-name", cause, "Give each its own name."))
        self.program.calls.append(call)

    def output(self, pick: Callable[[Declared], pulumi.Input[str] | None]) -> pulumi.Output[str | None]:
        """Returns an output that is resolved when the block ends."""
        declared: pulumi.Output[Declared] = pulumi.Output.from_input(self.declared)
        return cast("pulumi.Output[str | None]", declared.apply(pick))


_open: ContextVar[Block | None] = ContextVar("gpuyard.stack", default=None)


def block_around(call: Call) -> Block:
    block = _open.get()
    # An `apply` keeps the context of a block that has ended.
    if block is None or block.declared.done():
        cause = f"`{call.name}` is declared outside `with gpuyard.stack():`."
        raise pulumi.RunError(str(call.origin.error("no-stack", cause, "Move it into that block, and out of `apply`.")))
    return block


@contextmanager
def stack() -> Iterator[None]:
    """Holds all of a program's clusters, images and workloads. Those of the stack's file are declared with them.

    Its end applies the rules, and raises `pulumi.RunError` with every fault before anything reaches a cluster.
    """
    block = None
    try:
        block = Block()
        token = _open.set(block)
        try:
            yield
        finally:
            _open.reset(token)
        block.declared.set_result(declare(block.file, block.program))
    except BaseException as error:
        failure = _as_pulumi_shows_it(error)
        # Without this, whatever waits for an output would wait for ever.
        if block:
            block.declared.set_exception(failure)
            block.declared.exception()  # It is raised below, so asyncio needn't report it.
        if failure is error:
            raise
        raise failure from None


def _as_pulumi_shows_it(error: BaseException) -> BaseException:
    """Turns our errors into a RunError, which Pulumi shows without a traceback."""
    if isinstance(error, InputError):
        error = InputError(*map(in_python_words, error.findings))
    return pulumi.RunError(str(error)) if isinstance(error, GpuyardError) else error
