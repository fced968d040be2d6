"""The guard of GPUs. Those of the fake NVML are the lines of a file: SM_MHZ UTILISATION CLOCK_REASONS [PID...]."""

import json
import os

import pytest

IDLE = "300 0 1"
UUIDS = [f"GPU-{index:02x}010203-0405-0607-0809-0a0b0c0d0e0f" for index in range(3)]


@pytest.fixture
def gpus(lab, bin_dir):
    lab.env |= {"LD_LIBRARY_PATH": str(bin_dir.parent / "tests" / "fake_nvml"), "FAKE_NVML": str(lab.folder / "gpus")}
    return lambda *lines: lab.write("gpus", "".join(line + "\n" for line in lines))


def set_gpu(state):
    return f'echo "{state}" > next; mv next gpus; '


def while_running(lab, state, seconds=0.0):
    return set_gpu(state) + f"sleep {seconds}; " + set_gpu(IDLE) + lab.runner("a=1")


def measure(lab, head, *flags, code):
    return lab.judged("--base", lab.runner("a=1"), "--head", head, "--gpus", "auto", "--no-warmup", *flags, code=code)


@pytest.mark.parametrize(
    ("visible", "asked", "given"),
    [(None, "auto", [1]), (None, "auto:2", [1, 2]), ("2,0", "auto", [2]), (None, f"2,{UUIDS[1][:8]}", [2, 1])],
)
def test_every_side_gets_the_same_idle_gpus(lab, gpus, visible, asked, given):
    gpus("2000 90 0 4242", IDLE, IDLE)
    if visible:
        lab.env["CUDA_VISIBLE_DEVICES"] = visible
    side = "echo $CUDA_VISIBLE_DEVICES >> given; " + lab.runner("a=1")
    saved = lab.judged("--base", side, "--head", side, "--gpus", asked, "--max-pairs", 2, code=0)["saved"]
    assert set(lab.read("given").split()) == {",".join(UUIDS[index] for index in given)}
    result = saved["sides"]["head"]["runs"][0]["result"]
    expected = {"gpu": "Fake G100", "gpu_count": str(len(given)), "driver": "555.12", "power_limit": "300 W"}
    assert expected.items() <= result["environment"].items()
    assert result["cases"][0]["health"]["sm_mhz"] == 300


@pytest.mark.parametrize(
    ("lines", "asked", "words"),
    [
        (0, "auto", "no NVIDIA driver"),
        (2, "auto:3", "2 GPUs are visible"),
        (2, "auto:0", "use 1 to 2"),
        (2, "0,5", '"5" is no visible GPU'),
        (2, "1,1", "twice"),
    ],
)
def test_gpus_that_the_machine_lacks_are_refused(lab, gpus, lines, asked, words):
    gpus(*[IDLE] * lines)
    assert words in lab.refused("compare", "--base", "x", "--head", "y", "--gpus", asked)


def test_a_second_job_names_the_holder_or_waits_for_it(lab, gpus):
    gpus(IDLE)
    held = "touch holding; while [ ! -e release ]; do sleep 0.05; done; " + lab.runner("a=1")
    flags = ["--gpus", "auto", "--max-pairs", 2]
    first = lab.start("compare", "--base", held, "--head", held, *flags)
    lab.wait_until((lab.folder / "holding").exists)
    assert (lab.folder.parent / f"relspeed-{UUIDS[0]}.lock").stat().st_mode & 0o777 == 0o666
    assert f"(process {first.pid})" in measure(lab, "false", "--gpu-wait", 0, code=2)["text"]
    second = lab.start("compare", "--base", held, "--head", held, *flags)
    assert "GPU 0 is locked by" in second.stderr.readline()
    lab.write("release", "")
    for job in (first, second):
        job.communicate(timeout=60)
        assert job.returncode == 0


def test_a_lock_that_is_a_link_is_not_followed(lab, gpus):
    gpus(IDLE)
    (lab.folder.parent / f"relspeed-{UUIDS[0]}.lock").symlink_to(lab.write("precious", "data"))
    assert "cannot use this lock" in measure(lab, "false", code=2)["text"]
    assert lab.read("precious") == "data"


def test_a_gpu_that_stays_in_use_is_invalid_unless_allowed(lab, gpus):
    gpus("2000 90 0 4242")
    assert "in use by process 4242" in measure(lab, lab.runner("a=1"), "--gpu-wait", 0, code=2)["text"]
    assert not lab.runs()
    measure(lab, lab.runner("a=1"), "--keep-disturbed", code=0)


