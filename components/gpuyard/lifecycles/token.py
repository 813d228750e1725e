"""A random token that lives in the state, so it stays the same from one `up` to the next."""

import secrets

from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.provider.schema import TokenInputs, TokenState


class Token(Lifecycle[TokenInputs, TokenState]):
    inputs = TokenInputs

    def create(self, inputs: TokenInputs) -> TokenState:
        return TokenState(value=secrets.token_hex(24))
