"""The shape of the package: one-way imports, a light start, and what the wheel holds."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from mechsparse.commands.chapters import chapters
from mechsparse.studies.records import PACKAGE

ROOT = Path(__file__).resolve().parents[1]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]
LAYERS = [
    {"theory", "atomic", "provenance", "progress"},
    {"model", "data", "metrics", "runtime"},
    {"training"},
    {"search"},
    {"estimator", "inputs", "storage", "agreement", "files", "plots", "notebook"},
    {"studies", "report", "__init__"},  # the package's top re-exports the estimator
    {"commands"},
]


def part(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def layer(path):
    ranks = [rank for rank, names in enumerate(LAYERS) if part(path) in names]
    assert ranks, f"{part(path)} has no layer yet"
    return ranks[0]


def imported_modules(path):
    """The files of the package that a module imports, at its top or in a function."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    stems = [PACKAGE.parent.joinpath(*name.split(".")) for name in names]
    files = {file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")}
    return files & set(MODULES)


def libraries(path):
    """The names of the top-level packages that a file imports."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path.name} has a relative import, which these tests miss"
            names.add(node.module)
    return {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "mechsparse"}


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_imports_go_downwards():
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {other.relative_to(PACKAGE)}"
        for path in MODULES
        for other in imported_modules(path)
        if layer(other) > layer(path)
    ]
    assert upwards == []


def test_no_two_parts_import_each_other():
    needs = {part(path): set() for path in MODULES}
    for path in MODULES:
        needs[part(path)] |= set(map(part, imported_modules(path)))
    order = TopologicalSorter({name: used - {name} for name, used in needs.items()}).static_order()
    assert list(order)[-1] == "commands"  # a cycle raises an error


def test_theory_needs_only_numpy():
    used = set().union(*map(libraries, (PACKAGE / "theory").glob("*.py")))
    assert used <= {"numpy", "jaxtyping", "networkx"}  # the last only inside to_networkx


def test_a_plain_install_brings_all_that_fitting_and_plotting_import():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    core = [path for path in MODULES if not {"commands", "notebook.py"} & {*path.parts}]
    providers = packages_distributions()
    used = set().union(*map(libraries, core)) - {"anndata", "distributed"}
    assert {providers[name][0].lower().replace("_", "-") for name in used} <= declared


@pytest.mark.parametrize(
    "code",
    [
        "from mechsparse import Graph",
        "from mechsparse.commands import build_parser; build_parser().format_help()",
        "from mechsparse.commands import main; main(['reproduce', '--list'])",
    ],
)
def test_torch_is_not_loaded_by(code):
    assert python(f"import sys; {code}; print('torch' in sys.modules)").endswith("False\n")


def test_wheel_works_outside_the_checkout_and_holds_no_assignment(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        shipped = {name.partition("_book/")[2] for name in archive.namelist() if "_book/" in name}
    results = {f"results/{path.name}" for path in (ROOT / "book" / "results").glob("*.csv")}
    assert shipped == {path.name for path in chapters().values()} | results

    found = python(
        "from mechsparse.commands.chapters import find; print(find('metrics'))",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
    )
    assert Path(found.strip()).is_relative_to(tmp_path.resolve())
