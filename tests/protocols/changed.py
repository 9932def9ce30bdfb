from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.model import Protocol


def changed(name="primed", **tables):
    """A built-in protocol with some keys of its tables replaced."""
    values = load_protocol(name).model_dump()
    return Protocol.model_validate(values | {table: values[table] | keys for table, keys in tables.items()})
