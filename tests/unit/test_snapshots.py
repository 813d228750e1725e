"""What is rendered and declared changes only on purpose. After such a change, run `python -m tests.snapshots.record`."""

import pytest

from tests.snapshots.record import EXPECTED, snapshot

NAMES = sorted(str(path.relative_to(EXPECTED)) for path in EXPECTED.rglob("*.txt"))


@pytest.fixture(scope="module")
def today():
    return snapshot()


def test_no_file_has_come_or_gone(today):
    assert sorted(today) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_its_bytes_are_as_recorded(today, name):
    assert today[name] == (EXPECTED / name).read_text()
