"""A small project whose fault is planted in a function that has returned before the crash."""

import os
import subprocess
import sys

FILES = {
    "shop/__init__.py": "",
    "shop/prices.py": """
TABLE = {"tea": 3}


def lookup_price(item):
    return TABLE.get(item.upper())
""",
    "shop/cart.py": """
from shop.prices import lookup_price


def line_total(item, count):
    price = lookup_price(item)
    return price.real * count


def cart_total(items):
    return sum(line_total(item, count) for item, count in items)
""",
    "shop/checkout.py": """
from shop.cart import cart_total


def checkout(items):
    if not items:
        raise ValueError("an empty basket cannot be checked out")
    return cart_total(items)
""",
    "shop/shipping.py": """
def shipping_fee(weight, rate):
    if weight > 10:
        return 0
    return rate.real * weight
""",
    "shop/receipt.py": """
def format_receipt(items, total, lines=[]):
    lines.append(f"Total due for your order: {total}")
    return lines
""",
    "shop/stock.py": "def reserve(item, count):\n    return count - 1\n",
    "tests/test_checkout.py": """
from shop.checkout import checkout


def test_tea():
    assert checkout([("tea", 2)]) == 6
""",
    "main.py": 'from shop.checkout import checkout\n\ncheckout([("tea", 2)])\n',
}


def write(folder, files=FILES):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.lstrip("\n"))
    return folder


def python(folder, *arguments):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-B", *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    return done.stdout + done.stderr


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def places(diagnosis):
    return [(member.file, member.function) for member in diagnosis.hypotheses]
