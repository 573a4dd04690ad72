"""Response models and the item bank: the only place that knows a model's formula."""

from pyirtbridge.items.bank import ItemBank

__all__ = ["ItemBank"]
