"""Join orders to products, and add up the revenue of each category.

    kubereduce run examples/join.py --input examples/data/shop/orders.csv \\
        --param products=examples/data/shop/products.csv
"""

from operator import add

import kubereduce as kr


def by_product(path, row):
    yield row["product"], row


def revenue(product_id, sides):
    order, product = sides
    if product is None:
        kr.count("orders of unknown products")
    else:
        yield product["category"], order["quantity"] * product["cents"]


def main(job: kr.Job, products: str) -> None:
    orders = job.read(types={"quantity": int}).map(by_product)
    catalogue = job.read(products, types={"cents": int}).map(by_product)
    orders.join(catalogue, how="left").map(revenue).reduce_by_key(add).write()
