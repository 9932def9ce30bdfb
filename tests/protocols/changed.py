from sketchgaze.protocols.load import load_protocol, restore_protocol


def changed(name="primed", **tables):
    """A built-in protocol with some keys of its tables replaced. A list, or None, replaces the whole table."""
    values = load_protocol(name).model_dump()
    for table, keys in tables.items():
        values[table] = (values[table] or {}) | keys if isinstance(keys, dict) else keys
    return restore_protocol(values, "mine.toml")
