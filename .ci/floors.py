"""Prints pip constraints that hold each library at the oldest version that pyproject.toml takes."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["delta"] + extras["postgres"] + extras["spark"]:
    name, floor = re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()
    print(f"{name}=={floor}")
