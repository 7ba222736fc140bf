"""Users' text, kept as text."""


def printable(text: object) -> str:
    """With control characters spelled out, so that a terminal cannot act on them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
