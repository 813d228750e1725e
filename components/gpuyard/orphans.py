"""A Pulumi that is killed leaves its plugins running, so ours watch for that."""

import os
import threading
import time
from collections.abc import Callable


def when_orphaned(action: Callable[[], object]) -> None:
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        action()

    threading.Thread(target=watch, daemon=True).start()
