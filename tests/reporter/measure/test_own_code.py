"""Each side runs its own code: it is sent to its own tree, or the verdict is `invalid`."""

import os
import shutil
import subprocess
import sys

import pytest

QUICK = ["--max-pairs", 2, "--no-profile"]


def script(ms):
    return f"#!/bin/sh\necho step,{ms},ms\n"


def commit(lab, files):
    for name, text in files.items():
        lab.write(name, text).chmod(0o755 if text.startswith("#!") else 0o644)
    return lab.commit({})


def speed(lab, *flags, code=1):
    return round(lab.judged("--git", "HEAD~1", *flags, *QUICK, code=code)["cases"]["step"]["speed"], 3)


def cause(lab, *flags):
    [failure] = lab.judged("--git", "HEAD~1", *flags, *QUICK, code=2)["saved"]["failures"]
    return failure["message"]


@pytest.fixture
def outside(lab, tmp_path):
    """A folder on PATH, outside the repository."""
    (tmp_path / "outside").mkdir()
    lab.env |= {"OUT": str(tmp_path / "outside"), "PATH": f"{tmp_path / 'outside'}:{lab.env['PATH']}"}
    return tmp_path / "outside"


# --- Any language ---

# The build, the run, and words of the cause. `tool` is the product, and `drive` a script that calls it.
LEAKS = {
    "the checkout's source": ("", 'sh "$CHECKOUT/tool.in"', "in your checkout"),
    "a build from the checkout": ('cp "$CHECKOUT/tool.in" tool', "./tool", "be built from"),
    "the checkout's product": ("", './drive "$CHECKOUT/out/made"', "was built in your checkout"),
    "one place to install": ('sed s/a/a/ tool.in > "$OUT/new"; chmod +x "$OUT/new"', "./drive new", "wrote over"),
    "a link into the other tree": ('ln -sf "$PWD/tool.in" "$OUT/new"', "./drive new", "one side's tree"),
    "a build that is taken for done": ("", '[ -e "$OUT/new" ] || cp tool.in "$OUT/new"; ./drive new', "built from"),
    "an installed program": ("cp tool.in tool", "./drive tool", "found it first"),
    "an installed copy": ("", "./drive tool.in", "installed earlier"),
    "nothing of the trees": ("", "tool", "open no file"),
}


@pytest.fixture
def project(lab, outside):
    commit(lab, {"tool.in": script(10), "drive": '#!/bin/sh\nexec "$1"\n', ".gitignore": "out\n", "other.c": "1"})
    lab.env["CHECKOUT"] = str(lab.folder)
    for path, ms in ((outside / "tool", 7), (outside / "tool.in", 10), (lab.folder / "out/made", 7)):
        lab.write(path, script(ms)).chmod(0o755)


@pytest.mark.parametrize("leak", LEAKS)
def test_sides_that_would_run_the_same_files_are_invalid_unless_only_prose_differs(lab, project, leak):
    build, run, words = LEAKS[leak]
    flags = ["--run", run, *(["--build", build] if build else [])]
    commit(lab, {"tool.in": script(30)})
    assert words in cause(lab, *flags, "--no-warmup")
    assert "both" in cause(lab, *flags), "and again, from the cache"
    commit(lab, {"README.md": "Words."})
    assert speed(lab, *flags, code=0) == 1


# Every third run takes 20% longer, which leaves the first look undecided.
NOISY = 'echo >> "$RUN_LOG"; echo step,$((10 + 2 * ($(wc -l < "$RUN_LOG") % 3 == 0))),ms'


@pytest.mark.parametrize(
    ("changed", "reads", "verdict", "pairs"),
    [("README.md", "a.c", "pass", 6), ("README.md", "README.md", "inconclusive", 8), ("b.c", "a.c", "inconclusive", 8)],
)
def test_noise_is_no_doubt_where_only_unused_prose_differs(lab, changed, reads, verdict, pairs):
    commit(lab, {"a.c": "1", "b.c": "1", "README.md": "Words."})
    commit(lab, {changed: "2"})
    run = f"git describe --always --dirty >&2; : < {reads}; {NOISY}"  # pytest-benchmark asks git like that
    report = lab.judged("--git", "HEAD~1", "--run", run, "--max-pairs", 8, code=0)
    assert (report["verdict"], len(report["saved"]["pairs"])) == (verdict, pairs)
    again = lab.run("report", lab.log.with_name("saved.json")).stdout
    assert ("does not use what changed (README.md)" in " ".join(again.split())) == (verdict == "pass")


