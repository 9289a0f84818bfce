// Describes Lua and C functions to the tracer: names, and what each counter stands for.
#include "vm/bytecode/analysis.h"
#include "vm/debug/errors.h"
#include "vm/runtime/function.h"
#include "vm/runtime/list.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <stdio.h>

// Past so many functions from strings, those of one shape become one: a program may load without
// end.
enum { NAME_SIZE = 512, MAX_STRING_FUNCTIONS = 10000 };

static void set_function(TracedFunction *traced, const Tracing *tracing,
                         const QuernFunctionInfo *info) {
    traced->function = quern_function(tracing->tracer, info);
    traced->inline_id = traced->function->watched ? UINT32_MAX : traced->function->id;
    traced->serial = tracing->serial;
}

// ---- Lua functions ----

typedef struct {
    LIST(QuernStaticCost) costs;
    LIST(uint32_t) site_lines;
    uint32_t counter_count;
    QuernStaticCost misses; // The latest such counter.
} Description;

static void describe_block(Description *description, Prototype *prototype, size_t first) {
    const uint8_t *marks = analysis_of(prototype)->marks;
    QuernStaticCost cost = {.counter = description->counter_count++,
                            .line = trace_line(prototype, &prototype->code[first]),
                            .event = QUERN_BLOCKS,
                            .amount = 1};
    size_t index = first;
    do {
        uint32_t line = trace_line(prototype, &prototype->code[index]);
        if (cost.event != QUERN_OPS || cost.line != line) {
            LIST_PUSH(description->costs, cost);
            cost = (QuernStaticCost){.counter = cost.counter, .line = line, .event = QUERN_OPS};
        }
        cost.amount++;
    } while (++index < prototype->code_size && !(marks[index] & STARTS_BLOCK));
    LIST_PUSH(description->costs, cost);
}

static size_t new_table_size(const Instruction *pc, size_t field_count) {
    return table_layout_size(table_layout((size_t)pc->x, field_count));
}

// A site never has fewer fields than its constructor, and learns only of as many as fit inline.
size_t trace_learned_bytes(const Vm *vm, const Instruction *pc) {
    return new_table_size(pc, vm->sites[pc->site].field_count) - new_table_size(pc, pc->b);
}

static void describe_allocation(Description *description, const Prototype *prototype,
                                const Instruction *pc, QuernFunction *alloc) {
    uint32_t line = trace_line(prototype, pc), counter = description->counter_count++;
    uint32_t bytes = pc->opcode == OP_NEW_TABLE ? new_table_size(pc, pc->b)
                     : pc->opcode == OP_CLOSURE
                         ? closure_size(prototype->children[pc->x]->upvalue_count)
                         : sizeof(Cell);
    LIST_PUSH(description->costs, (QuernStaticCost){counter, line, QUERN_ALLOCS, 1, alloc, true});
    LIST_PUSH(description->costs,
              (QuernStaticCost){counter, line, QUERN_BYTES, bytes, alloc, false});
    if (pc->opcode == OP_NEW_TABLE) {
        LIST_PUSH(description->costs, (QuernStaticCost){description->counter_count++, line,
                                                        QUERN_BYTES, 1, alloc, false});
    }
}

// The fields on one line share a counter.
static uint32_t describe_cache(Description *description, uint32_t line) {
    if (!description->misses.amount || description->misses.line != line) {
        description->misses = (QuernStaticCost){.counter = description->counter_count++,
                                                .line = line,
                                                .event = (QuernEvent)EVENT_CACHE_MISSES,
                                                .amount = 1};
        LIST_PUSH(description->costs, description->misses);
    }
    return description->misses.counter;
}

void source_paths_free(SourcePaths *paths) {
    free(paths->source);
    free(paths->path);
}

const char *source_path(SourcePaths *paths, const String *source, char buffer[CHUNK_ID_SIZE]) {
    if (!source || source->bytes[0] != '@') {
        chunk_id(buffer, source);
        return buffer;
    }
    if (!paths->source || strcmp(paths->source, source->bytes) != 0) {
        source_paths_free(paths);
        paths->source = must_have(strdup(source->bytes));
        paths->path = realpath(source->bytes + 1, nullptr);
    }
    return paths->path ? paths->path : source->bytes + 1;
}

