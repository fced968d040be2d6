"""Makes one side import the project's Python packages from its own tree, and all others from the user's environment.

redirect.c runs this in the user's interpreter, which may be as old as 3.8. The arguments are those of `Side`, and
standard input lists the tree's Python files. It prints changes to the side's variables, each ending in a NUL.

A side that builds nothing gets its source folders on PYTHONPATH. One that builds gets a virtual environment of its own,
which sees through to the user's: pip installs the project there, and finds PyTorch installed already.
"""

from __future__ import annotations

import sys

if sys.path[0] == "":  # the project's own modules must not replace those below
    del sys.path[0]

import functools
import importlib.metadata
import importlib.util
import os
import re
import shlex
import shutil
import site
import sysconfig
from pathlib import Path
from typing import NamedTuple

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_FOLDERS = ("src", "python", "lib")
NOT_THE_PRODUCT = {"test", "tests", "docs", "examples", "bench", "benchmarks", "scripts", "tools", "setup", "conftest"}
GENERATED_BY_INSTALLING = ("_version.py", "version.py", "__version__.py")


class Side(NamedTuple):
    checkout: Path
    tree: Path
    spare: Path
    builds: bool
    names_its_python: bool  # by a path, so that PATH cannot choose another


class Package(NamedTuple):
    """A top-level package or module of the tree."""

    root: Path  # the folder from which it is imported
    name: str
    elsewhere: list[Path]  # where the interpreter finds that name now


def inside(path: Path, folder: Path) -> bool:
    return path == folder or folder in path.parents


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() and os.access(path, os.R_OK) else ""


def is_project(folder: Path) -> bool:
    described = re.search(r"^\[(project|build-system|tool\.poetry)\]", text_of(folder / "pyproject.toml"), re.MULTILINE)
    return bool(described) or (folder / "setup.py").is_file()


def project_of(root: Path) -> Path | None:
    return next((folder for folder in (root, root.parent) if is_project(folder)), None)