@pytest.mark.parametrize("pids", ["$$", "$$ $PPID", f"{os.getpid()} 4194000"], ids=["ours", "family", "host's pids"])
def test_our_own_runner_is_no_stranger_in_any_pid_namespace(lab, gpus, pids):
    gpus(IDLE)
    report = measure(lab, while_running(lab, f"2000 90 0 {pids}", 0.4), "--max-pairs", 2, "--max-dropped", 0, code=0)
    assert report["cases"]["a"]["pairs"] == 2


def test_a_stranger_that_comes_and_goes_within_a_run_is_seen(lab, gpus):
    gpus(IDLE)
    report = measure(lab, while_running(lab, f"2000 90 0 $$ {os.getpid()}", 1.5), "--max-dropped", 0, code=2)
    assert "GPU 0 is busy" in report["text"]


def test_a_stranger_that_stays_costs_one_pair_and_is_waited_for(lab, gpus):
    gpus(IDLE)
    report = measure(lab, set_gpu("2000 90 0 4194000") + lab.runner("a=1"), "--gpu-wait", 0.1, code=2)
    assert "the GPU stayed busy: GPU 0 is in use by process 4194000" in report["text"]
    assert len(lab.runs()) <= 2


def test_endless_throttling_stops_and_reports_the_clocks(lab, gpus):
    gpus("1180 10 0x40")
    report = measure(lab, lab.runner("a=1"), code=2)
    assert "thermal slowdown, 1180 of 2000 MHz" in report["text"]
    assert len(report["saved"]["pairs"]) == 6


@pytest.mark.parametrize("reasons", ["0", "0x4"], ids=["locked clocks", "power cap"])
def test_a_clock_that_is_always_low_is_no_disturbance(lab, gpus, reasons):
    gpus(IDLE)
    measure(lab, while_running(lab, f"1000 90 {reasons} $$", 0.5), "--max-dropped", 0, "--max-pairs", 2, code=0)


def test_a_clock_that_falls_drops_the_pair(lab, gpus):
    gpus(IDLE)
    clock = '$([ "$(grep -c head "$RUN_LOG")" = 1 ] && [ ! -e fell ] && touch fell && echo 1000 || echo 2000)'
    pairs = measure(lab, while_running(lab, f"{clock} 90 0x4 $$", 0.9), "--max-pairs", 2, code=0)["saved"]["pairs"]
    assert ["fell from 2000 MHz" in pair.get("dropped", "") for pair in pairs] == [False, True, False]


