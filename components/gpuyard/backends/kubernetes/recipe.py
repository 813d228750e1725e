"""What it takes to make a run from a CronJob. The CronJob carries it, so `up` can submit one too."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from gpuyard.plan.sweeps import Axis, count_of, point_at

ANNOTATION = "gpuyard/recipe"


@dataclass(frozen=True)
class Recipe:
    output: str
    axes: list[Axis]
    array: int | None
    after: list[str]
    helper_image: str | None
    max_parallel: int | None = None
    only_points: list[int] | None = None

    @classmethod
    def of(cls, cron_job: dict[str, Any]) -> Self:
        stored = json.loads(cron_job["metadata"]["annotations"][ANNOTATION])
        return cls(**stored | {"axes": [Axis(**axis) for axis in stored["axes"]]})

    def stored(self) -> str:
        """The first release hashed this text, so the fields that it lacked are there only if they are set."""
        later = ("max_parallel", "only_points")
        return json.dumps(
            {key: value for key, value in asdict(self).items() if value or key not in later}, sort_keys=True
        )

    @property
    def points(self) -> int:
        return len(self.only_points) if self.only_points else count_of(self.axes, self.array)

    def variables(self, point: int) -> dict[str, str]:
        number = self.only_points[point] if self.only_points else point
        values, folder = point_at(number, self.axes, self.array)
        index = {"ARRAY_INDEX": values.pop("ARRAY_INDEX", str(number))} if self.array or self.axes else {}
        return {"OUTPUT_DIR": "/".join(filter(None, (self.output, folder))), **values, **index}
