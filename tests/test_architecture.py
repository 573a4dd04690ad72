"""Imports point one way, and the command line starts without the heavy libraries."""

import ast
import subprocess
import sys
from pathlib import Path

import pyirtbridge

PACKAGE = Path(pyirtbridge.__file__).parent

# Each part may import those before it.
LAYERS = [
    *("errors", "arguments", "arrays", "files", "progress", "parallel", "jit", "reporting"),
    *("priors", "items", "scoring", "io", "examples"),
    *("cat", "assembly", "calibration", "auditing", "studies"),
    *("validation", "explanation", "replication", "cli", "__main__"),
]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file}: a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    files = [file for file in PACKAGE.rglob("*.py") if file != PACKAGE / "__init__.py"]
    assert len(files) > len(LAYERS)
    for file in files:
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for module in imported_modules(file):
            package, part, *_ = *module.split("."), ""
            assert package not in ("rpy2", "r_comparison"), f"{file} imports {module}"
            if package == "pyirtbridge" and part not in ("__version__", ""):
                assert part in LAYERS[: LAYERS.index(layer) + 1], f"{file} imports {module}"


def test_help_needs_no_heavy_library():
    code = "import sys; from pyirtbridge.cli import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "pandas", "numba", "scipy", "matplotlib", "pyarrow", "rattler"} & set(loaded)
