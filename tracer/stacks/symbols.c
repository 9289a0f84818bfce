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
    struct KnownSymbol *next;
} KnownSymbol;

struct CodeObject {
    const char *loaded_as; // Empty for the program itself.
    Dwfl *session;
    Dwfl_Module *module; // nullptr if the file cannot be read.
    char *path;
    bool has_lines;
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

static QuernFunction *describe(QuernTracer *tracer, const CodeObject *object, const char *symbol,
                               uintptr_t address) {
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
    Dwarf_Addr bias;
    Dwarf_Attribute folder;
    Dwarf_Die *unit =
        symbol && object->has_lines ? dwfl_module_addrdie(object->module, address, &bias) : nullptr;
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
static QuernFunction *function_at(QuernTracer *tracer, CodeObject *object, uintptr_t address) {
    for (const KnownSymbol *known = object->symbols; known; known = known->next) {
        if (address - known->start < known->size) {
            return known->function;
        }
    }
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(object->module, address, &offset, &symbol, nullptr, nullptr, nullptr);
    name = name && offset < symbol.st_size ? name : nullptr;
    KnownSymbol known = {name ? address - offset : address, name ? symbol.st_size : 1,
                         describe(tracer, object, name, address), object->symbols};
    object->symbols = tracer_arena_copy(&arena, &known, sizeof known);
    return known.function;
}

CodePlace code_place(QuernTracer *tracer, CodeObject *object, uintptr_t address) {
    if (!object->session) {
        open_object(object);
    }
    CodePlace place = {function_at(tracer, object, address), 0};
    const char *own_file = traced(place.function)->info.file;
    Dwfl_Line *row = *own_file ? dwfl_module_getsrc(object->module, address) : nullptr;
    int line;
    const char *file =
        row ? dwfl_lineinfo(row, nullptr, &line, nullptr, nullptr, nullptr) : nullptr;
    if (file && strcmp(basename(file), basename(own_file)) == 0) {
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
