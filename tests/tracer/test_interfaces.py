"""The tracer's own declarations of CUPTI and NVTX, against NVIDIA's headers.

They are looked for in the CUDA toolkit, and in the folders that RELSPEED_CUPTI_HEADERS lists.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import requirements

RECORD = {"record.kind": "kind", "record.start": "start", "record.end": "end"}
WORK = RECORD | {"device": "deviceId", "stream": "streamId", "correlation": "correlationId"}
COPY = WORK | {"record.bytes": "bytes", "record.direction": "copyKind"}
LAYOUTS = [
    ("cupti_transfer", "CUpti_ActivityMemcpy", COPY),
    ("cupti_peer_copy", "CUpti_ActivityMemcpyPtoP", COPY),
    ("cupti_transfer", "CUpti_ActivityMemset", WORK | {"record.bytes": "bytes"}),
    (
        "cupti_kernel",
        "CUpti_ActivityKernel",
        WORK
        | {"record.registers": "registersPerThread", "grid[0]": "gridX", "block[2]": "blockZ", "name": "name"}
        | {"static_shared_bytes": "staticSharedMemory", "dynamic_shared_bytes": "dynamicSharedMemory"},
    ),
    (
        "cupti_call",
        "CUpti_CallbackData",
        {"site": "callbackSite", "function": "functionName", "arguments": "functionParams", "symbol": "symbolName"}
        | {"result": "functionReturnValue", "scratch": "correlationData", "correlation": "correlationId"},
    ),
]
CONSTANTS = {
    "CUPTI_OK": "CUPTI_SUCCESS",
    "CUPTI_NOT_INITIALIZED": "CUPTI_ERROR_NOT_INITIALIZED",
    "CUPTI_HAS_SUBSCRIBER": "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
    "CUPTI_KIND_COPY": "CUPTI_ACTIVITY_KIND_MEMCPY",
    "CUPTI_KIND_MEMSET": "CUPTI_ACTIVITY_KIND_MEMSET",
    "CUPTI_KIND_KERNEL": "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL",
    "CUPTI_KIND_PEER_COPY": "CUPTI_ACTIVITY_KIND_MEMCPY2",
    "CUPTI_DRIVER_CALLS": "CUPTI_CB_DOMAIN_DRIVER_API",
    "CUPTI_RESOURCES": "CUPTI_CB_DOMAIN_RESOURCE",
    "CUPTI_CONTEXT_ENDS": "CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING",
    "CUPTI_CALL_BEGINS": "CUPTI_API_ENTER",
    "CUPTI_FLUSH_EVERYTHING": "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED",
}
RANGES = """
#include <nvtx3/nvToolsExt.h>
int main(void) {
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    nvtxDomainHandle_t library = nvtxDomainCreateA("library");
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(library, "registered");
    nvtxRangeId_t whole = nvtxRangeStartA("whole");
    nvtxRangePushA("outer");
    nvtxRangePushW(L"wide");
    nvtxRangePop();
    nvtxDomainRangePushEx(library, &event);
    nvtxRangePop();
    nvtxDomainRangePop(library);
    for (int i = 0; i < 100; i++) nvtxRangePushA(i ? "" : "deep");
    for (int i = 0; i < 101; i++) nvtxRangePop();
    nvtxRangeEnd(whole);
}
"""


@pytest.fixture
def toolkit():
    nvcc = shutil.which("nvcc") or requirements.missing("nvcc", "install the CUDA toolkit")
    return Path(nvcc).resolve().parent.parent


def test_records_and_constants_are_nvidias(root, toolkit):
    folders = [toolkit / "include", toolkit / "extras/CUPTI/include"]
    folders += map(Path, filter(None, os.environ.get("RELSPEED_CUPTI_HEADERS", "").split(":")))
    folders = [folder for folder in folders if (folder / "cupti.h").exists()]
    if not folders:
        requirements.missing("cupti", "install it with the CUDA toolkit")
    for folder in folders:
        headers = "".join((folder / name).read_text() for name in ("cupti_activity.h", "cupti_callbacks.h"))
        claims = [f"(int){ours} == (int){theirs}" for ours, theirs in CONSTANTS.items()]
        for ours, family, fields in LAYOUTS:
            newest = family + max(re.findall(rf"}} {family}(\d*);", headers), key=lambda version: int(version or 0))
            for our_field, field in fields.items():
                claims.append(f"offsetof({ours}, {our_field}) == offsetof({newest}, {field})")
                claims.append(f"sizeof (({ours} *)0)->{our_field} == sizeof (({newest} *)0)->{field}")
        source = '#include <cupti_activity.h>\n#include "tracer/cupti.h"\n'
        source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
        command = ["cc", "-fsyntax-only", f"-I{folder}", f"-I{toolkit}/include", f"-I{root}", "-xc", "-"]
        subprocess.run(command, input=source, text=True, check=True)


def test_ranges_arrive_from_the_real_nvtx_before_cuda_starts(toolkit, bin_dir, tmp_path, trace_folder, traces):
    program = tmp_path / "ranges"
    subprocess.run(["cc", f"-I{toolkit}/include", "-xc", "-", "-o", program], input=RANGES, text=True, check=True)
    tracer = bin_dir.parent / "lib/relspeed/tracer.so"
    subprocess.run([program], env={"NVTX_INJECTION64_PATH": tracer, "RELSPEED_TRACE": trace_folder}, check=True)
    ranges = traces()[0].of("rd")
    assert [line[:2] for line in ranges] == [("r", "outer"), ("d", "registered"), ("r", "deep"), ("r", "whole")]
    *inner, (_, _, start, duration) = ranges
    assert all(start <= line[2] and line[2] + line[3] <= start + duration for line in inner)
