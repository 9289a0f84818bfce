#include "tracer/native/objects.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

static Index opened;

// The result does not need the descriptor.
static Elf *map_elf(int descriptor) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, nullptr);
    if (elf && (!elf64_getehdr(elf) || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        return nullptr;
    }
    return elf;
}

static bool find_bias(Elf *elf, uint64_t offset, Address address, Address *bias) {
    size_t count;
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    for (size_t index = 0; segments && elf_getphdrnum(elf, &count) == 0 && index < count; index++) {
        const Elf64_Phdr *segment = &segments[index];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            offset >= page_floor(segment->p_offset) &&
            offset < segment->p_offset + segment->p_filesz) {
            *bias = address - offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static char *path_of(int descriptor) {
    char link[40], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? format_text("%.*s", (int)length, path) : format_text("???");
}

Object *object_open(int descriptor, uint64_t offset, Address address) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return nullptr;
    }
    uint64_t version = status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
    uint64_t file = status.st_ino ^ status.st_dev << 40 ^ version * 0x9E3779B97F4A7C15U;
    Object *object = index_get(&opened, file, address - offset);
    if (object) {
        return object;
    }
    Elf *elf = map_elf(descriptor);
    Address bias;
    if (!elf || !find_bias(elf, offset, address, &bias)) {
        elf_end(elf);
        return nullptr;
    }
    object = allocate(sizeof *object);
    *object = (Object){.path = path_of(descriptor), .bias = bias, .elf = elf, .debug = elf};
    index_put(&opened, file, address - offset, object);
    return object;
}

const char *elf_section_name(Elf *elf, const Elf64_Shdr *header) {
    size_t names;
    return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : nullptr;
}

// ---- Separate debug files ----

static bool belongs_to(Elf *debug, Elf *elf) {
    const void *id, *debug_id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0) {
        return dwelf_elf_gnu_build_id(debug, &debug_id) == size && memcmp(id, debug_id, size) == 0;
    }
    GElf_Word checksum;
    size_t length;
    const char *bytes = elf_rawfile(debug, &length);
    return dwelf_elf_gnu_debuglink(elf, &checksum) &&
           crc32_z(0, (const Bytef *)bytes, length) == checksum;
}

// Frees the path.
static bool try_debug_file(Object *object, char *path) {
    int descriptor = strcmp(path, object->path) != 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    if (descriptor < 0) {
        return false;
    }
    Elf *debug = map_elf(descriptor);
    close(descriptor);
    if (!debug || !belongs_to(debug, object->elf)) {
        elf_end(debug);
        return false;
    }
    object->debug = debug;
    return true;
}

// The places are those of GDB's manual.
static bool find_debug_file(Object *object) {
    const uint8_t *id;
    char digits[129];
    ssize_t size = dwelf_elf_gnu_build_id(object->elf, (const void **)&id);
    if (size > 1 && size < (ssize_t)sizeof digits / 2) {
        for (ssize_t index = 0; index < size; index++) {
            snprintf(digits + 2 * index, 3, "%02x", id[index]);
        }
        if (try_debug_file(
                object, format_text(DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2))) {
            return true;
        }
    }
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(object->elf, &checksum);
    const char *path = object->path, *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) : 0;
    return name && (try_debug_file(object, format_text("%.*s/%s", folder, path, name)) ||
                    try_debug_file(object, format_text("%.*s/.debug/%s", folder, path, name)) ||
                    try_debug_file(object, format_text(DEBUG_ROOT "%.*s/%s", folder, path, name)));
}

// ---- Symbols ----

static int compare_symbols(const void *left, const void *right) {
    const Symbol *one = left, *other = right;
    if (one->start != other->start) {
        return one->start < other->start ? -1 : 1;
    }
    return one->rank != other->rank ? (int)(one->rank - other->rank)
                                    : strcmp(one->name, other->name);
}

// Short names come first: `malloc` before `__libc_malloc`. Names that are kept only for old
// programs, such as `cfree@GLIBC_2.2.5`, come last.
static uint32_t rank_of(const char *name) {
    size_t length = strcspn(name, "@");
    bool obsolete = name[length] && name[length + 1] != '@';
    return (length & 0xFFFFF) | (uint32_t)obsolete << 20;
}

static bool add_symbols(Object *object, Elf *elf, unsigned table_type) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data =
            header && header->sh_type == table_type ? elf_getdata(section, nullptr) : nullptr;
        if (!data || !data->d_buf) {
            continue;
        }
        const Elf64_Sym *entries = data->d_buf;
        size_t count = data->d_size / sizeof *entries;
        object->symbols = allocate(count * sizeof(Symbol));
        for (const Elf64_Sym *entry = entries; entry < entries + count; entry++) {
            unsigned type = ELF64_ST_TYPE(entry->st_info);
            if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !entry->st_shndx ||
                !entry->st_size) {
                continue;
            }
            const char *name = elf_strptr(elf, header->sh_link, entry->st_name);
            if (name && *name) {
                object->symbols[object->symbol_count++] =
                    (Symbol){entry->st_value + object->bias, entry->st_size, rank_of(name), name};
            }
        }
        return true;
    }
    return false;
}

static void load_symbols(Object *object) {
    if (!add_symbols(object, object->debug, SHT_SYMTAB) &&
        !add_symbols(object, object->elf, SHT_SYMTAB) &&
        !add_symbols(object, object->elf, SHT_DYNSYM)) {
        return;
    }
    qsort(object->symbols, object->symbol_count, sizeof(Symbol), compare_symbols);
    size_t kept = 0;
    for (size_t index = 0; index < object->symbol_count; index++) {
        if (!kept || object->symbols[kept - 1].start != object->symbols[index].start) {
            object->symbols[kept++] = object->symbols[index];
        }
    }
    object->symbol_count = kept;
}

static void load_sections(Object *object) {
    size_t capacity = 0;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(object->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || !(header->sh_flags & SHF_EXECINSTR)) {
            continue;
        }
        const char *name = elf_section_name(object->elf, header);
        Address start = header->sh_addr + object->bias;
        object->sections =
            make_room(object->sections, object->section_count, &capacity, sizeof(Section));
        object->sections[object->section_count++] = (Section){
            .range = {start, start + header->sh_size},
            .is_plt = name && (strcmp(name, ".plt") == 0 || strcmp(name, ".plt.sec") == 0),
        };
    }
}

void object_load(Object *object) {
    if (!object->loaded) {
        object->loaded = true;
        find_debug_file(object);
        load_sections(object);
        load_symbols(object);
    }
}

const Symbol *object_symbol(Object *object, Address address) {
    const Symbol *last = object->last_symbol;
    if (last && address - last->start < last->size &&
        (last + 1 == object->symbols + object->symbol_count || address < last[1].start)) {
        return last;
    }
    object_load(object);
    size_t low = 0, high = object->symbol_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (object->symbols[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const Symbol *symbol = object->last_symbol = low ? &object->symbols[low - 1] : nullptr;
    return symbol && address - symbol->start < symbol->size ? symbol : nullptr;
}

const Section *object_section(Object *object, Address address) {
    object_load(object);
    for (size_t index = 0; index < object->section_count; index++) {
        const Section *section = &object->sections[index];
        if (address >= section->range.start && address < section->range.end) {
            return section;
        }
    }
    return nullptr;
}

char *symbol_display_name(const char *name) {
    char *plain = format_text("%.*s", (int)strcspn(name, "@"), name);
    char *demangled = cplus_demangle(plain, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
    if (!demangled) {
        return plain;
    }
    free(plain);
    return demangled;
}
