"""What commands answer. Each class is also its JSON: a field is a key, and no key may change.

So fields hold only text, numbers, lists, dictionaries and other results.
"""
