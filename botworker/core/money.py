"""The one way in which an amount of money is written for people."""

from decimal import Decimal


def usd(amount: Decimal | float) -> str:
    """A small amount gets more places, so that real spend never reads as nothing."""
    exact = Decimal(str(amount))
    places = 2 if abs(exact) >= 1 else min(max(4, 1 - exact.adjusted()), 8)
    whole, _, fraction = f"{exact:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"