def locate(name: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    places = [*(spec.submodule_search_locations or []), spec.origin] if spec else []
    if spec and spec.origin and spec.origin.endswith("/__init__.py"):  # meson-python makes up the other places
        places.append(os.path.dirname(spec.origin))
    return [Path(os.path.realpath(place)) for place in places if place]


def find_namespaces(files: list[Path], roots: set[Path], marked: set[Path]) -> set[tuple[Path, str]]:
    """Outside src/, a folder without __init__.py is a package only if the interpreter finds its modules elsewhere."""
    modules: dict[Path, list[Path]] = {}
    for file in files:
        for folder in file.parents:
            if file.suffix == ".py" and folder.parent in roots and folder not in marked and folder.name.isidentifier():
                modules.setdefault(folder, []).append(file.relative_to(folder))
    return {
        (folder.parent, folder.name)
        for folder, names in modules.items()
        if any((place / name).is_file() for place in locate(folder.name) for name in names)
    }


def find_projects(files: list[Path]) -> list[Path]:
    return [file.parent for file in files if file.name in PROJECT_FILES and is_project(file.parent)]


def find_packages(tree: Path, files: list[Path]) -> list[Package]:
    marked = {file.parent for file in files if file.name == "__init__.py"}
    usual_roots = {home / folder for home in (tree, Path.cwd()) for folder in (".", *SOURCE_FOLDERS)}
    found = {(folder.parent, folder.name) for folder in marked if folder.parent not in marked}
    project_roots = {project / folder for project in find_projects(files) for folder in (".", *SOURCE_FOLDERS)}
    found |= find_namespaces(files, project_roots - marked, marked)
    for file in files:
        if file.suffix == ".py" and file.parent in usual_roots - marked:
            found.add((file.parent, file.stem))
        elif file.suffix == ".py":  # a namespace package has no __init__.py
            sources = [root for root in usual_roots - marked if root.name == "src" and inside(file, root)]
            found.update((root, file.relative_to(root).parts[0]) for root in sources)
    return [
        Package(root, name, locate(name)) for root, name in sorted(found) if name.isidentifier() and inside(root, tree)
    ]


def is_installed(place: Path) -> bool:
    return place.parent.name.endswith("-packages")


def owners(package: Package) -> list[Path]:
    """The metadata folders of the distributions that installed the name."""
    claim = re.compile(rf"^{package.name}(/|\.py,|$)", re.MULTILINE)
    folders = [info for place in package.elsewhere if is_installed(place) for info in place.parent.glob("*-info")]
    return [info for info in folders if claim.search(text_of(info / "RECORD") or text_of(info / "top_level.txt"))]


def comes_from_project(info: Path, package: Package, side: Side) -> bool:
    project = project_of(package.root) or package.root
    name = re.sub(r"[_.]", "[-_.]", re.escape(info.stem.split("-")[0]).replace("\\", ""))
    declared = rf"\bname\s*=\s*[\"']?{name}[\"'\s]"
    return side.checkout.as_uri() in text_of(info / "direct_url.json") or any(
        re.search(declared, text_of(project / file), re.IGNORECASE) for file in PROJECT_FILES
    )


@functools.lru_cache
def direct_urls() -> list[tuple[Path, str]]:
    folders = [Path(folder).resolve() for folder in sys.path if folder.endswith("-packages")]
    return [(file, text_of(file)) for folder in folders for file in folder.glob("*-info/direct_url.json")]


def installs_of_project(package: Package, side: Side) -> list[Path]:
    """The metadata folders of what was installed from the package's own project, however deep that lies."""
    project = project_of(package.root)
    if not project or not inside(project, side.tree):
        return []
    url = re.compile(f'"{re.escape((side.checkout / project.relative_to(side.tree)).as_uri())}/?"')
    return [origin.parent for origin, text in direct_urls() if url.search(text)]


def is_shadowed(package: Package, side: Side) -> bool:
    """Whether the interpreter finds another copy of this very package, and not just one of the same name."""
    in_checkout = side.checkout / package.root.relative_to(side.tree)
    is_worktree = side.tree != side.checkout  # its build may have installed the package into it
    if any(
        place.parent == package.root or (is_worktree and inside(place, side.tree)) for place in package.elsewhere[:1]
    ):
        return False
    if any(place.parent == in_checkout for place in package.elsewhere):
        return True
    if package.name not in NOT_THE_PRODUCT and set(owners(package)) & set(installs_of_project(package, side)):
        return True
    depth = len(package.root.relative_to(Path.cwd() if inside(package.root, Path.cwd()) else side.tree).parts)
    if (
        depth > (2 if project_of(package.root) else package.root.name in SOURCE_FOLDERS)
        or package.name in NOT_THE_PRODUCT
    ):
        return False
    if not any(map(is_installed, package.elsewhere)):
        stdlib = Path(sysconfig.get_path("stdlib")).resolve()
        return any(
            place.is_dir() and not inside(place, stdlib) and (place / "__init__.py").exists()
            for place in package.elsewhere
        )
    found = owners(package)
    in_src = package.root.name == "src" and (package.root / package.name).is_dir()
    return in_src or not found or any(comes_from_project(info, package, side) for info in found)


def is_uninstalled(package: Package, side: Side) -> bool:
    if package.elsewhere or package.name in NOT_THE_PRODUCT:
        return False
    homes = (side.tree, Path.cwd())
    if package.root.name == "src" and (package.root / package.name / "__init__.py").exists():
        return package.root.parent in homes
    is_package = package.root.name in SOURCE_FOLDERS or (package.root / package.name).is_dir()
    return is_package and project_of(package.root) in homes


def is_compiled(package: Package, side: Side) -> bool:
    in_package = any(any(place.rglob("*.so")) for place in package.elsewhere if place.is_dir())
    beside = any(any(place.parent.glob("*.so")) for place in package.elsewhere[:1] if not is_installed(place))
    wheels = "".join(text_of(info / "WHEEL") for info in installs_of_project(package, side))
    in_build_folder = "Root-Is-Purelib: false" in wheels
    return (
        in_package or beside or in_build_folder or any(".so," in text_of(info / "RECORD") for info in owners(package))
    )


def missing_generated_files(package: Package) -> list[Path]:
    """setuptools-scm and its like write the version into a module that git ignores."""
    own = package.root / package.name
    found = [place / name for place in package.elsewhere for name in GENERATED_BY_INSTALLING]
    return [file for file in found if file.is_file() and own.is_dir() and not (own / file.name).exists()]


def import_folders(wanted: list[Package], packages: list[Package], side: Side) -> list[Path]:
    """A root that would also hide another project's package is replaced by links to the wanted ones."""
    hiding = {package.root for package in packages if package.elsewhere and package not in wanted}
    links = side.spare / "links"
    shutil.rmtree(links, ignore_errors=True)
    for package in wanted:
        if package.root in hiding:
            name = package.name if (package.root / package.name).is_dir() else f"{package.name}.py"
            links.mkdir(parents=True, exist_ok=True)
            if not (links / name).exists():
                (links / name).symlink_to(package.root / name)
    return list(dict.fromkeys(links if package.root in hiding else package.root for package in wanted))


def site_line(folder: Path, side: Side) -> str:
    """Adds one of the user's site folders, without the hooks of an editable install of this project."""
    ours = [
        info
        for info in folder.glob("*-info")
        if re.search(f'{re.escape(side.checkout.as_uri())}["/]', text_of(info / "direct_url.json"))
    ]
    records = "".join(f"\n{text_of(info / 'RECORD')}" for info in ours)
    hooks = [hook.name for hook in sorted(folder.glob("*.pth")) if f"\n{hook.name}," not in records]
    calls = [f"site.addpackage({ascii(str(folder))}, {ascii(hook)}, None)" for hook in hooks]
    return "; ".join(["import site, sys", f"sys.path.append({ascii(str(folder))})", *calls])


def is_script(path: str | None) -> bool:
    with open(path or os.devnull, "rb") as program:
        return program.read(2) == b"#!"


def write_launchers(python: Path) -> None:
    """The user's `pip` and `pytest` name the user's interpreter, and would install and import there."""
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            script = python.with_name(Path(entry.name).name or python.name)
            if entry.group != "console_scripts" or os.path.lexists(script) or not is_script(shutil.which(entry.name)):
                continue
            module, _, function = "".join(entry.value.split("[")[0].split()).partition(":")
            code = "import sys; sys.path[:] = filter(None, sys.path); sys.argv.pop(0); "
            code += f"from {module} import {function.split('.')[0]}; sys.exit({function}())"
            script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -c {shlex.quote(code)} "$0" "$@"\n')
            script.chmod(0o755)


def make_environment(sources: list[Path], side: Side) -> dict[str, str]:
    import venv

    home = side.spare / "venv"
    venv.create(home, symlinks=True)
    users = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    lines = [f"import sys; sys.path.extend({ascii([str(source) for source in sources])})"]
    lines += [site_line(Path(folder), side) for folder in users if os.path.isdir(folder)]
    # Hooks run in the order of their names, so whatever the build installs comes before these.
    (next(home.glob("lib/*/site-packages")) / "zz-relspeed.pth").write_text("\n".join(lines) + "\n")
    write_launchers(home / "bin" / "python")
    return {"VIRTUAL_ENV": str(home), "PATH": f"{home / 'bin'}:{os.environ.get('PATH', os.defpath)}"}


def builds_against_installed_torch(project: Path) -> bool:
    """pip would otherwise download a second PyTorch, only to build with it."""
    listed = re.search(
        r"^requires\s*=\s*\[(.*?[\"',\s])\]", text_of(project / "pyproject.toml"), re.MULTILINE | re.DOTALL
    )
    names = re.findall(r"(?:^|,)\s*[\"']([A-Za-z][\w.-]*)", listed[1], re.MULTILINE) if listed else []
    return "torch" in names and all(any(importlib.metadata.distributions(name=name)) for name in names)


def install_command(side: Side) -> list[str]:
    """An interpreter that is named by its path has no environment of the side's own, so it installs into a folder."""
    python = sys.executable if side.names_its_python else "python3"
    target = ["--upgrade", "--target", str(side.spare / "site")] if side.names_its_python else []
    if not importlib.util.find_spec("pip") and shutil.which("uv"):  # uv's environments have no pip
        return ["uv", "pip", "install", "--python", python, "--reinstall", "--no-deps", *target]
    return [python, "-m", "pip", "install", "--no-deps", *target]


def redirect(side: Side, files: list[Path]) -> dict[str, str]:
    packages = find_packages(side.tree, files)
    shadowed = [package for package in packages if is_shadowed(package, side)]
    changes = {}
    if side.tree == side.checkout:  # nothing is written there, and the user has built what is installed
        shadowed = [
            package for package in shadowed if not is_compiled(package, side) and not missing_generated_files(package)
        ]
    elif not side.builds:
        compiled = {project_of(package.root) for package in shadowed if is_compiled(package, side)} - {None}
        if compiled:
            changes["build"] = shlex.join([*install_command(side), *sorted(map(str, compiled))])
    for package in shadowed:
        for file in missing_generated_files(package):
            shutil.copy(file, package.root / package.name)
    builds = side.builds or "build" in changes
    may_have_environment = builds and side.tree != side.checkout and not side.names_its_python
    uninstalled = [package for package in packages if is_uninstalled(package, side)]
    if builds:  # the build may put a package anywhere on the path; only the last place of an environment hides none
        uninstalled = [package for package in uninstalled if may_have_environment and package.root.name == "src"]
    sources = import_folders(shadowed + uninstalled, packages, side)
    if "build" in changes and side.names_its_python:
        sources.insert(0, side.spare / "site")
    projects = find_projects(files)
    if may_have_environment and (projects or sources):
        changes.update(make_environment(sources, side))
    elif sources:
        inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
        own = [entry for entry in inherited if inside(Path(entry).absolute(), side.tree)]
        changes["PYTHONPATH"] = ":".join(dict.fromkeys([*own, *map(str, sources), *inherited]))
    if (may_have_environment or "build" in changes) and any(map(builds_against_installed_torch, projects)):
        changes["PIP_NO_BUILD_ISOLATION"] = "0"  # pip reads this as the value of `build_isolation`
        if "build" in changes:  # a build of the user's, such as `uv sync`, may make an environment without PyTorch
            changes["UV_NO_BUILD_ISOLATION"] = "1"
    return changes


def main() -> None:
    checkout, tree, spare, builds, names_its_python = sys.argv[1:]
    side = Side(Path(checkout), Path(tree), Path(spare), bool(builds), bool(names_its_python))
    files = [side.tree / os.fsdecode(line) for line in sys.stdin.buffer.read().splitlines()]
    for name, value in redirect(side, files).items():
        sys.stdout.buffer.write(os.fsencode(f"{name}={value}\0"))


main()
