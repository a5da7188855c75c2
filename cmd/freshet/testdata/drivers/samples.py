"""A value of each type, and the checks that the Python clients share."""

import datetime as dt
import uuid
from decimal import Decimal

SAMPLES: dict[str, object] = {
    "boolean": True,
    "smallint": -32768,
    "integer": 2147483647,
    "bigint": -9223372036854775807,
    "real": 1.5,
    "double precision": 0.1,
    "numeric": Decimal("-123456789012345678901234567890.00001230"),
    "numeric(6,2)": Decimal("1234.50"),
    "text": "it's \\ \"é\" 水\n%s",
    "varchar(5)": "héllo",
    "char(3)": "ab ",
    "bytea": b"\x00\\\xff",
    "date": dt.date(1969, 7, 20),
    "time": dt.time(23, 59, 59, 999999),
    "timestamp": dt.datetime(2024, 2, 29, 1, 2, 3, 456789),
    "timestamptz": dt.datetime(2024, 2, 29, 1, 2, 3, 4, dt.timezone(dt.timedelta(hours=5, minutes=30))),
    "interval": dt.timedelta(days=-3, seconds=5, microseconds=1),
    "uuid": uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "jsonb": {"a": [1, None, "é"]},
    "json": {"b": True},
}


def comparable(name: str) -> str:
    """Returns the sample column as it can be compared: json has no equality."""
    return "one::jsonb" if name == "json" else "one"


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")
