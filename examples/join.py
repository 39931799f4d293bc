"""Join orders to products, and add up the revenue of each category.

    kubereduce run examples/join.py --input examples/data/shop/orders.csv \\
        --param products=examples/data/shop/products.csv
"""

from operator import add, itemgetter

import kubereduce as kr


def revenue(product_id, sides):
    order, product = sides
    if product is None:
        kr.count("orders of unknown products")
    else:
        yield product["category"], order["quantity"] * product["cents"]


def main(job: kr.Job, products: str) -> None:
    orders = job.read(types={"quantity": int}).key_by(itemgetter("product"))
    catalogue = job.read(products, types={"cents": int}).key_by(itemgetter("product"))
    orders.join(catalogue, how="left").map(revenue).reduce_by_key(add).write()
