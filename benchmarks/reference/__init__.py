"""What the tests and benchmarks measure cohortveil against. None of it shares code with the product."""

import tomllib
from pathlib import Path
from typing import Any

from reference.public_data import locate

_HERE = Path(__file__).resolve().parent
SPECS = _HERE / "specs"


def load_spec(name: str) -> dict[str, Any]:
    return tomllib.loads((SPECS / name).read_text(encoding="utf-8"))


def load_peers() -> dict[str, Any]:
    """Figures that sdcMicro and ARX gave on the public data."""
    return tomllib.loads((_HERE / "peers.toml").read_text(encoding="utf-8"))


def adult_lattice() -> dict[str, Any]:
    """The spec of the adult table under the ARX project's hierarchies, which are among the public data."""
    quasi = ["sex", "age", "race", "marital-status", "education", "native-country", "workclass", "salary-class"]
    return {
        "roles": {"quasi": quasi, "sensitive": ["occupation"]},
        "columns": {name: {"hierarchy": str(locate(f"adult/adult_hierarchy_{name}.csv"))} for name in quasi},
        "privacy": {"k": 5, "max_suppression": 0.05},
        "method": {"name": "lattice", "metric": "loss"},
    }
