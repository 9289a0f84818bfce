#include "tracer/native/image.h"

#include "tracer/native/memory.h"
#include "tracer/native/processor.h"
#include "tracer/native/settings.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEGMENT_LIMIT = 128, STACK_GAP = 64 << 10, STACK_SPAN = 64 << 20 };

typedef struct {
    int descriptor;
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_LIMIT];
    char interpreter[PATH_MAX]; // Empty in a static program.
    Address bias;
} Executable;

// ---- Finding the file ----

static int read_executable(Executable *file) {
    const Elf64_Ehdr *header = &file->header;
    if (pread(file->descriptor, &file->header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_X86_64 || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENT_LIMIT) {
        return ENOEXEC;
    }
    ssize_t size = header->e_phnum * sizeof(Elf64_Phdr);
    if (!size || pread(file->descriptor, file->segments, size, (off_t)header->e_phoff) != size) {
        return ENOEXEC;
    }
    off_t file_size = lseek(file->descriptor, 0, SEEK_END);
    memset(file->interpreter, 0, sizeof file->interpreter);
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + header->e_phnum;
         segment++) {
        if ((segment->p_type == PT_LOAD && segment->p_filesz &&
             segment->p_offset + segment->p_filesz > (uint64_t)file_size) ||
            (segment->p_type == PT_INTERP &&
             (segment->p_filesz >= PATH_MAX ||
              pread(file->descriptor, file->interpreter, segment->p_filesz,
                    (off_t)segment->p_offset) < 0))) {
            return ENOEXEC;
        }
    }
    return 0;
}

static int check_permission(const char *path, struct stat *status) {
    if (stat(path, status) != 0 || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0) {
        return errno;
    }
    return S_ISREG(status->st_mode) ? 0 : EACCES;
}

static int inspect_elf(Image *image, int descriptor, const struct stat *status) {
    Executable file = {.descriptor = descriptor};
    struct stat unused;
    int error = read_executable(&file);
    if (error && memcmp(file.header.e_ident, ELFMAG, SELFMAG) == 0 &&
        file.header.e_machine != EM_X86_64) {
        image->obstacle = "it is not an x86-64 program";
        return 0;
    }
    if ((status->st_mode & S_ISUID && status->st_uid != geteuid()) ||
        (status->st_mode & S_ISGID && status->st_gid != getegid())) {
        image->obstacle = "it changes its user or group";
    }
    return error || !*file.interpreter ? error : check_permission(file.interpreter, &unused);
}

// "#!INTERPRETER ARGUMENT": all that follows the interpreter is one argument.
static bool take_script_line(Image *image, char *line) {
    char *end = line + strcspn(line, "\n");
    while (end > line && (end[-1] == ' ' || end[-1] == '\t')) {
        end--;
    }
    *end = '\0';
    char *name = line + strspn(line, " \t"), *argument = name + strcspn(name, " \t");
    if (*argument) {
        *argument++ = '\0';
        image->prefix[image->prefix_count++] = argument + strspn(argument, " \t");
    }
    image->path = image->prefix[image->prefix_count++] = name;
    return *name;
}

int image_resolve(Image *image, const char *path) {
    *image = (Image){.path = path};
    for (int level = 0; level < SCRIPT_NESTING; level++) {
        struct stat status;
        int error = check_permission(image->path, &status);
        int descriptor = error ? -1 : open(image->path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0) {
            image->obstacle = error ? nullptr : "it cannot be read";
            return error;
        }
        char *line = image->lines[level];
        bool is_script = read(descriptor, line, SCRIPT_LINE) >= 2 && memcmp(line, "#!", 2) == 0;
        error = is_script ? (take_script_line(image, line + 2) ? 0 : ENOEXEC)
                          : inspect_elf(image, descriptor, &status);
        close(descriptor);
        if (error || !is_script) {
            return error;
        }
    }
    return ELOOP;
}

// ---- Mapping it ----

static Address must_map(Address address, size_t size, int protection, int flags, int descriptor,
                        uint64_t offset) {
    long result = memory_map(address, size, protection, flags | MAP_PRIVATE, descriptor, offset);
    if (syscall_failed(result)) {
        fail("cannot load '%s': %s", launch.path, strerror((int)-result));
    }
    return result;
}

