"""The web shop of docs/tutorial.md. One of its pages is slow."""

from flask import Flask

app = Flask(__name__)

PRODUCTS = [{"id": n, "name": f"Product {n}", "price": 5 + n % 40} for n in range(200)]
ORDERS = [{"customer": f"user{n % 3000}@example.com", "product": n % 200} for n in range(6000)]


def total_revenue(orders):
    return sum(PRODUCTS[order["product"]]["price"] for order in orders)


def count_customers(orders):
    seen = []
    for order in orders:
        customer = order["customer"]
        if customer not in seen:
            seen.append(customer)
    return len(seen)


@app.get("/products")
def products():
    return {"products": sorted(PRODUCTS, key=lambda product: product["price"])}


@app.get("/product/<int:number>")
def product(number):
    return PRODUCTS[number]


@app.get("/dashboard")
def dashboard():
    return {"revenue": total_revenue(ORDERS), "customers": count_customers(ORDERS)}
