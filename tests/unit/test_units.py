import math
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuyard.backends.kubernetes.container import quantity
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.spec import units
from gpuyard.spec.base import BadValueError
from gpuyard.spec.units import GpuRequest
from tests.support.fuzzing import seeded


@pytest.mark.parametrize(
    ("parse", "texts", "expected"),
    [
        (units.parse_memory, ["90GB", "90G", "90 gb", "90Gi", "90GiB", "92160MB", "90\u00a0GB"], 90 * 1024),
        (units.parse_memory, ["1.5G", "1536m"], 1536),
        (units.parse_memory, ["500K"], 1),
        (units.parse_duration, ["4h", "240m", "4:00:00", "4 hours", "3h 60min", "0-04:00:00", "4H"], 4 * 3600),
        (units.parse_duration, ["1d12h", "1-12:00:00", "36:00:00", "1.5d"], 36 * 3600),
        (units.parse_cpus, [0.5, "500m", "0.50"], 0.5),
        (units.parse_gpus, [8, "8"], GpuRequest(8)),
        (units.parse_gpus, ["V100:8", "V100: 8"], GpuRequest(8, "V100")),
    ],
)
def test_spellings(parse, texts, expected):
    assert [parse(text) for text in texts] == [expected] * len(texts)


@pytest.mark.parametrize(
    ("parse", "text", "said"),
    [
        (units.parse_duration, 60, "Slurm would read 60 minutes, and PBS 60 seconds"),
        (units.parse_duration, "4:00", "4 hours 00 minutes, but Slurm and PBS would read 4 minutes"),
        (units.parse_memory, 16, "Slurm would read 16 MB, and PBS 16 bytes"),
        *((units.parse_duration, text, "not a time") for text in ("", "0h", "-1h", "1:99:00", "soon", "1 2h", True)),
        *((units.parse_memory, text, "not a size") for text in ("0GB", "-1GB", "1,5GB", "9 0GB", "GB")),
        *((units.parse_cpus, text, "not a number of CPUs") for text in (0, -1, "four", True, "0.1m")),
        *((units.parse_gpus, text, "not a number of GPUs") for text in (-1, 1.5, "V100", "gpu:v100:8", True)),
    ],
)
def test_refusals(parse, text, said):
    with pytest.raises(BadValueError, match=said):
        parse(text)


@settings(derandomize=True, database=None)
@given(st.integers(1, 10**8))
def test_what_is_printed_reads_back(amount):
    assert units.parse_memory(units.format_memory(amount)) == amount
    assert units.parse_duration(units.format_duration(amount)) == amount
    assert units.parse_duration(units.format_clock(amount)) == amount


def test_every_spelling_of_an_amount_is_that_amount():
    for rng in seeded("units") * 20:
        quarters, power = rng.randint(1, 4000), rng.randrange(4)
        unit = rng.choice([str.lower, str.upper, str])("KMGT"[power] + rng.choice(["", "B", "i", "iB"]))
        size = f"{quarters / 4:g}{rng.choice(['', ' '])}{unit}"
        assert units.parse_memory(size) == math.ceil(quarters / 4 * 1024 ** (power - 1)), size

        d, h, m, s = rng.randrange(30), rng.randrange(24), rng.randrange(60), rng.randrange(1, 60)
        words = [rng.choice(names.split()) for names in ("d day days", "h hr hours", "m min minutes", "s sec seconds")]
        space = rng.choice(["", " "])
        spelled = space.join(f"{n}{space}{word}" for n, word in zip((d, h, m, s), words, strict=True) if n)
        for time in (spelled, spelled.upper(), f"{d}-{h}:{m:02}:{s:02}", f"{d * 24 + h}:{m}:{s}"):
            assert units.parse_duration(time) == timedelta(d, s, hours=h, minutes=m).total_seconds(), time

        millis = rng.randint(1, 256_000)
        assert units.parse_cpus(f"{millis}m") == units.parse_cpus(millis / 1000) == millis / 1000
        mib = rng.randint(1, 2000) * 1024 ** rng.randrange(3)
        assert parse_quantity(quantity(mib)) == units.parse_memory(quantity(mib)) * 2**20 == mib * 2**20


@pytest.mark.parametrize(("one", "other"), [("1000m", 1), ("1.5Gi", "1536Mi"), ("1e3", "1k"), ("2E", "2e18")])
def test_kubernetes_quantities_are_amounts(one, other):
    assert parse_quantity(one) == parse_quantity(other)