def test_a_loss_counts_though_only_prose_differs(lab):
    commit(lab, {"bench": "#!/bin/sh\n[ $RELSPEED_SIDE = head ] && echo step,20,ms || echo step,10,ms\n"})
    commit(lab, {"README.md": "Words."})
    assert speed(lab, "--run", "./bench") == 0.5


def test_a_build_is_reused_in_the_next_job_but_not_under_another_variable(lab):
    commit(lab, {"make": '#!/bin/sh\necho >> "$RUN_LOG"; echo step,$((OPT_LEVEL * 10)),ms > out\n'})
    counts = []
    for variables in ({"OPT_LEVEL": "1"}, {"GITHUB_RUN_ID": "2", "OLDPWD": "/"}, {"OPT_LEVEL": "2"}):
        lab.env |= variables
        lab.judged("--git", "HEAD..HEAD", "--build", "./make", "--run", "cat out", *QUICK, code=0)
        counts.append(len(lab.runs()))
    assert counts == [2, 2, 4]


def test_what_the_sides_may_share(lab, project, outside):
    """A data set in the checkout, a file that both builds make alike, and a change that the benchmark never reads."""
    lab.write("out/data", "")
    build = 'cp tool.in tool; echo 1 > "$OUT/table"; echo "$RELSPEED_COMMIT" >> "$OUT/log"'
    flags = ["--build", build, "--run", 'cat "$CHECKOUT/out/data" "$OUT/table" > /dev/null; ./tool']
    commit(lab, {"other.c": "2"})
    assert speed(lab, *flags, code=0) == 1
    commit(lab, {"tool.in": script(20)})
    assert speed(lab, *flags) == 0.5
    assert speed(lab, "--run", 'cp tool.in "$OUT/new"; new') == 0.5, "each run installs anew"


def test_a_command_that_names_an_ignored_file_is_told_so(lab, project):
    commit(lab, {"README.md": "Words."})
    assert "out/made is in your checkout but not in the side's tree" in cause(lab, "--run", "./drive out/made")
    assert "checkout" not in cause(lab, "--run", "./drive out/other")


def test_search_paths_into_the_checkout_lead_to_the_sides_own_tree(lab, project):
    lab.env["PATH"] = f"{lab.folder}:{lab.env['PATH']}"
    commit(lab, {"tool.in": script(20)})
    assert speed(lab, "--run", "tool.in") == 0.5


def test_a_library_that_the_loader_finds_elsewhere_is_named(lab, outside):
    main = '#include <stdio.h>\nint cost(void);\nint main(void) { printf("step,%d,ms\\n", cost()); }\n'
    build = "cc -shared -fPIC cost.c -o libcost.so && cc main.c -o bench -L. -lcost -Wl,--enable-new-dtags,-rpath,."
    for ms in (10, 20):
        commit(lab, {"main.c": main, "cost.c": f"int cost(void) {{ return {ms}; }}\n"})
    flags = ["--build", build, "--run", 'LD_LIBRARY_PATH="$OUT" ./bench']
    assert speed(lab, *flags) == 0.5
    subprocess.run(["cc", "-shared", "-O1", lab.folder / "cost.c", "-o", outside / "libcost.so"], check=True)
    assert f"{outside}/libcost.so in place of their own libcost.so" in cause(lab, *flags)


def test_a_static_library_that_the_linker_finds_elsewhere_is_named(lab, outside):
    main = '#include <stdio.h>\nint cost(void);\nint main(void) { printf("step,%d,ms\\n", cost()); }\n'
    build = 'cc -c cost.c && ar rcs libcost.a cost.o && cc main.c -o bench -L"$OUT" -L. -lcost'
    for ms in (10, 20):
        commit(lab, {"main.c": main, "cost.c": f"int cost(void) {{ return {ms}; }}\n"})
    flags = ["--build", build, "--run", "./bench", "--rebuild"]
    assert speed(lab, *flags) == 0.5
    subprocess.run(f"cc -c -O1 '{lab.folder}/cost.c' && ar rcs libcost.a cost.o", shell=True, cwd=outside, check=True)
    assert f"{outside}/libcost.a in place of their own libcost.a" in cause(lab, *flags)


