"""Jobs over a CSV file of orders, whose rows arrive as dicts of strings."""

import heapq
import statistics
from collections.abc import Iterable, Iterator
from datetime import date

EURO_RATES = {"EUR": 1.0, "USD": 0.92, "GBP": 1.17, "JPY": 0.0061}


def revenue(path, row):
    if row["status"] != "cancelled":
        yield row["category"], int(row["quantity"]) * float(row["price"])


def rounded_sum(category, amounts):
    yield category, round(sum(amounts), 2)


def in_euros(order: dict[str, str]) -> float:
    discount = float(order["discount"] or 0)
    return float(order["price"]) * (1 - discount) * EURO_RATES.get(order["currency"], 1.0)


def monthly(path: str, order: dict[str, str]) -> Iterator[tuple[tuple[str, str], float]]:
    """Prices in euros, by country and month."""
    yield (order["country"].strip().upper(), order["date"][:7]), in_euros(order)


def summary(key: tuple[str, str], prices: Iterable[float]) -> Iterator[tuple[tuple[str, str], dict[str, float]]]:
    values = list(prices)
    yield key, {"orders": len(values), "min": min(values), "max": max(values), "mean": sum(values) / len(values)}


def spending(path, row):
    yield row["country"], (float(row["price"]), row["order_id"])


def top_three(country, orders):
    for price, order_id in heapq.nlargest(3, orders):
        yield country, (order_id, price)


def by_weekday(path, row):
    day = date.fromisoformat(row["date"])
    yield day.weekday(), float(row["price"])


def median(weekday, prices):
    yield weekday, statistics.median(prices)


def price_band(path, row):
    price = float(row["price"])
    if price < 10:
        band = "under 10"
    elif price < 100:
        low = int(price // 10) * 10
        band = f"{low} to {low + 9}"
    else:
        band = "100 and over"
    yield band, 1


JOBS = {
    "revenue": (revenue, rounded_sum),
    "monthly-summary": (monthly, summary),
    "latest-order": (lambda _, row: [(row["customer"], row["date"])], lambda customer, days: [(customer, max(days))]),
    "top-orders": (spending, top_three),
    "weekday-median": (by_weekday, median),
    "price-bands": (price_band, lambda band, ones: [(band, len(list(ones)))]),
}
