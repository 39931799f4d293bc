"""The types that hold no other value and cannot change."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

SCALAR_TYPES = frozenset({type(None), bool, int, float, str, bytes, Decimal, date, datetime, time, timedelta, UUID})
