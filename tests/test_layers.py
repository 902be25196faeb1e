"""Imports point down the list of layers, never in a circle, and the core needs few libraries."""

import ast
import graphlib
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import fslab
from fslab.paths import PACKAGE

LAYERS = [
    {"__main__"},
    {"cli"},
    {"experiments"},
    {"evaluation", "tables", "datasets"},
    {"selectors"},
    {"searches", "filters"},
    {"objective", "limits"},
    {"scoring"},
    {"problem"},
    {"simd", "jit", "paths"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
CORE_LIBRARIES = {"numpy", "scipy", "sklearn", "numba", "llvmlite", "pandas", "narwhals"}
CORE_LIBRARIES |= {"joblib", "tqdm"}

FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(path):
    """Every name that a file imports, inside functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {module: set(imports(path)) for module, path in FILES.items()}
OURS = {
    module: {name if name in FILES else name.rpartition(".")[0] for name in names} & set(FILES)
    for module, names in IMPORTS.items()
}


def depth(module):
    return DEPTH[module.split(".")[1]]


def libraries(module):
    return {name.split(".")[0] for name in IMPORTS[module]} - {"fslab", *sys.stdlib_module_names}


def test_imports_point_down():
    assert [(a, b) for a in OURS for b in OURS[a] if depth(b) < depth(a)] == []


def test_there_is_no_circle():
    assert len(list(graphlib.TopologicalSorter(OURS).static_order())) == len(FILES)


def test_the_core_imports_few_libraries():
    core = [module for module in FILES if depth(module) >= DEPTH["selectors"]]
    assert set().union(*map(libraries, core)) <= CORE_LIBRARIES


def test_no_private_names_of_scikit_learn():
    names = set().union(*IMPORTS.values())
    assert [name for name in names if name.startswith("sklearn") and "._" in name] == []


def test_every_imported_library_is_declared():
    def normal(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {*map(normal, project["dependencies"]), "distributed"}  # that is the cluster extra
    providers = packages_distributions()
    used = set().union(*map(libraries, FILES))
    assert [name for name in used if not declared & set(map(normal, providers[name]))] == []


def test_only_the_command_line_names_flags():
    flag = re.compile(r"\(--[a-z]|(See|pass|with|or) --[a-z]")
    core = (path for module, path in FILES.items() if module != "fslab.cli")
    assert [path.name for path in core if flag.search(path.read_text("utf-8"))] == []


def test_public_names_have_types_for_editors_and_modules_load_on_demand():
    for_editors = {name.rpartition(".")[2] for name in imports(PACKAGE / "__init__.py")}
    assert set(fslab.__all__) <= for_editors
    assert fslab.__getattr__("searches").BGA and not hasattr(fslab, "nothing")
