#include "tracer/stacks/symbols.h"

#include "tracer/tracer.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct KnownSymbol {
    uintptr_t start, size;
    QuernFunction *function;
    Dwarf_Die *unit; // nullptr if it has no lines.
    struct KnownSymbol *next;
} KnownSymbol;

struct CodeObject {
    const char *loaded_as; // Empty for the program itself.
    Dwfl *session;
    Dwfl_Module *module; // nullptr if the file cannot be read.
    char *path;
    bool has_lines;
    Dwarf_Addr bias; // Of the addresses in its debug information.
    KnownSymbol *symbols;
    CodeObject *next;
};

static TracerArena arena;
static CodeObject *objects;

CodeObject *code_object_at(uintptr_t *address) {
    struct dl_find_object found;
    if (_dl_find_object((void *)*address, &found) != 0) {
        return nullptr;
    }
    *address -= found.dlfo_link_map->l_addr;
    CodeObject *object = objects;
    while (object && strcmp(object->loaded_as, found.dlfo_link_map->l_name) != 0) {
        object = object->next;
    }
    if (!object) {
        object = tracer_arena_allocate(&arena, sizeof *object);
        object->loaded_as = tracer_arena_string(&arena, found.dlfo_link_map->l_name);
        object->next = objects;
        objects = object;
    }
    return object;
}

static void open_object(CodeObject *object) {
    // The standard search for debug files would also ask servers.
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    const char *path = *object->loaded_as ? object->loaded_as : "/proc/self/exe";
    object->path = realpath(path, nullptr);
    object->session = dwfl_begin(&callbacks);
    object->module = dwfl_report_elf(object->session, path, path, -1, 0, true);
    dwfl_report_end(object->session, nullptr, nullptr);
    // A separate debug file gives only names: unpacking its lines takes longer than many runs.
    const char *debug_file = nullptr;
    if (dwfl_module_getsymtab(object->module) > 0) {
        dwfl_module_info(object->module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
                         &debug_file);
        object->has_lines = !debug_file;
    }
}

// Relative names in debug information start from the folder of the compilation.
static void whole_path(char path[PATH_MAX], const char *folder, const char *file) {
    bool is_relative = folder && file && *file != '/';
    snprintf(path, PATH_MAX, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "",
             file ? file : "");
}

// libdw's own search needs .debug_aranges, which Clang does not write.
static Dwarf_Die *unit_at(CodeObject *object, uintptr_t address) {
    Dwarf_Die *unit = nullptr;
    do {
        unit = dwfl_module_nextcu(object->module, unit, &object->bias);
    } while (unit && dwarf_haspc(unit, address - object->bias) != 1);
    return unit;
}

static QuernFunction *describe(QuernTracer *tracer, const CodeObject *object, const char *symbol,
                               Dwarf_Die *unit) {
    const char *path = object->path ? object->path : object->loaded_as;
    char name[512], file[PATH_MAX] = "";
    if (symbol && strcmp(symbol, "main") == 0) {
        // Whether a sample falls there is chance, which must not decide the outermost frame's name.
        snprintf(name, sizeof name, "main [%s]", basename(path));
    } else if (symbol) {
        // The compiler's pieces and copies of a function ("f.cold", "f.isra.0") are that function.
        snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, ".@"), symbol);
    } else {
        snprintf(name, sizeof name, "[%s]", basename(path));
    }
    Dwarf_Attribute folder;
    if (unit) {
        whole_path(file, dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &folder)),
                   dwarf_diename(unit));
    }
    QuernFunction *function =
        quern_function(tracer, &(QuernFunctionInfo){.name = name, .file = file, .object = path});
    traced(function)->rules = 0; // Options name guest functions.
    return function;
}

// libdw searches all symbols each time, so its answers are kept.
static const KnownSymbol *symbol_at(QuernTracer *tracer, CodeObject *object, uintptr_t address) {
    for (const KnownSymbol *known = object->symbols; known; known = known->next) {
        if (address - known->start < known->size) {
            return known;
        }
    }
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(object->module, address, &offset, &symbol, nullptr, nullptr, nullptr);
    name = name && offset < symbol.st_size ? name : nullptr;
    Dwarf_Die *unit = name && object->has_lines ? unit_at(object, address) : nullptr;
    KnownSymbol known = {name ? address - offset : address, name ? symbol.st_size : 1,
                         describe(tracer, object, name, unit), unit, object->symbols};
    return object->symbols = tracer_arena_copy(&arena, &known, sizeof known);
}

CodePlace code_place(QuernTracer *tracer, CodeObject *object, uintptr_t address) {
    if (!object->session) {
        open_object(object);
    }
    const KnownSymbol *symbol = symbol_at(tracer, object, address);
    CodePlace place = {symbol->function, 0};
    Dwarf_Line *row = dwarf_getsrc_die(symbol->unit, address - object->bias);
    const char *file = dwarf_linesrc(row, nullptr, nullptr);
    int line;
    if (file && strcmp(basename(file), basename(traced(place.function)->info.file)) == 0 &&
        dwarf_lineno(row, &line) == 0) {
        place.line = line;
    }
    return place;
}

void code_objects_release(void) {
    for (; objects; objects = objects->next) {
        dwfl_end(objects->session);
        free(objects->path);
    }
    tracer_arena_free(&arena);
}
