"""A Sphinx extension that tidies what autodoc makes of the library's docstrings."""


def skip_tuple_fields(app, what, name, obj, skip, options):
    """Leave out a named tuple's fields, whose only text is "Alias for field number 0"."""
    return True if (obj.__doc__ or "").startswith("Alias for field number") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_tuple_fields)
    return {"parallel_read_safe": True}