def test_a_jar_of_the_checkout_is_no_common_harness(lab, project):
    commit(lab, {"tool.in": script(30)})
    jar = lab.write("out/tool.jar", script(7))
    build = "mkdir out; cp tool.in out/tool.jar; cp drive out/main"
    assert "in your checkout" in cause(lab, "--build", build, "--run", f'sh out/main true; sh "{jar}"')


def test_commands_whose_preparations_install_over_each_other_are_invalid(lab, outside):
    prepare = 'echo "echo step,${#RELSPEED_SIDE}0,ms # $RELSPEED_SIDE" > "$OUT/bench.sh"'
    run = 'sh "$OUT/bench.sh"'
    assert (
        "install into $RELSPEED_DIR" in lab.judged("--prepare", prepare, "--base", run, "--head", run, code=2)["text"]
    )


def test_a_benchmark_that_cannot_be_traced_still_runs(lab):
    """This one asks for a debugger's rights, and fails without them."""
    trace_me = "import ctypes; assert ctypes.CDLL(None).ptrace(0, 0, 0, 0) == 0"
    for ms in (10, 20):
        commit(lab, {"bench": script(ms)})
    report = lab.judged("--git", "HEAD~1", "--run", f"{sys.executable} -Sc '{trace_me}' && ./bench", *QUICK, code=1)
    assert "could not be checked in full" in report["text"]


# --- The toolchain ---


def compiler(folder, factor):
    folder.mkdir(exist_ok=True)
    body = f'echo built >> "$RUN_LOG"; echo "step,$(({factor} * $(cat work "$OUT/header" | paste -sd+))),ms" > out'
    (folder / "compile").write_text(f"#!/bin/sh\n{body}\n")
    (folder / "compile").chmod(0o755)


@pytest.mark.parametrize("change", ["in place", "a link", "earlier in PATH", "a header", "a variable"])
def test_a_cached_build_does_not_outlive_its_toolchain(lab, outside, change):
    compiler(outside / "v1", 10)
    compiler(outside / "v2", 8)
    (outside / "current").symlink_to("v1")
    (outside / "header").write_text("0\n")
    lab.env["PATH"] = f"{outside}:{outside}/current:{lab.env['PATH']}"
    flags = ["--build", "[ -e out ] || compile; : $LEVEL", "--run", "cat out"]
    commit(lab, {"work": "10\n"})
    commit(lab, {"work": "20\n"})
    lab.write("uncommitted", "")
    for _ in range(2):
        assert speed(lab, *flags) == 0.5 and len(lab.runs()) == 2
    {
        "in place": lambda: compiler(outside / "v1", 8),
        "a link": lambda: ((outside / "current").unlink(), (outside / "current").symlink_to("v2")),
        "earlier in PATH": lambda: compiler(outside, 8),
        "a header": lambda: (outside / "header").write_text("1\n"),
        "a variable": lambda: lab.env.update(LEVEL="3"),
    }[change]()
    speed(lab, *flags)
    assert len(lab.runs()) == 4


@pytest.mark.parametrize(
    "command",
    [
        ["record", "--output", "b.json"],
        ["calibrate", "--min-pairs", 6],
        ["compare", "--base", "old.csv", "--head", "cat out"],
    ],
)
def test_what_measures_the_checkout_builds_it_first(lab, command):
    lab.write("old.csv", "step,20,ms\n")
    lab.write("relspeed.json", {"build": "echo >> builds; echo step,20,ms > out", "run": "cat out"})
    done = lab.run(*command)
    assert done.returncode == 0 and lab.read("builds") == "\n", done.stderr


# --- Python ---

BENCH = "import kern, heavy\nprint(f'step,{kern.COST},ms')\n"
FINDER = """\
import importlib.machinery, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{root!r}]) if name == "kern" else None
sys.meta_path.append(Finder)
"""