static void map_segment(const Executable *file, const Elf64_Phdr *segment) {
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    Address start = segment->p_vaddr + file->bias, zeros = page_floor(start);
    Address file_end = start + segment->p_filesz, end = page_ceiling(start + segment->p_memsz);
    if (segment->p_filesz) {
        must_map(page_floor(start), file_end - page_floor(start), protection, MAP_FIXED,
                 file->descriptor, page_floor(segment->p_offset));
        zeros = page_ceiling(file_end);
        if (segment->p_memsz > segment->p_filesz && protection & PROT_WRITE) {
            memset((void *)file_end, 0, zeros - file_end);
        }
    }
    if (zeros < end) {
        must_map(zeros, end - zeros, protection, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
    }
}

static void map_executable(Executable *file, const char *path) {
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int error = file->descriptor < 0 ? errno : read_executable(file);
    if (error) {
        fail("cannot load '%s': %s", path, strerror(error));
    }
    const Elf64_Phdr *segments_end = file->segments + file->header.e_phnum;
    Address low = UINT64_MAX, high = 0, alignment = PAGE_BYTES;
    for (const Elf64_Phdr *segment = file->segments; segment < segments_end; segment++) {
        if (segment->p_type == PT_LOAD) {
            Address end = segment->p_vaddr + segment->p_memsz;
            low = segment->p_vaddr < low ? page_floor(segment->p_vaddr) : low;
            high = end > high ? end : high;
            alignment = segment->p_align > alignment ? segment->p_align : alignment;
        }
    }
    file->bias = 0;
    if (file->header.e_type == ET_DYN) {
        size_t slack = alignment - PAGE_BYTES;
        Address area = must_map(0, high - low + slack, PROT_NONE, MAP_ANONYMOUS, -1, 0);
        file->bias = (area - low + slack) / alignment * alignment;
    }
    for (const Elf64_Phdr *segment = file->segments; segment < segments_end; segment++) {
        if (segment->p_type == PT_LOAD) {
            map_segment(file, segment);
        }
    }
    close(file->descriptor);
}

static const Elf64_Phdr *find_segment(const Executable *file, uint32_t type) {
    for (int index = 0; index < file->header.e_phnum; index++) {
        if (file->segments[index].p_type == type) {
            return &file->segments[index];
        }
    }
    return nullptr;
}

static Address segment_table(const Executable *file) {
    const Elf64_Phdr *table = find_segment(file, PT_PHDR), *first = find_segment(file, PT_LOAD);
    return file->bias +
           (table ? table->p_vaddr : first->p_vaddr - first->p_offset + file->header.e_phoff);
}

// The dynamic linker refuses a program so marked if it sees no AVX-512.
static bool needs_avx512(const Executable *file) {
    enum { NOTE_HEADER = 16 };
    const Elf64_Phdr *note = find_segment(file, PT_GNU_PROPERTY);
    uint32_t property[3]; // Its type, its size and the start of its data.
    for (size_t offset = NOTE_HEADER;
         note && offset + sizeof property <= note->p_filesz &&
         program_read(property, file->bias + note->p_vaddr + offset, sizeof property);
         offset += 8 + ((size_t)property[1] + 7) / 8 * 8) {
        if (property[0] == GNU_PROPERTY_X86_ISA_1_NEEDED) {
            return property[2] >= GNU_PROPERTY_X86_ISA_1_V4;
        }
    }
    return false;
}

// ---- Its stack ----

static size_t length_of(char *const *list) {
    size_t length = 0;
    while (list[length]) {
        length++;
    }
    return length;
}

static char *push_bytes(char **top, const void *bytes, size_t size) {
    return memcpy(*top -= size, bytes, size);
}

static char *push_string(char **top, const char *text) {
    return push_bytes(top, text, strlen(text) + 1);
}

// The arguments, nullptr, the environment and nullptr; to free. `count` is that of the arguments.
static char **list_strings(const Image *image, size_t *count, size_t *total) {
    char **arguments = launch.arguments;
    size_t own = length_of(arguments), variables = length_of(launch.environment);
    char **strings = allocate((image->prefix_count + own + variables + 3) * sizeof *strings);
    char **end = strings;
    for (int index = image->prefix_count; index--;) {
        *end++ = image->prefix[index];
    }
    *end++ = image->prefix_count ? (char *)launch.path : own ? arguments[0] : (char *)"";
    end = mempcpy(end, arguments + 1, (own ? own - 1 : 0) * sizeof *end);
    *count = end - strings;
    *total = *count + variables + 2;
    memcpy(end + 1, launch.environment, variables * sizeof *end);
    return strings;
}

// So that `ps` and /proc show the program's arguments. Without it they show the engine's.
static void tell_kernel(struct prctl_mm_map map) {
    map.start_code = map.start_data = (Address)tell_kernel;
    map.end_code = map.end_data = map.start_code + 1;
    map.start_brk = map.brk = (Address)sbrk(0);
    map.exe_fd = UINT32_MAX;
    prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0);
    prctl(PR_SET_NAME, basename(launch.path));
}

