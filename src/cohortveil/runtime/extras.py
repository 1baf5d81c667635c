"""Libraries that come with an extra, and the error where one is absent."""

from importlib import import_module
from typing import Any

from cohortveil.runtime.errors import BadInput, is_out_of_memory, out_of_memory


def import_extra(module: str, name: str, needed_by: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError) and is_out_of_memory(error):
            raise out_of_memory() from None
        raise BadInput(
            f'needs the "{name}" extra.', where=needed_by, remedy=f'In the clone, run: pip install ".[{name}]"'
        ) from None