@pytest.fixture
def site(lab, tmp_path):
    """The packages of an active virtual environment, in which `heavy` stands for PyTorch."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    lab.env["PATH"] = f"{tmp_path}/env/bin:{lab.env['PATH']}"
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    lab.write(site / "heavy/__init__.py", "")
    lab.write(site / "heavy-1.dist-info/RECORD", "heavy/__init__.py,,\n")
    lab.write(site / "heavy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: heavy\nVersion: 1\n")
    return site


@pytest.mark.parametrize("sources", ["src", ".", "python"])
@pytest.mark.parametrize("install", ["copy", "path file", "finder"])
def test_an_installed_package_is_imported_from_each_sides_tree(lab, site, sources, install):
    namesake = {f"{sources}/heavy/__init__.py": "raise SystemExit"} if sources == "." else {}
    commit(lab, {"tests/bench.py": BENCH, ".gitignore": "_version.py\n"} | namesake)
    for ms in (10, 20):
        commit(lab, {f"{sources}/kern/__init__.py": f"from . import _version\nCOST = {ms}\n"})
    lab.write(f"{sources}/kern/_version.py", "")
    if install == "copy":
        shutil.copytree(lab.folder / sources / "kern", site / "kern")
    else:
        lab.write(site / "finder.py", FINDER.format(root=str(lab.folder / sources)))
        lab.write(site / "kern.pth", "import finder\n" if install == "finder" else f"{lab.folder / sources}\n")
    assert speed(lab, "--run", "python3 tests/bench.py") == 0.5


def install_copy(lab, site, source, name, project="."):
    """As pip leaves a package that it has installed from a folder of the checkout."""
    shutil.copytree(lab.folder / source, site / name)
    lab.write(site / "kern-1.dist-info/RECORD", f"{name}/__init__.py,,\n")
    lab.write(site / "kern-1.dist-info/direct_url.json", {"url": (lab.folder / project).as_uri()})


@pytest.mark.parametrize(
    ("project", "sources", "name"),
    [(".", ".", "acme/kern"), ("libs/kern", "src", "kern"), ("libs/kern", "src", "acme/kern")],
    ids=["a namespace", "a monorepo", "both"],
)
def test_a_package_that_lies_deeper_is_imported_from_each_sides_tree(lab, site, project, sources, name):
    bench = BENCH.replace("import kern", f"import {name.replace('/', '.')} as kern")
    commit(lab, {"tests/bench.py": bench, f"{project}/pyproject.toml": '[project]\nname = "kern"\n'})
    for ms in (10, 20):
        commit(lab, {f"{project}/{sources}/{name}/__init__.py": f"COST = {ms}\n"})
    install_copy(lab, site, f"{project}/{sources}/{name}", name, project)
    assert speed(lab, "--run", "python3 tests/bench.py") == 0.5


def test_a_package_that_is_installed_under_another_name_is_not_judged(lab, site):
    for ms in (10, 20):
        commit(lab, {"tests/bench.py": BENCH, "source/__init__.py": f"COST = {ms}\ndef step(): pass\n"})
    install_copy(lab, site, "source", "kern")
    assert "installed earlier" in cause(lab, "--run", "python3 tests/bench.py")


def test_a_build_that_installs_into_the_users_environment_by_its_path(lab, site, tmp_path):
    for ms in (10, 20):
        commit(lab, {"tests/bench.py": BENCH, "src/kern/__init__.py": f"COST = {ms}\n"})
    build = ["--build", f"cp -r src/kern {site}"]
    assert "the base would run what the head wrote" in cause(
        lab, *build, "--run", f"{tmp_path}/env/bin/python tests/bench.py"
    )
    shutil.rmtree(site / "kern")
    assert speed(lab, *build, "--run", "python3 tests/bench.py") == 0.5


def test_an_environment_that_the_build_makes_is_left_as_it_is(lab, site):
    for ms in (10, 20):
        commit(
            lab,
            {"tests/bench.py": BENCH.replace(", heavy", ""), "src/kern/__init__.py": "", "built.py": f"COST = {ms}\n"},
        )
    build = "python3 -m venv --without-pip env && cd env/lib/*/site-packages && mkdir kern"
    build += ' && cp "$OLDPWD/built.py" kern/__init__.py'
    for _ in range(2):  # the second time from the cache
        assert speed(lab, "--build", build, "--run", "env/bin/python tests/bench.py") == 0.5


def test_an_environment_and_data_that_lie_untracked_in_the_checkout_are_shared(lab):
    for ms in (10, 20):
        commit(lab, {"tests/bench.py": BENCH.replace(", heavy", ""), "src/kern/__init__.py": f"COST = {ms}\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.folder / "my env"], check=True)
    (lab.folder / "my env/.gitignore").unlink(missing_ok=True)  # which Python writes from 3.13 on
    lab.env |= {"PATH": f"{lab.folder}/my env/bin:{lab.env['PATH']}", "DATA": str(lab.write("input.bin", "new data"))}
    assert speed(lab, "--run", 'cat "$DATA" >&2; [ ! -e "my env" ] && python3 tests/bench.py') == 0.5


def test_a_recording_is_of_the_checkout_and_not_of_an_older_install(lab, site):
    commit(lab, {"tests/bench.py": BENCH, "src/kern/__init__.py": "COST = 20\n"})
    lab.write(site / "kern/__init__.py", "COST = 10\n")
    assert lab.run("record", "--run", "python3 tests/bench.py", "--runs", 1, "--output", "b.json").returncode == 0
    assert '"samples": [20]' in lab.read("b.json")


# As meson-python's editable installs do, it serves the checkout's sources and the modules of a build folder.
LOADER = """\
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "kern":
            made_up = [__file__ + "/kern"]
            return importlib.util.spec_from_file_location(name, {init!r}, submodule_search_locations=made_up)
