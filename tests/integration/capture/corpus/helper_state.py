"""`main` rebinds, fills and patches what a helper module holds."""

import shop
from shop import Settings


def lazily(key, item):
    import shop

    yield key, (shop.price(item), getattr(shop, "".join(["FAC", "TOR"])), shop.label(item), Settings.currency)


def main(job):
    items = job.pairs(enumerate(["tea", "jam"]))
    before = items.map(lazily).collect()
    shop.FACTOR = 5
    shop.PRICES["jam"] = 4
    shop.label = str.upper
    Settings.currency = "EUR"
    return before, items.map(lazily).collect(), items.map(shop.priced).collect()
