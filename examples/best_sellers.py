"""Write the products that nobody has ordered, and return the two that are in the most orders.

    kubereduce run examples/best_sellers.py --input examples/data/shop/orders.csv \\
        --param products=examples/data/shop/products.csv
"""

import kubereduce as kr


def main(job: kr.Job, products: str, n: int = 2) -> dict[str, int]:
    catalogue = job.read(products).key_by(lambda row: row["product"]).map_values(lambda row: row["category"])
    orders = job.read().key_by(lambda row: row["product"]).distinct()  # An export may hold a row twice.
    counts = orders.count_by_key().cache()
    catalogue.join(counts, how="anti").write()
    return dict(counts.join(catalogue, how="semi").top(n))
