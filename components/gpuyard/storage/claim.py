"""A stack's claim to its name in a folder. Two stacks of one name would take each other's files for their own."""

import secrets
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote.transport import Transport

CLAIMS = ".gpuyard/stacks"
OTHER_FILE = "whose stack file has another `encryptionsalt` or `encryptedkey`"
GIVE_UP = "To give it up, run `pulumi stack rm --force --preserve-config`."


@dataclass(frozen=True)
class Claim:
    """The claim is a file of one line: the Unix user, a colon, and the stack's fingerprint."""

    transport: Transport
    folder: str
    stack: str
    fingerprint: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{CLAIMS}/{short_hash(self.stack)}"

    def confirm(self, claimed_as: str | None) -> bool:
        """Returns whether the claim exists. `claimed_as`, the fingerprint in the state, lets any Unix user in."""
        return self._refuse_foreign("", claimed_as) is not None

    def take(self, claimed_as: str | None) -> None:
        draft = shell.quote(f"{self.folder}/{CLAIMS}/.{secrets.token_hex(8)}")
        write = (
            f'mkdir -p "${{claim%/*}}" && trap {shell.quote(f"rm -f {draft}")} EXIT &&\n'
            f'echo "$me:{self.fingerprint}" | cat >{draft}'
        )
        # A link fails if another stack got there just now. Not every file system has links.
        first = f'{{ ln {draft} "$claim" 2>/dev/null || [ -e "$claim" ] || mv {draft} "$claim"; }}'
        if (
            self._refuse_foreign(f'[ -e "$claim" ] || {{ {write} && {first}; }} || exit', claimed_as)
            != self.fingerprint
        ):
            self._refuse_foreign(f'{write} && mv -f {draft} "$claim" || exit', None)

    def release(self) -> str:
        """Returns shell that removes the claim, unless the stack still has files there, as after a cluster's rename."""
        records = shell.join(f"{self.folder}/.gpuyard/{name}" for name in ("owners", "made"))
        return f"grep -rqsxF -e {shell.quote(self.stack)} {records} || rm -f {shell.quote(self.path)}"

    def give_way_to(self, successor: "Claim") -> None:
        """Removes the claim after a change of folder or stack name, unless a link makes the two claims one file."""
        own = shell.quote(self.path)
        self.transport.run_short(f"[ {own} -ef {shell.quote(successor.path)} ] || rm -f {own}")

    def is_anothers(self) -> bool:
        return self._holder("")[2] not in (None, self.fingerprint)

    def _holder(self, first: str) -> tuple[str, str, str | None]:
        """Runs the shell `first`, then returns our Unix user, and the user and fingerprint in the claim."""
        script = f'claim={shell.quote(self.path)} me=$(id -un 2>/dev/null)\n{first}\necho "$me:"\n'
        result = self.transport.run_short(script + '[ ! -e "$claim" ] || cat "$claim"')
        if result.status:
            cause = f"{self.path} on {self.transport.address} can't be used: {result.tail()}"
            raise GpuyardError(cause, "Check the cluster's `dir`, your rights there, and your quota.")
        me, _, line = result.text.partition(":\n")
        user, _, fingerprint = line.strip().rpartition(":")
        return me, user, fingerprint if line else None

    def _refuse_foreign(self, first: str, claimed_as: str | None) -> str | None:
        me, user, found = self._holder(first)
        is_same_file = found in (self.fingerprint, claimed_as)
        if found is None or (is_same_file and (user == me or claimed_as is not None)):
            return found
        whose = f"of the user {user}" if user != me else OTHER_FILE
        cause = f"{self.folder} on {self.transport.address} is used by another stack named {self.stack}, {whose}."
        other = "Set `gpuyard:owner`, and give the cluster another `dir`." if claimed_as is None else GIVE_UP
        fix = f"{other} If those files are yours, take them over: remove {self.path} there, and run `pulumi up`."
        raise GpuyardError(f"{cause} It was left alone.", fix)