void prototype_display_name(const Prototype *prototype, char *name, size_t size) {
    char chunk[CHUNK_ID_SIZE];
    chunk_id(chunk, prototype->source);
    const char *file = prototype->source && prototype->source->bytes[0] == '@'
                           ? basename(prototype->source->bytes + 1)
                           : chunk;
    if (prototype->name) {
        snprintf(name, size, "%s", prototype->name->bytes);
    } else if (prototype->first_line == 0) {
        snprintf(name, size, "main chunk [%s]", file);
    } else {
        snprintf(name, size, "function [%s:%d]", file, prototype->first_line);
    }
}

TracedFunction *trace_describe_prototype(Vm *vm, Prototype *prototype) {
    free(prototype->traced);
    TracedFunction *traced = prototype->traced =
        must_have(calloc(1, sizeof *traced + prototype->code_size * sizeof(Probe)));
    Description description = {};
    for (size_t index = 0; index < prototype->code_size; index++) {
        const Instruction *pc = &prototype->code[index];
        if (analysis_of(prototype)->marks[index] & STARTS_BLOCK) {
            traced->probes[index].block = description.counter_count + 1;
            describe_block(&description, prototype, index);
        }
        if (opcode_info[pc->opcode].effects & ALLOCATES) {
            traced->probes[index].index = description.counter_count;
            describe_allocation(&description, prototype, pc, vm->tracing->alloc);
        } else if (opcode_info[pc->opcode].effects & CALLS) {
            traced->probes[index].index = (uint32_t)description.site_lines.count;
            LIST_PUSH(description.site_lines, trace_line(prototype, pc));
        } else if (opcode_info[pc->opcode].x == ROLE_KEY) {
            traced->probes[index].index = describe_cache(&description, trace_line(prototype, pc));
        }
    }
    char name[NAME_SIZE], chunk[CHUNK_ID_SIZE];
    prototype_display_name(prototype, name, sizeof name);
    const char *file = source_path(&vm->tracing->paths, prototype->source, chunk);
    if (file == chunk && vm->tracing->string_functions == MAX_STRING_FUNCTIONS) {
        file = "[string]";
        snprintf(name, sizeof name, "%s", prototype->name ? prototype->name->bytes : "loaded code");
    }
    set_function(traced, vm->tracing,
                 &(QuernFunctionInfo){.name = name,
                                      .file = file,
                                      .object = quern_code_path(vm->tracing->tracer),
                                      .line = (uint32_t)prototype->first_line,
                                      .counter_count = description.counter_count,
                                      .costs = description.costs.items,
                                      .cost_count = description.costs.count,
                                      .site_lines = description.site_lines.items,
                                      .site_count = (uint32_t)description.site_lines.count});
    if (file == chunk && traced->function->id > vm->tracing->last_string_function) {
        vm->tracing->last_string_function = traced->function->id;
        vm->tracing->string_functions++;
    }
    free(description.costs.items);
    free(description.site_lines.items);
    return traced;
}

void trace_allocating_instruction(Vm *vm, const Prototype *prototype, const Instruction *pc) {
    uint64_t *counter =
        &vm->context->counters[prototype->traced->probes[pc - prototype->code].index];
    counter[0]++;
    if (pc->opcode == OP_NEW_TABLE) {
        counter[1] += trace_learned_bytes(vm, pc);
    }
}

// ---- C functions, which are named by where a program finds them ----

// Nothing here may allocate, so even a known key is found by a walk.
static const Table *table_named(Vm *vm, const Table *table, const char *name) {
    Value pair[2];
    for (int64_t position = 0; table && (position = table_next(vm, table, position, pair));) {
        if (pair[0].tag == TAG_STRING && pair[1].tag == TAG_TABLE &&
            strcmp(pair[0].as.string->bytes, name) == 0) {
            return pair[1].as.table;
        }
    }
    return nullptr;
}

static bool name_in(Vm *vm, const Table *table, const Native *native, const char *owner,
                    const char *separator, char *name) {
    Value pair[2];
    for (int64_t position = 0; table && (position = table_next(vm, table, position, pair));) {
        if (pair[0].tag == TAG_STRING && pair[1].tag == TAG_NATIVE && pair[1].as.native == native) {
            snprintf(name, NAME_SIZE, "%s%s%s", owner, separator, pair[0].as.string->bytes);
            return true;
        }
    }
    return false;
}

// Searches the tables that `owners` names: modules, or the metatables of the registry.
static bool name_under(Vm *vm, const Table *owners, const Native *native, char *name) {
    Value pair[2];
    for (int64_t position = 0; owners && (position = table_next(vm, owners, position, pair));) {
        if (pair[0].tag != TAG_STRING || pair[1].tag != TAG_TABLE) {
            continue;
        }
        const char *owner = pair[0].as.string->bytes;
        owner = strcmp(owner, LUA_FILEHANDLE) == 0 ? "file" : owner;
        if (name_in(vm, pair[1].as.table, native, owner, ".", name) ||
            name_in(vm, table_named(vm, pair[1].as.table, "__index"), native, owner, ":", name) ||
            name_in(vm, pair[1].as.table->metatable, native, owner, ".", name)) {
            return true;
        }
    }
    return false;
}

