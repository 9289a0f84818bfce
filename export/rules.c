#include "export/rules.h"

#include "export/names.h"

// Only entry points are listed: what they call inherits their class. A collector
// with no generations counts as "major".
#define ALLOC(name) {CLASS_ALLOC, name}
#define REALLOC(name) {CLASS_REALLOC, name}
#define MINOR(name) {CLASS_MINOR, name}
#define MAJOR(name) {CLASS_MAJOR, name}

// clang-format off
static const ClassRule exact_rules[] = {
    // Quern
    ALLOC("gc_alloc"), REALLOC("gc_realloc"), MINOR("gc_mark_minor"), MAJOR("gc_mark_major"),
    // C and C++. The internal names serve profiles that have no calls.
    ALLOC("malloc"), ALLOC("calloc"), ALLOC("free"), ALLOC("cfree"), ALLOC("memalign"),
    ALLOC("posix_memalign"), ALLOC("aligned_alloc"), ALLOC("valloc"), ALLOC("pvalloc"),
    ALLOC("_int_malloc"), ALLOC("_int_free"), ALLOC("malloc_consolidate"), ALLOC("sysmalloc"),
    ALLOC("xmalloc"), ALLOC("xcalloc"), ALLOC("operator new"), ALLOC("operator new[]"),
    ALLOC("operator delete"), ALLOC("operator delete[]"), ALLOC("_Znwm"), ALLOC("_Znam"),
    ALLOC("_ZdlPv"), ALLOC("_ZdlPvm"), ALLOC("_ZdaPv"), ALLOC("mallocx"), ALLOC("sdallocx"),
    REALLOC("realloc"), REALLOC("reallocarray"), REALLOC("_int_realloc"), REALLOC("xrealloc"),
    REALLOC("rallocx"),
    // Rust
    ALLOC("__rust_alloc"), ALLOC("__rust_alloc_zeroed"), ALLOC("__rust_dealloc"),
    REALLOC("__rust_realloc"),
    // Boehm, GCC, and the names that small runtimes choose
    ALLOC("GC_malloc"), ALLOC("GC_malloc_atomic"), ALLOC("GC_malloc_kind"), REALLOC("GC_realloc"),
    MAJOR("GC_gcollect"), MAJOR("GC_try_to_collect_inner"), MAJOR("GC_collect_a_little_inner"),
    ALLOC("ggc_internal_alloc"), REALLOC("ggc_realloc"), MAJOR("ggc_collect"),
    ALLOC("gc_allocate"), ALLOC("gc_malloc"), MINOR("gc_minor"), MINOR("minor_gc"),
    MINOR("minor_collect"), MINOR("minor_collection"), MINOR("gc_collect_minor"), MINOR("scavenge"),
    MAJOR("gc_major"), MAJOR("major_gc"), MAJOR("major_collect"), MAJOR("major_collection"),
    MAJOR("gc_collect_major"), MAJOR("gc_collect"), MAJOR("gc_mark"), MAJOR("gc_sweep"),
    MAJOR("collect_garbage"), MAJOR("collectGarbage"), MAJOR("garbage_collect"),
    // Lua and LuaJIT
    ALLOC("luaM_malloc_"), ALLOC("luaC_newobj"), REALLOC("luaM_realloc_"), REALLOC("luaH_resize"),
    MINOR("youngcollection"), MAJOR("luaC_step"), MAJOR("luaC_fullgc"), ALLOC("lj_mem_newgco"),
    ALLOC("lj_alloc_malloc"), REALLOC("lj_alloc_realloc"), MAJOR("lj_gc_step"),
    MAJOR("lj_gc_fullgc"),
    // Python
    ALLOC("PyObject_Malloc"), ALLOC("_PyObject_Malloc"), ALLOC("PyMem_Malloc"),
    ALLOC("PyObject_Free"), ALLOC("_PyObject_Free"), ALLOC("PyMem_Free"),
    REALLOC("PyObject_Realloc"), REALLOC("_PyObject_Realloc"), REALLOC("PyMem_Realloc"),
    MAJOR("gc_collect_main"), MAJOR("gc_collect_with_callback"), MAJOR("_PyGC_Collect"),
    MINOR("gc_collect_young"), MAJOR("<built-in method gc.collect>"),
    // Ruby
    ALLOC("ruby_xmalloc"), ALLOC("ruby_xmalloc2"), ALLOC("ruby_xcalloc"), ALLOC("newobj_of"),
    ALLOC("rb_wb_protected_newobj_of"), REALLOC("ruby_xrealloc"), REALLOC("ruby_xrealloc2"),
    MAJOR("gc_start"), MAJOR("gc_marks"), MAJOR("gc_sweep_step"), MAJOR("gc_continue"),
    MAJOR("GC::start"),
    // PHP
    ALLOC("_emalloc"), ALLOC("_ecalloc"), ALLOC("_efree"), REALLOC("_erealloc"),
    REALLOC("_erealloc2"), MAJOR("zend_gc_collect_cycles"), MAJOR("php::gc_collect_cycles"),
    // Go
    ALLOC("runtime.mallocgc"), ALLOC("runtime.newobject"), ALLOC("runtime.makeslice"),
    REALLOC("runtime.growslice"), MAJOR("runtime.gcBgMarkWorker"), MAJOR("runtime.gcAssistAlloc"),
    MAJOR("runtime.gcDrain"), MAJOR("runtime.gcStart"), MAJOR("runtime.GC"),
    MAJOR("runtime.bgsweep"), MAJOR("runtime.sweepone"),
    // OCaml, GHC, V8, SpiderMonkey, QuickJS
    ALLOC("caml_alloc_shr"), MINOR("caml_empty_minor_heap"), MINOR("caml_minor_collection"),
    MAJOR("caml_major_collection_slice"), MAJOR("caml_compact_heap"), MAJOR("GarbageCollect"),
    MINOR("v8::internal::Heap::Scavenge"), MAJOR("v8::internal::Heap::MarkCompact"),
    MINOR("js::Nursery::collect"), MAJOR("js::gc::GCRuntime::collect"), ALLOC("js_malloc"),
    REALLOC("js_realloc"), MAJOR("JS_RunGC"),
};
// clang-format on