sys.meta_path.insert(0, Finder)
"""
UV = """\
#!/bin/sh
for project; do :; done
cd "$VIRTUAL_ENV"/lib/*/site-packages && mkdir kern && cp "$project/cost.c" kern/__init__.py
"""


def test_an_editable_install_with_a_build_folder_is_built_by_uv_where_there_is_no_pip(lab, site, outside):
    files = {
        "tests/bench.py": BENCH,
        "pyproject.toml": '[project]\nname = "kern"\n',
        "src/kern/__init__.py": "COST = 7",
    }
    for ms in (10, 20):
        commit(lab, files | {"cost.c": f"COST = {ms}\n"})
    lab.write(outside / "uv", UV).chmod(0o755)
    lab.write(site / "loader.py", LOADER.format(init=str(lab.folder / "src/kern/__init__.py")))
    lab.write(site / "kern.pth", "import loader\n")
    lab.write(site / "kern-1.dist-info/RECORD", "kern.pth,,\n")
    lab.write(site / "kern-1.dist-info/WHEEL", "Root-Is-Purelib: false\n")
    lab.write(site / "kern-1.dist-info/direct_url.json", {"url": lab.folder.as_uri()})
    assert speed(lab, "--run", "python3 tests/bench.py") == 0.5


# A build backend that needs nothing from the network. Its "compiler" turns cost.c into a module and a library.
BACKEND = """\
import os, zipfile
def build_wheel(folder, *unused, **more):
    files = {
        "kern/__init__.py": open("src/kern/__init__.py").read(), "kern/cost.py": open("cost.c").read(), "kern/x.so": "",
        "kern-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: kern\\nVersion: 1\\nRequires-Dist: heavy\\n",
        "kern-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "kern-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(os.path.join(folder, "kern-1-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "kern-1-py3-none-any.whl"
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n[project]\nname = "kern"\n'


def test_pip_installs_a_compiled_package_for_each_side_and_leaves_the_users_alone(lab, site, tmp_path):
    subprocess.run([tmp_path / "env/bin/python", "-m", "ensurepip", "--default-pip"], check=True, capture_output=True)
    lab.env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    files = {"backend.py": BACKEND, "pyproject.toml": PYPROJECT, "src/kern/__init__.py": "from .cost import COST\n"}
    for ms in (10, 20):
        commit(lab, files | {"tests/bench.py": BENCH, "cost.c": f"COST = {ms}\n", ".gitignore": "*.pyc\n"})
    subprocess.run(["pip", "install", "-q", "."], cwd=lab.folder, env=lab.env, check=True)
    installed = {path: path.stat().st_mtime_ns for path in site.glob("kern*/*.*")}
    for build in (["--build", "pip install ."], []):
        assert speed(lab, *build, "--run", "python3 tests/bench.py") == 0.5
    assert speed(lab, "--run", f"{tmp_path}/env/bin/python tests/bench.py") == 0.5
    assert {path: path.stat().st_mtime_ns for path in site.glob("kern*/*.*")} == installed
    assert not list(tmp_path.glob("cache/**/heavy"))