def test_cudas_numbers_are_turned_into_uuids_by_cuda(lab, gpus, tmp_path):
    gpus(IDLE, IDLE, IDLE)
    (tmp_path / "libcuda.so.1").symlink_to(f"{lab.env['LD_LIBRARY_PATH']}/libnvidia-ml.so.1")
    lab.env |= {"LD_LIBRARY_PATH": f"{tmp_path}:{lab.env['LD_LIBRARY_PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    measure(lab, "echo $CUDA_VISIBLE_DEVICES > given; " + lab.runner("a=1"), "--max-pairs", 2, code=0)
    assert lab.read("given").split() == [UUIDS[2]]


# --- Without --gpus ---

NEIGHBOUR = os.getpid()


def using_second_gpu(lab, before, during, then=""):
    def state(line):
        return f'printf "{IDLE}\\n{line}\\n" > next; mv next gpus; '

    return f"{state(during)}{then}sleep 0.5; {state(before)}{lab.runner('a=1')}"


def unasked(lab, side, *flags, code):
    return lab.judged("--base", side, "--head", side, "--max-pairs", 2, "--max-dropped", 0, *flags, code=code)


@pytest.mark.parametrize("pid", ["$$", "4194000"], ids=["our ids", "a container's process"])
def test_the_gpu_that_the_runner_uses_is_found_and_locked(lab, gpus, pid):
    gpus(IDLE, IDLE)
    locks = [lab.folder.parent / f"relspeed-{uuid}.lock" for uuid in UUIDS]
    probe = f'flock -n "{locks[1]}" true; echo "$?$CUDA_VISIBLE_DEVICES" >> locked; '
    report = unasked(lab, using_second_gpu(lab, IDLE, f"2000 90 0 {pid}", probe), code=0)
    assert lab.read("locked").split()[2:] == ["1"] * 4 and not locks[0].exists()
    assert report["saved"]["sides"]["head"]["runs"][0]["result"]["cases"][0]["health"]["gpu"] == 1


@pytest.mark.parametrize("pid", ["$$", "4194000"], ids=["our ids", "a container's process"])
def test_a_run_beside_a_busy_neighbour_is_not_judged(lab, gpus, pid):
    busy = f"2000 90 0 {NEIGHBOUR}"
    gpus(IDLE, busy)
    report = unasked(lab, using_second_gpu(lab, busy, f"{busy} {pid}"), "--gpu-wait", 0, code=2)
    assert f"GPU 1 is in use by process {NEIGHBOUR}" in report["text"] and not report["saved"]["pairs"]


def test_a_run_that_failed_beside_a_neighbour_is_repeated_when_that_has_left(lab, gpus):
    busy = f"2000 90 0 {NEIGHBOUR}"
    gpus(busy)
    crowded = set_gpu(f"{busy} $$") + "sleep 0.5; " + set_gpu(busy) + "echo out of memory >&2; exit 1"
    side = f"if grep -q {NEIGHBOUR} gpus; then {crowded}; fi; " + lab.runner("a=1")
    job = lab.start("compare", "--base", side, "--head", side)
    assert "waiting up to 10 min" in job.stderr.readline()
    gpus(IDLE)
    job.communicate(timeout=60)
    assert job.returncode == 0


def test_a_benchmark_on_the_cpu_ignores_a_busy_gpu(lab, gpus):
    gpus(f"2000 90 0x20 {NEIGHBOUR}")
    unasked(lab, "sleep 0.2; " + lab.runner("a=1"), "--gpu-wait", 0, code=0)
    assert not list(lab.folder.parent.glob("*.lock"))


@pytest.mark.parametrize("uses_gpu", [False, True])
def test_another_cpu_is_unlike_hardware_only_where_the_gpu_goes_unused(lab, gpus, uses_gpu):
    gpus(IDLE)
    side = while_running(lab, "2000 90 0 $$", 0.5) if uses_gpu else lab.runner("a=1")
    record = ["record", "--run", side, "--runs", 1, "--no-warmup", "--output", "b.json"]
    compare = ["--base", "b.json", "--head", side, "--max-pairs", 1, "--no-warmup"]
    assert lab.run(*record).returncode == 0
    baseline = json.loads(lab.read("b.json"))
    assert baseline["environment"].pop("gpu_unused", None) == (None if uses_gpu else "yes")  # as 0.1 wrote it
    lab.write("b.json", baseline)
    lab.judged(*compare, code=0)
    baseline["environment"]["cpu"] = "Another CPU"
    lab.write("b.json", baseline)
    assert ("unlike hardware: cpu" in lab.judged(*compare, code=0 if uses_gpu else 2)["text"]) != uses_gpu
    assert ("is of Another CPU" in lab.run(*record, "--append").stderr) != uses_gpu


@pytest.mark.parametrize("uses_gpu", [False, True])
def test_a_result_that_names_no_hardware_is_still_tied_to_it(lab, gpus, uses_gpu):
    gpus(IDLE)
    row = {"name": "a", "run_type": "iteration", "time_unit": "ms", "real_time": 1}
    lab.write("gbench", {"context": {"library_build_type": "release"}, "benchmarks": [row]})
    side = (set_gpu("2000 90 0 $$") + "sleep 0.5; " + set_gpu(IDLE)) * uses_gpu + "cat gbench"
    assert lab.run("record", "--run", side, "--runs", 1, "--no-warmup").returncode == 0
    [path] = (lab.folder / "baselines").iterdir()
    assert (path.name == "fake-g100.json") == uses_gpu
    baseline = json.loads(path.read_text())
    recorded = baseline["environment"]
    assert recorded.get("driver") == ("555.12" if uses_gpu else None)
    as_of_0_1, other_gpu = {"library_build_type": "release"}, recorded | {"gpu_seen": "Fake G200"}
    for environment, unlike in (as_of_0_1, False), (other_gpu, uses_gpu), (recorded | {"cpu": "Z80"}, not uses_gpu):
        path.write_text(json.dumps(baseline | {"environment": environment}))
        judged = lab.judged("--base", "baselines/", "--head", side, "--max-pairs", 1, "--no-warmup", code=2 * unlike)
        assert ("unlike hardware" in judged["text"]) == unlike


@pytest.mark.parametrize(("load", "code"), [(0, 0), (40, 2)], ids=["idle", "works during the run"])
def test_a_resident_disturbs_only_by_working(lab, gpus, load, code):
    resident = f"300 1 1 {NEIGHBOUR}"
    gpus(IDLE, resident)
    lab.env["FIELDS"] = '"health": {"other_processes": 1}'  # as rn50 counts it
    report = unasked(lab, using_second_gpu(lab, resident, f"2000 90 0 {NEIGHBOUR}:{load} $$:60"), code=code)
    assert ("GPU 1 is busy" in report["text"]) == bool(load)
