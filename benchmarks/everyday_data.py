"""Seeded input for the everyday jobs, as untidy as the real thing."""

import functools
import itertools
import json
import string
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.cache import Data

FILES = 4
START, SPAN = 1_704_067_200, 90 * 86_400  # The first quarter of 2024.

COMMON = ["the", "of", "and", "to", "a", "in", "is", "it", "that", "was", "for", "on", "with", "don't", "I"]
FOREIGN = ["café", "naïve", "Straße", "Zürich", "señor", "λόγος", "Москва", "東京", "\N{EM DASH}", "“so”"]
PAGES = ["/", "/about", "/static/site.css", "/static/app.js", "/static/logo.png", "/search?q=red+shoes", "/login"]
REFERRERS = ["-", "-", "https://www.example.com/", "https://search.example.org/?q=shoes", "http://example.net:8080/a"]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_2 like Mac OS X) AppleWebKit/605.1.15 Version/17.2 Safari/604.1",
    "Mozilla/5.0 (compatible; ExampleBot/2.1)",
    "curl/8.4.0",
]
MARKETS = [("DE", "EUR"), ("FR", "EUR"), ("US", "USD"), ("us ", "USD"), ("GB", "GBP"), ("JP", "JPY"), ("CH", "CHF")]
CATEGORIES = ["Books", "Toys", "Electronics", '"Home, garden"', "Clothing", "Café"]


def _popular(random: Random, choices: int) -> int:
    return int(random.random() ** 3 * choices)


def _moment(random: Random) -> datetime:
    return datetime.fromtimestamp(START + random.randrange(SPAN), UTC)


def _prose(random: Random) -> Iterator[str]:
    spelling = Random(0)
    words = ["".join(spelling.choices(string.ascii_lowercase, k=spelling.randint(3, 9))) for _ in range(30_000)]
    words = [*COMMON, *words[:300], *FOREIGN, "1984", "3.14", *words[300:]]
    frequencies = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        clauses = (random.choices(words, cum_weights=frequencies, k=random.randint(3, 9)) for _ in range(2))
        sentence = random.choice([" ", ", ", ", ", "; "]).join(map(" ".join, clauses))
        yield sentence[0].upper() + sentence[1:] + random.choice("....?!") if random.random() < 0.95 else ""


def _access_log(random: Random) -> Iterator[str]:
    while True:
        client, item = _popular(random, 20_000), _popular(random, 2000)
        url = random.choice([random.choice(PAGES), f"/products/{item}", f"/api/items/{item}?fields=all"])
        status = random.choices([200, 304, 404, 500], [88, 7, 4, 1])[0]
        line = (
            f"10.{client % 7}.{client // 250}.{client % 250} - - [{_moment(random):%d/%b/%Y:%H:%M:%S %z}] "
            f'"{"GET" if random.random() < 0.9 else "POST"} {url} HTTP/1.1" {status} '
            f'{"-" if status == 304 else random.randrange(50_000)} "{random.choice(REFERRERS)}" '
            f'"{random.choice(AGENTS)}"'
        )
        yield line if random.random() < 0.999 else line[: random.randrange(60)]


def _orders(random: Random) -> Iterator[str]:
    yield "order_id,date,customer,country,currency,category,quantity,price,discount,status"
    while True:
        yield (
            f"{random.getrandbits(32):08x},{_moment(random).date()},C{_popular(random, 30_000):05},"
            f"{','.join(random.choice(MARKETS))},{random.choice(CATEGORIES)},{1 + _popular(random, 9)},"
            f"{random.lognormvariate(3.3, 1):.2f},{random.choice(['', '', '', '0.1', '0.25'])},"
            f"{random.choices(['delivered', 'shipped', 'cancelled'], [80, 15, 5])[0]}"
        )


def _events(random: Random) -> Iterator[str]:
    while True:
        user = _popular(random, 10_000)
        event: dict[str, object] = {
            "ts": START + random.randrange(SPAN),
            "type": random.choices(["view", "click", "purchase", "error"], [60, 25, 10, 5])[0],
            "user": {"id": user, "plan": ("free", "free", "pro", "team")[user % 4]},
            "page": f"/products/{_popular(random, 500)}",
            "latency_ms": round(random.lognormvariate(4, 0.7), 1) if random.random() < 0.95 else None,
        }
        if random.random() < 0.9:
            event["device"] = {"os": random.choice(["iOS", "Android", "Windows", "Linux"]), "mobile": user % 3 > 0}
        if event["type"] == "purchase":
            skus = [_popular(random, 3000) for _ in range(random.randint(1, 4))]
            event["items"] = [{"sku": f"SKU-{n}", "quantity": random.randint(1, 3), "cents": 99 + n} for n in skus]
        if event["type"] == "error":
            payload = json.dumps({"code": f"E{_popular(random, 40)}", "retry": random.random() < 0.5})
            event["payload"] = payload if random.random() < 0.98 else payload[:10]
        yield json.dumps(event)


def _edges(random: Random) -> Iterator[str]:
    yield "# source, target and weight"
    while True:
        yield f"{1_000_000 + _popular(random, 50_000)}\t{1_000_000 + _popular(random, 50_000)}\t{random.random():.6f}"


def _write(
    lines: Callable[[Random], Iterator[str]], extension: str, megabytes: int, folder: Path, scale: float
) -> None:
    for index in range(FILES):
        source, left = lines(Random(index)), megabytes * 1e6 * scale / FILES
        with (folder / f"part-{index}.{extension}").open("wb") as file:
            while left > 0:
                left -= file.write(f"{next(source)}\n".encode())


def _data(name: str, lines: Callable[[Random], Iterator[str]], extension: str, megabytes: int) -> Data:
    return Data(f"everyday-{name}", functools.partial(_write, lines, extension, megabytes))


PROSE = _data("prose", _prose, "txt", 20)
ACCESS_LOG = _data("access-log", _access_log, "log", 60)
ORDERS = _data("orders", _orders, "csv", 30)
EVENTS = _data("events", _events, "jsonl", 50)
EDGES = _data("edges", _edges, "txt", 20)
