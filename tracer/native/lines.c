// libdw decodes the line tables, but only those of code that ran. Finding them through
// .debug_info would mean inflating all of that first, which for the C library takes longer than
// most short programs run. So they are found by the addresses at which their sequences start.
#include "tracer/native/lines.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Dwarf_Off offset;
    bool decoded;
    Dwarf_Lines *lines;
    size_t count;
    const char *folder; // Of the compilation.
} Table;

// Addresses here are the file's.
typedef struct {
    Address start;
    size_t table;
} Sequence;

typedef struct LineIndex {
    Dwarf *dwarf;
    Table *tables;
    size_t table_count, table_capacity;
    Sequence *sequences;
    size_t sequence_count, sequence_capacity;
} LineIndex;

// Leaves the section as if it had never been compressed. libelf's own way takes three times as
// long.
static Elf_Data *inflate_section(Elf_Scn *section) {
    const Elf64_Chdr *header = elf64_getchdr(section);
    Elf_Data *data = elf_getdata(section, nullptr);
    if (!header || !data || header->ch_type != ELFCOMPRESS_ZLIB) {
        return elf_compress(section, 0, 0) > 0 ? elf_getdata(section, nullptr) : nullptr;
    }
    size_t size = header->ch_size;
    void *bytes = malloc(size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool inflated = bytes && inflater &&
                    libdeflate_zlib_decompress(inflater, header + 1, data->d_size - sizeof *header,
                                               bytes, size, nullptr) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    if (!inflated) {
        free(bytes);
        return nullptr;
    }
    data->d_buf = bytes;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    elf64_getshdr(section)->sh_flags &= ~SHF_COMPRESSED;
    return data;
}

static Elf_Data *line_section(Elf *elf) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_section_name(elf, header) : nullptr;
        if (name && strcmp(name, ".debug_line") == 0 && header->sh_type == SHT_PROGBITS) {
            return header->sh_flags & SHF_COMPRESSED ? inflate_section(section)
                                                     : elf_getdata(section, nullptr);
        }
    }
    return nullptr;
}

// libdw inflates every section that it can see. Before DWARF 5, a table's folder is in its unit.
static void hide_other_sections(Elf *elf, bool needs_units) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
        Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_section_name(elf, header) : nullptr;
        if (!name || strncmp(name, ".debug_", 7) != 0) {
            continue;
        }
        name += 7;
        bool of_units = strcmp(name, "info") == 0 || strcmp(name, "abbrev") == 0;
        if (strncmp(name, "line", 4) != 0 && strncmp(name, "str", 3) != 0 &&
            !(of_units && needs_units)) {
            header->sh_type = SHT_NOBITS;
        }
    }
}

static void find_sequences(Object *object, const uint8_t *program, const uint8_t *end) {
    static const uint8_t set_address[] = {0, 9, 2};
    LineIndex *index = object->lines;
    Address start;
    while ((program = memmem(program, end - program, set_address, sizeof set_address)) &&
           (program += sizeof set_address) + sizeof start <= end) {
        memcpy(&start, program, sizeof start);
        if (object_section(object, start + object->bias)) {
            index->sequences = make_room(index->sequences, index->sequence_count,
                                         &index->sequence_capacity, sizeof(Sequence));
            index->sequences[index->sequence_count++] = (Sequence){start, index->table_count};
        }
    }
}

// Returns the lowest version among the tables.
static unsigned find_tables(Object *object, const uint8_t *bytes, size_t size) {
    enum { LONGEST_PREFIX = 14 };
    LineIndex *index = object->lines;
    unsigned oldest = UINT16_MAX;
    for (size_t offset = 0; size - offset >= LONGEST_PREFIX;) {
        uint64_t length = 0;
        size_t body = offset + 4;
        memcpy(&length, bytes + offset, 4);
        if (length == UINT32_MAX) {
            memcpy(&length, bytes + body, 8);
            body += 8;
        }
        if (length > size - body) {
            break;
        }
        oldest = bytes[body] < oldest ? bytes[body] : oldest;
        find_sequences(object, bytes + body, bytes + body + length);
        index->tables =
            make_room(index->tables, index->table_count, &index->table_capacity, sizeof(Table));
        index->tables[index->table_count++] = (Table){.offset = offset};
        offset = body + length;
    }
    return oldest;
}

static int compare_sequences(const void *left, const void *right) {
    const Sequence *one = left, *other = right;
    if (one->start != other->start) {
        return one->start < other->start ? -1 : 1;
    }
    return (one->table < other->table) - (one->table > other->table);
}

static void build_index(Object *object) {
    object_load(object);
    LineIndex *index = object->lines = allocate(sizeof *index);
    Elf_Data *data = line_section(object->debug);
    if (!data || !data->d_buf) {
        return;
    }
    hide_other_sections(object->debug, find_tables(object, data->d_buf, data->d_size) < 5);
    index->dwarf = dwarf_begin_elf(object->debug, DWARF_C_READ, nullptr);
    if (index->sequence_count) {
        qsort(index->sequences, index->sequence_count, sizeof(Sequence), compare_sequences);
    }
}

static void decode_table(Dwarf *dwarf, Table *table) {
    Dwarf_Off next;
    Dwarf_CU *unit = nullptr;
    Dwarf_Files *files;
    const char *const *folders;
    size_t count;
    table->decoded = true;
    if (!dwarf || dwarf_next_lines(dwarf, table->offset, &next, &unit, &files, &count,
                                   &table->lines, &table->count) != 0) {
        table->count = 0;
    } else if (dwarf_getsrcdirs(files, &folders, &count) == 0 && count) {
        table->folder = folders[0];
    }
}

static Address row_address(const Table *table, size_t row) {
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(table->lines, row), &address);
    return address;
}

static const char *whole_path(const Table *table, const char *file) {
    static Index joined;
    const char *folder = table->folder;
    if (!file || *file == '/' || !folder || strncmp(file, folder, strlen(folder)) == 0) {
        return file;
    }
    char *path = index_get(&joined, (uintptr_t)file, 0);
    if (!path) {
        path = format_text("%s/%s", folder, file);
        index_put(&joined, (uintptr_t)file, 0, path);
    }
    return path;
}

// Of several rows for one address, the last describes the instruction.
static SourceLine search_table(const Table *table, Address address) {
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (row_address(table, middle) <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Dwarf_Line *row = low && low < table->count ? dwarf_onesrcline(table->lines, low - 1) : nullptr;
    bool ended = true;
    int line = 0;
    if (!row || dwarf_lineendsequence(row, &ended) != 0 || ended || dwarf_lineno(row, &line) != 0) {
        return (SourceLine){.end = address + 1};
    }
    return (SourceLine){whole_path(table, dwarf_linesrc(row, nullptr, nullptr)), line,
                        row_address(table, low)};
}

SourceLine source_line(Object *object, Address address) {
    if (!object->lines) {
        build_index(object);
    }
    LineIndex *index = object->lines;
    address -= object->bias;
    size_t low = 0, high = index->sequence_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->sequences[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (!low) {
        return (SourceLine){.end = high < index->sequence_count
                                       ? index->sequences[0].start + object->bias
                                       : UINT64_MAX};
    }
    Table *table = &index->tables[index->sequences[low - 1].table];
    if (!table->decoded) {
        decode_table(index->dwarf, table);
    }
    SourceLine found = search_table(table, address);
    found.end += object->bias;
    return found;
}