// Loading and compiling modules shows under these.
static bool name_searcher(Vm *vm, const Table *loaded, const Native *native, char *name) {
    const Table *package = loaded ? table_named(vm, loaded, "package") : nullptr;
    const Table *searchers = package ? table_named(vm, package, "searchers") : nullptr;
    for (uint32_t index = 0; searchers && index < searchers->array_length; index++) {
        Value searcher = vector_get(searchers->array, index);
        if (searcher.tag == TAG_NATIVE && searcher.as.native == native) {
            snprintf(name, NAME_SIZE, "package.searchers[%u]", index + 1);
            return true;
        }
    }
    return false;
}

static bool find_name(Vm *vm, const Native *native, char *name) {
    const Table *registry = vm->registry.as.table;
    const Table *loaded = table_named(vm, registry, LUA_LOADED_TABLE);
    // A program may have copied a library's function into a global, so those are searched last.
    if (name_under(vm, loaded, native, name)) {
        Value pair[2];
        for (int64_t position = 0;
             strncmp(name, "_G.", 3) == 0 && (position = table_next(vm, loaded, position, pair));) {
            bool is_standard = pair[0].tag == TAG_STRING && pair[1].tag == TAG_TABLE &&
                               strcmp(pair[0].as.string->bytes, "_G") != 0 &&
                               !strchr(pair[0].as.string->bytes, '.');
            if (is_standard) {
                name_in(vm, pair[1].as.table, native, pair[0].as.string->bytes, ".", name);
            }
        }
        if (strncmp(name, "_G.", 3) == 0) {
            memmove(name, name + 3, strlen(name + 3) + 1);
        }
        return true;
    }
    return name_in(vm, loaded, native, "", "", name) || name_under(vm, registry, native, name) ||
           name_in(vm, vm->type_metatables[LUA_TSTRING], native, "string", ".", name) ||
           name_searcher(vm, loaded, native, name);
}

// Not from the call: compiled code describes a function before it gets there.
static void invent_name(Vm *vm, const Native *native, const Dl_info *symbol, char *name) {
    char creator[NAME_SIZE];
    if (native->builtin == BUILTIN_IPAIRS_STEP) {
        snprintf(name, NAME_SIZE, "ipairs (iterator)");
    } else if (native->creator && find_name(vm, native->creator, creator)) {
        snprintf(name, NAME_SIZE, "%.400s (closure)", creator);
    } else if (symbol->dli_sname && symbol->dli_saddr == (void *)native->function) {
        snprintf(name, NAME_SIZE, "%s", symbol->dli_sname);
    } else {
        // `addr2line -f` turns the offset into a name.
        snprintf(name, NAME_SIZE, "C function [%s+%#tx]",
                 symbol->dli_fname ? basename(symbol->dli_fname) : "",
                 (char *)native->function - (char *)symbol->dli_fbase);
    }
}

TracedFunction *trace_describe_native(Thread *thread, Native *native) {
    Vm *vm = thread->vm;
    // Closures that are made again and again, such as iterators, share one description.
    Native *shared = native_for(thread, native->function);
    if (shared->traced && shared->traced->is_anonymous &&
        shared->traced->serial == vm->tracing->serial) {
        return native->traced = shared->traced;
    }
    TracedFunction *traced = native->traced = vm_permanent_memory(vm, sizeof *traced);
    Dl_info symbol = {}, own = {};
    dladdr((void *)native->function, &symbol);
    dladdr((void *)trace_describe_native, &own);
    char name[NAME_SIZE];
    bool is_named = find_name(vm, native, name);
    bool is_host = !is_named && vm->context == quern_root(vm->tracing->tracer);
    if (is_host) {
        strcpy(name, "(host)");
    } else if (!is_named) {
        invent_name(vm, native, &symbol, name);
        traced->is_anonymous = true;
        shared->traced = traced;
    }
    bool is_module = symbol.dli_fbase != own.dli_fbase;
    set_function(traced, vm->tracing,
                 &(QuernFunctionInfo){.name = name,
                                      .file = "[C]",
                                      .object = is_module ? symbol.dli_fname : nullptr,
                                      .calls_back = true,
                                      .is_host = is_host});
    return traced;
}
