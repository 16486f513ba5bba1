"""Writes, reads, joins and summarises a table of orders."""

import numpy as np
import pandas as pd

ROWS = 150_000
random = np.random.default_rng(1)
pd.DataFrame({
    "time": pd.date_range("2020-01-01", periods=ROWS, freq="min"),
    "customer": [f"customer {n}" for n in random.integers(500, size=ROWS)],
    "price": random.gamma(2, 10, ROWS),
}).to_csv("orders.csv", index=False)

orders = pd.read_csv("orders.csv", parse_dates=["time"])
orders["number"] = orders.customer.str.extract(r"(\d+)").astype(int)
totals = orders.groupby("customer").price.agg(["sum", "median", lambda p: p.nlargest(3).mean()])
joined = orders.merge(totals, on="customer").sort_values(["customer", "time"])
joined.pivot_table("price", joined.time.dt.date, "number").rolling(7).mean().to_json("weeks.json")
print(orders.set_index("time").price.resample("D").ohlc())