// Libraries that offer the C names behind a prefix.
static const char *const prefixes[] = {"__GI_", "__libc_", "je_", "tc_", "mi_", "g_"};

void class_rules_init(ClassRules *rules) {
    static const char *const names[] = {"mutator", "alloc", "realloc", "minor", "major"};
    *rules = (ClassRules){.count = BUILTIN_CLASSES};
    for (size_t i = 0; i < BUILTIN_CLASSES; i++) {
        rules->names[i] = export_check(strdup(names[i]));
    }
    for (Id i = 0; i < COUNT_OF(exact_rules); i++) {
        const char *name = exact_rules[i].pattern;
        lookup_insert(&rules->builtin_lookup, lookup_hash_text(name, strlen(name)), i);
    }
}

void class_rules_free(ClassRules *rules) {
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->names[i]);
    }
    free(rules->user_rules.items);
    lookup_clear(&rules->builtin_lookup);
}

bool class_rules_add(ClassRules *rules, const char *definition, Failure *failure) {
    const char *equals = strchr(definition, '=');
    if (!equals || equals == definition || !equals[1]) {
        return export_fail(failure, "a class is given as NAME=PATTERN, not '%s'", definition);
    }
    size_t length = equals - definition, id = 0;
    while (id < rules->count && (strlen(rules->names[id]) != length ||
                                 memcmp(rules->names[id], definition, length) != 0)) {
        id++;
    }
    if (id == MAX_CLASSES) {
        return export_fail(failure, "at most %d classes can be added",
                           MAX_CLASSES - BUILTIN_CLASSES);
    }
    if (id == rules->count) {
        rules->names[rules->count++] = export_check(strndup(definition, length));
    }
    VECTOR_PUSH(rules->user_rules, (ClassRule){id, equals + 1});
    return true;
}

ClassId class_by_user(const ClassRules *rules, const char *name) {
    for (size_t i = 0; i < rules->user_rules.count; i++) {
        if (name_matches(rules->user_rules.items[i].pattern, name)) {
            return rules->user_rules.items[i].class_id;
        }
    }
    return NO_CLASS;
}

ClassId class_of_name(const ClassRules *rules, const char *name) {
    ClassId chosen = class_by_user(rules, name);
    if (chosen != NO_CLASS) {
        return chosen;
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (*name == *prefixes[i] && strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            name += strlen(prefixes[i]);
        }
    }
    size_t length = name_stem(name);
    for (Probe probe = lookup_probe(&rules->builtin_lookup, lookup_hash_text(name, length));
         lookup_next(&probe);) {
        const ClassRule *rule = &exact_rules[probe.id];
        if (strlen(rule->pattern) == length && memcmp(rule->pattern, name, length) == 0) {
            return rule->class_id;
        }
    }
    return NO_CLASS;
}

bool class_is_phase(const ClassRules *rules, const char *name) {
    return (name_matches("gc_mark", name) || name_matches("gc_sweep", name)) &&
           class_by_user(rules, name) == NO_CLASS;
}

const char *class_title(const ClassRules *rules, ClassId class_id) {
    static const char *const titles[] = {"own code", "allocation", "realloc", "minor collection",
                                         "major collection"};
    return class_id < BUILTIN_CLASSES ? titles[class_id] : rules->names[class_id];
}
