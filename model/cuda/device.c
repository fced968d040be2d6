#include "model/cuda/device.h"

#include <cublasLt.h>
#include <cudnn.h>
#include <stdio.h>

#include "model/cuda/sm90/lower.h"
#include "model/cuda/status.h"

/* Dense fp16 operations that one SM does in a cycle, where they follow from the capability alone. */
static const struct {
    int capability, tensor_flops, plain_flops;
} rates[] = {{75, 1024, 128}, {80, 2048, 128}, {90, 4096, 256}};

static rs_status find(struct cudaDeviceProp *properties, int *count, int device, rs_error *err) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (!driver) return rs_fail(err, RS_UNSUPPORTED, "no NVIDIA driver is installed");
    cudaError_t code = cudaGetDeviceCount(count);
    if (code == cudaErrorInsufficientDriver)
        return rs_fail(err, RS_UNSUPPORTED, "the NVIDIA driver serves CUDA %d, but rn50 was built with %d; update it",
                       driver / 1000, CUDART_VERSION / 1000);
    if (code != cudaSuccess) return rs_fail(err, RS_UNSUPPORTED, "no usable GPU: %s", cudaGetErrorString(code));
    if (device < 0 || device >= *count)
        return rs_fail(err, RS_INVALID, "there is no GPU %d: %d can be seen", device, *count);
    return RN_CUDA(cudaGetDeviceProperties(properties, device));
}

static bool supports(const struct cudaDeviceProp *properties, rn_precision precision) {
    return precision == RN_PRECISION_FP32 || properties->major >= (precision == RN_PRECISION_FP16 ? 7 : 8);
}

static rn_gpu gpu_of(const struct cudaDeviceProp *properties) {
    static const int built_for[] = {RN_GPUS};
    int own = 10 * properties->major + properties->minor;
    rn_gpu gpu = {.sms = properties->multiProcessorCount};
    for (size_t i = 0; i < RS_COUNT(built_for); i++)
        if (built_for[i] <= own && built_for[i] > gpu.capability) gpu.capability = built_for[i];
    gpu.has_wgmma = own == 90 && gpu.capability == 90;
    static const char presets[] = {
#include "model/cuda/sm90/presets.json.bytes"
    };
    if (gpu.has_wgmma) gpu.presets = presets;
    snprintf(gpu.name, sizeof gpu.name, "%s", properties->name);
    return gpu;
}

rs_status rn_gpu_open(rn_gpu *gpu, int device, rn_precision precision, rs_error *err) {
    struct cudaDeviceProp properties;
    int count;
    RS_TRY(find(&properties, &count, device, err));
    if (!supports(&properties, precision))
        return rs_fail(err, RS_UNSUPPORTED, "%s has no %s arithmetic; use --precision fp32", properties.name,
                       rn_precision_name(precision));
    *gpu = gpu_of(&properties);
    if (!gpu->capability)
        return rs_fail(err, RS_UNSUPPORTED, "this rn50 has no code for %s; build it with -DRELSPEED_GPUS=%d%d",
                       properties.name, properties.major, properties.minor);
    return RN_CUDA(cudaSetDevice(device));
}

static void fill_peaks(rn_device_info *info, const struct cudaDeviceProp *properties, int device) {
    int clock_khz = 0, memory_khz = 0;
    cudaDeviceGetAttribute(&clock_khz, cudaDevAttrClockRate, device);
    cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, device);
    info->peak_bytes_per_s = 2e3 * memory_khz * properties->memoryBusWidth / 8;
    double cycles = 1e3 * clock_khz * properties->multiProcessorCount;
    for (size_t i = 0; i < RS_COUNT(rates); i++) {
        if (rates[i].capability != 10 * properties->major + properties->minor) continue;
        info->peak_flops[RN_PRECISION_FP32] = cycles * rates[i].plain_flops;
        info->peak_flops[RN_PRECISION_TF32] = cycles * rates[i].tensor_flops / 2;
        info->peak_flops[RN_PRECISION_BF16] = info->peak_flops[RN_PRECISION_FP16] = cycles * rates[i].tensor_flops;
    }
}

static void spell_uuid(char *out, size_t size, const cudaUUID_t *uuid) {
    size_t used = snprintf(out, size, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        used += snprintf(out + used, size - used, dash ? "-%02x" : "%02x", (unsigned char)uuid->bytes[i]);
    }
}

static json_t *library_version(size_t code) {
    return json_sprintf("%zu.%zu.%zu", code / 10000, code / 100 % 100, code % 100);
}

rs_status rn_gpu_describe(rn_device_info *info, json_t *environment, int device, rs_error *err) {
    struct cudaDeviceProp properties;
    *info = (rn_device_info){0};
    RS_TRY(find(&properties, &info->count, device, err));
    rn_gpu gpu = gpu_of(&properties);
    for (size_t precision = 0; precision < RS_COUNT(info->supports); precision++) {
        info->supports[precision] = supports(&properties, precision);
        info->targets[precision] = rn_gpu_runs_wgmma(&gpu, precision) ? &rn_sm90_target : NULL;
    }
    spell_uuid(info->uuid, sizeof info->uuid, &properties.uuid);
    info->sms = properties.multiProcessorCount;
    fill_peaks(info, &properties, device);
    if (!environment) return RS_OK;
    int runtime = 0;
    RS_TRY(RN_CUDA(cudaRuntimeGetVersion(&runtime)));
    json_object_set_new(environment, "gpu", json_string(properties.name));
    json_object_set_new(environment, "cuda", json_sprintf("%d.%d", runtime / 1000, runtime / 10 % 100));
    json_object_set_new(environment, "cudnn", library_version(cudnnGetVersion()));
    json_object_set_new(environment, "cublas", library_version(cublasLtGetVersion()));
    json_object_set_new(environment, "nvcc", json_string(RN_NVCC_VERSION));
    return RS_OK;
}
