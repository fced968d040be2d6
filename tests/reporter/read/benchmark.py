"""Times `relspeed report` on made-up results of 1,000 and 10,000 cases in each format.

PYTHONPATH=tests/support python3 tests/reporter/read/benchmark.py build/bin/relspeed
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from cost import measure

DATA = Path(__file__).parent / "data"


def google_benchmark(rows):
    """A row for each repetition or aggregate, with one field a line, as the library writes it."""

    def row(index, case, statistic, sample):
        fields = {"name": f"BM_case/{case}" + (f"_{statistic}" if statistic else ""), "family_index": 0}
        fields |= {"per_family_instance_index": case, "run_name": f"BM_case/{case}", "repetitions": 100, "threads": 1}
        if statistic:
            fields |= {"run_type": "aggregate", "aggregate_name": statistic, "aggregate_unit": "time"}
        else:
            fields |= {"run_type": "iteration", "repetition_index": index % 100}
        fields |= {"iterations": 1000, "real_time": sample / 3, "cpu_time": sample / 3, "time_unit": "ms"}
        return "    {\n" + ",\n".join(f'      "{key}": {value!r}' for key, value in fields.items()) + "\n    }"

    text = ",\n".join(row(index, *fields).replace("'", '"') for index, fields in enumerate(rows))
    return f'{{"context": {{}}, "benchmarks": [\n{text}\n]}}'


def with_samples(cases):
    """The formats that hold a hundred samples a case."""
    rows = [(i, sample) for i, samples in enumerate(cases) for sample in samples]
    native = [{"name": f"case{i}", "unit": "ms", "samples": samples} for i, samples in enumerate(cases)]
    yield "native", json.dumps({"relspeed": 1, "cases": native})
    yield "CSV", "name,value,unit\n" + "".join(f"case{i},{sample},ms\n" for i, sample in rows)
    yield "CSV with a parameter", "name,batch,value,unit\n" + "".join(f"a,{i},{sample},ms\n" for i, sample in rows)
    yield "Go", "".join(f"BenchmarkCase{i}-8 100 {sample} ns/op\n" for i, sample in rows)
    runs = [{"metadata": {"name": f"case{i}"}, "runs": [{"values": samples}]} for i, samples in enumerate(cases)]
    yield "pyperf", json.dumps({"benchmarks": runs})
    yield "Google Benchmark", google_benchmark((i, None, sample) for i, sample in rows)
    aggregates = ((i, name, sample) for i, sample in rows[::100] for name in ("mean", "median", "stddev", "cv"))
    yield "Google Benchmark's aggregates", google_benchmark(aggregates)


def with_summaries(count):
    """The formats that hold one figure a case. A sample file is repeated, with another parameter each time."""

    def sweep(name, n_cases, parameter):
        text = (DATA / name).read_text()
        return "".join(text.replace(parameter, f"{parameter}{i}") for i in range(count // n_cases))

    yield "llama-bench", sweep("llama.jsonl", 3, "llama 1B")
    yield "vLLM", sweep("vllm.json", 4, "example/tiny")
    yield "nccl-tests", sweep("nccl.txt", 4, "all_reduce")
    yield "Triton", sweep("triton.txt", 4, "scale-fp16")
    yield "trtexec", sweep("trtexec-log.txt", 2, "models/net")
    yield "MLPerf", sweep("mlperf.txt", 2, "Example")
    yield "criterion", sweep("criterion.txt", 2, "parse")
    yield "go test -json", sweep("go-events.txt", 2, "BenchmarkLoad")


def main(program, folder):
    rng = random.Random(1)
    for count in 1000, 10000:
        cases = [[round(rng.lognormvariate(0, 0.01), 6) for _ in range(100)] for _ in range(count)]
        for formats in with_samples(cases), with_summaries(count):
            for form, text in formats:
                (folder / "result").write_text(text)
                title, refused = f"{count} cases, {form}", len(text) > 256 << 20
                measure(title, folder, program, "report", "result", "result", refused=refused)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
