/* CUDA numbers the fastest GPU first, and NVML goes by the PCI bus. Only the UUIDs are the same to both. */
#pragma once

/* The UUIDs of the GPUs that a CUDA program sees, in its order and with a comma after each; NULL if CUDA does not
 * start. The driver is asked once, in a child process, so that this one keeps clear of the GPUs. */
const char *rs_cuda_device_uuids(void);
