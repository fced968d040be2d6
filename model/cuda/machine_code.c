/* Before main, each object of nvcc's tells the CUDA runtime of its fat binary, and then of each kernel in it. The
 * linker sends both calls through this file (cuda.cmake), which takes notes. A fat binary that is not compressed holds
 * one ELF file for each GPU, with a section of instructions for each kernel. */
#include "model/cuda/machine_code.h"

#include <elf.h>
#include <fatbinary_section.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
} fat_header;

typedef struct {
    const void *function;
    const char *name; /* mangled */
    const fat_header *binary;
    uint64_t hash; /* 0 until it is asked for */
} kernel_note;

static struct {
    const fat_header *latest;
    kernel_note *kernels;
    size_t count;
} notes;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void **__real___cudaRegisterFatBinary(void *wrapper);
void **__wrap___cudaRegisterFatBinary(void *wrapper);
typedef void register_function(void **handle, const char *function, char *symbol, const char *name, int thread_limit,
                               void *thread, void *block, void *threads, void *blocks, int *warp_size);
register_function __real___cudaRegisterFunction, __wrap___cudaRegisterFunction;

void **__wrap___cudaRegisterFatBinary(void *wrapper) {
    notes.latest = (const fat_header *)((const __fatBinC_Wrapper_t *)wrapper)->data;
    return __real___cudaRegisterFatBinary(wrapper);
}

void __wrap___cudaRegisterFunction(void **handle, const char *function, char *symbol, const char *name,
                                   int thread_limit, void *thread, void *block, void *threads, void *blocks,
                                   int *warp_size) {
    notes.kernels = rs_array_grow(notes.kernels, notes.count, sizeof *notes.kernels);
    RS_ASSERT(notes.kernels); /* a few kilobytes, before main */
    notes.kernels[notes.count++] = (kernel_note){function, name, notes.latest, 0};
    __real___cudaRegisterFunction(handle, function, symbol, name, thread_limit, thread, block, threads, blocks,
                                  warp_size);
}
// NOLINTEND(bugprone-reserved-identifier)

static bool is_section_of(const char *section, const char *kind, const char *kernel) {
    const char *rest = rs_after(section, kind);
    return rest && !strcmp(rest, kernel);
}

static void hash_sections(kernel_note *kernel, const char *file) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    const char *names = file + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (is_section_of(names + section->sh_name, ".text.", kernel->name))
            kernel->hash = rs_hash_bytes(kernel->hash, file + section->sh_offset, section->sh_size);
        if (is_section_of(names + section->sh_name, ".nv.shared.", kernel->name))
            kernel->hash = rs_hash_bytes(kernel->hash, &section->sh_size, sizeof section->sh_size);
    }
}

/* Each file of a fat binary has a header of its own. */
typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t body_bytes;
} file_header;

static void hash_files(kernel_note *kernel) {
    const char *at = (const char *)kernel->binary + kernel->binary->header_bytes;
    for (const char *end = at + kernel->binary->body_bytes; at < end;) {
        const file_header *header = (const file_header *)at;
        const char *file = at + header->header_bytes;
        if (!memcmp(file, ELFMAG, SELFMAG)) hash_sections(kernel, file);
        at = file + header->body_bytes;
    }
}

uint64_t rn_machine_code_hash(const void *kernel) {
    kernel_note *note = notes.kernels, *end = notes.kernels + notes.count;
    while (note < end && note->function != kernel) note++;
    RS_ASSERT(note < end);
    if (!note->hash) hash_files(note);
    RS_ASSERT(note->hash);
    return note->hash;
}