// The vDSO is left out, as under Valgrind: its retry loops would make counts differ between runs.
static size_t list_auxiliary(Elf64_auxv_t *entries, const Elf64_auxv_t *own, size_t own_count) {
    Elf64_auxv_t *end = mempcpy(entries, own, own_count * sizeof *own);
    // The kernel's list follows the engine's arguments and its empty environment.
    char **environment = launch.environment + length_of(launch.environment) + 2;
    environment += length_of(environment) + 1;
    for (const Elf64_auxv_t *entry = (Elf64_auxv_t *)environment; entry->a_type; entry++) {
        bool replaced = entry->a_type == AT_SYSINFO_EHDR;
        for (size_t index = 0; index < own_count; index++) {
            replaced |= entry->a_type == own[index].a_type;
        }
        if (!replaced) {
            *end++ = *entry;
        }
    }
    *end++ = (Elf64_auxv_t){AT_NULL, {0}};
    return end - entries;
}

// The program gets the process's own stack, which grows as usual. The engine leaves it for good
// before the program runs.
static Address build_stack(const Image *image, const Executable *program, Address linker) {
    char *top = (char *)(((Address)__builtin_frame_address(0) - STACK_GAP) & -(Address)STACK_GAP);
    const Elf64_Phdr *stack = find_segment(program, PT_GNU_STACK);
    memory_add_stack((Range){(Address)top - STACK_SPAN, (Address)top},
                     stack && stack->p_flags & PF_X);
    size_t count, total;
    char **strings = list_strings(image, &count, &total);
    char *name = push_string(&top, launch.path), *arguments_end = nullptr;
    for (size_t index = total; index--;) {
        strings[index] = strings[index] ? push_string(&top, strings[index]) : nullptr;
        arguments_end = index == count ? top : arguments_end;
    }
    const Elf64_auxv_t own[] = {
        {AT_PHDR, {segment_table(program)}},
        {AT_PHNUM, {program->header.e_phnum}},
        {AT_BASE, {linker}},
        {AT_ENTRY, {program->header.e_entry + program->bias}},
        {AT_EXECFN, {(Address)name}},
        {AT_PLATFORM, {(Address)push_string(&top, "x86_64")}},
    };
    Elf64_auxv_t auxiliary[64];
    size_t size = list_auxiliary(auxiliary, own, COUNT_OF(own)) * sizeof *auxiliary;
    top -= ((Address)top - (total + 1) * sizeof *strings) % 16;
    char *auxiliary_start = push_bytes(&top, auxiliary, size);
    push_bytes(&top, strings, total * sizeof *strings);
    push_bytes(&top, &count, sizeof count);
    tell_kernel((struct prctl_mm_map){.start_stack = (Address)top,
                                      .arg_start = (Address)strings[0],
                                      .arg_end = (Address)arguments_end,
                                      .env_start = (Address)arguments_end,
                                      .env_end = (Address)name,
                                      .auxv = (__u64 *)auxiliary_start,
                                      .auxv_size = size});
    free(strings);
    return (Address)top;
}

void image_load(const Image *image, Thread *thread) {
    static Executable program, linker;
    map_executable(&program, image->path);
    const Executable *first = &program;
    if (*program.interpreter) {
        map_executable(&linker, program.interpreter);
        first = &linker;
    }
    thread->pc = first->header.e_entry + first->bias;
    if (!settings.host_processor && !needs_avx512(&program)) {
        processor_disguise_for(place_at(thread->pc).object, first == &program);
    }
    thread->registers[RSP] = build_stack(image, &program, linker.bias);
}
