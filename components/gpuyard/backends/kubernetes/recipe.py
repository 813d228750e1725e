"""What it takes to make a run from a CronJob. The CronJob carries it, so `up` can submit one too."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from gpuyard.plan.sweeps import Axis, folder_of

ANNOTATION = "gpuyard/recipe"


@dataclass(frozen=True)
class Recipe:
    output: str
    axes: list[Axis]
    array: int | None
    after: list[str]
    helper_image: str | None

    @classmethod
    def of(cls, cron_job: dict[str, Any]) -> Self:
        stored = json.loads(cron_job["metadata"]["annotations"][ANNOTATION])
        return cls(**stored | {"axes": [Axis(**axis) for axis in stored["axes"]]})

    def stored(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @property
    def points(self) -> int:
        return (self.array or 1) * math.prod(len(axis.values) for axis in self.axes)

    def variables(self, point: int) -> dict[str, str]:
        chosen = [(axis, point // axis.stride % len(axis.values)) for axis in self.axes]
        index = str(point % (self.array or self.points))
        folders = [self.output, folder_of(axis.labels[n] for axis, n in chosen), index if self.array else ""]
        found = {"OUTPUT_DIR": "/".join(filter(None, folders))} | {axis.name: axis.values[n] for axis, n in chosen}
        return found | ({"ARRAY_INDEX": index} if self.array or self.axes else {})
