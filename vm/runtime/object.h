// The layouts of heap objects.
//
// Tables, closures and cells MOVE at a collection. Strings, natives, userdata, threads and
// prototypes never do. A function marked "Collects" may run the collector (and may raise a memory
// error): across it, hold stack slots, not pointers. It keeps its own arguments alive.
#pragma once

#include "vm/runtime/value.h"

#include <lua.h>

enum {
    OBJECT_BARRIER = 1,   // Storing an object into this one must be reported to the collector.
    OBJECT_YOUNG = 2,     // It has not yet survived a collection.
    OBJECT_LARGE = 4,     // A fixed object with an allocation of its own.
    OBJECT_FINALIZED = 8, // Registered for __gc.
    OBJECT_PERMANENT = 16,
    OBJECT_REMEMBERED = 32,
    OBJECT_FORWARDED = 64,
};

#define OBJECT_HEADER                                                                              \
    uint8_t tag;                                                                                   \
    uint8_t flags

struct Object {
    OBJECT_HEADER;
};

// Strings up to this length are interned, so their addresses tell whether they are equal.
enum { SHORT_STRING_LIMIT = 40 };

struct String {
    OBJECT_HEADER;
    bool hashed;       // Long strings are hashed on demand.
    uint8_t user_byte; // 0 at first. The lexer marks reserved words here.
    uint32_t hash;
    size_t length;
    char bytes[]; // Followed by a zero byte.
};

// A table has an array part, and named fields or a dictionary; table.h has the invariants.
struct Table {
    OBJECT_HEADER;
    uint8_t slot_capacity;
    uint8_t inline_words; // The size of `storage`.
    uint32_t shape;
    Table *metatable;
    union {
        Payload *slots; // A vector, in `storage` or in a buffer of its own.
        struct Dictionary *dictionary;
    };
    Payload *array; // Likewise.
    uint32_t array_length;
    uint32_t array_capacity;
    uint32_t identity; // 0 until first needed.
    uint32_t site;     // Where it was allocated, or 0.
    uint64_t storage[];
};

// Compiled code may assume that a variable which the source never assigns keeps its value, until
// the debug interface tampers with it.
typedef enum : uint8_t { CELL_PLAIN, CELL_ASSUMED, CELL_TAMPERED } CellState;

// A captured variable. It is boxed where it is declared, so nothing ever points into a stack.
struct Cell {
    OBJECT_HEADER;
    uint8_t value_tag;
    CellState state;
    uint32_t identity;
    Payload value;
};

struct Closure {
    OBJECT_HEADER;
    uint8_t upvalue_count;
    uint32_t identity;
    Prototype *prototype;
    Cell *upvalues[];
};

// A C function. Those with no upvalues are permanent, one for each address.
struct Native {
    OBJECT_HEADER;
    uint8_t upvalue_count;
    uint8_t builtin; // A Builtin.
    uint32_t identity;
    lua_CFunction function;
    struct TracedFunction *traced;
    const Native *creator; // The permanent function that made it, if any: a name for profiles.
    Value upvalues[];
};

struct Userdata {
    OBJECT_HEADER;
    uint16_t value_count;
    uint32_t identity;
    Table *metatable;
    size_t size;
    alignas(16) Value values[]; // The user's bytes follow.
};

static inline void *userdata_bytes(Userdata *userdata) {
    return userdata->values + userdata->value_count;
}
static inline size_t closure_size(size_t upvalue_count) {
    return sizeof(Closure) + upvalue_count * sizeof(Cell *);
}
static inline Value cell_get(const Cell *cell) {
    return (Value){{.bits = cell->value.bits}, cell->value_tag};
}

// A number that stands for a non-string object for life: its hash, and what "%p" prints. It comes
// from a counter, never from an address, so runs repeat.
uint32_t object_identity(Vm *vm, Object *object);

// Collects. The user values are nil.
Userdata *userdata_new(Thread *thread, size_t size, int value_count);

// The LUA_T* constant for a tag.
static inline int tag_type(uint64_t tag) {
    static const int8_t types[TAG_COUNT] = {
        [TAG_FALSE] = LUA_TBOOLEAN,         [TAG_TRUE] = LUA_TBOOLEAN,
        [TAG_INTEGER] = LUA_TNUMBER,        [TAG_FLOAT] = LUA_TNUMBER,
        [TAG_POINTER] = LUA_TLIGHTUSERDATA, [TAG_STRING] = LUA_TSTRING,
        [TAG_TABLE] = LUA_TTABLE,           [TAG_CLOSURE] = LUA_TFUNCTION,
        [TAG_NATIVE] = LUA_TFUNCTION,       [TAG_USERDATA] = LUA_TUSERDATA,
        [TAG_THREAD] = LUA_TTHREAD,
    };
    return types[tag];
}
