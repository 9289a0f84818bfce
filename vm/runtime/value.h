// A value is a 64-bit payload and a separate tag, so no number is ever boxed.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE [[gnu::always_inline]] static inline
#define NEVER_INLINE [[gnu::noinline]]

typedef struct Object Object;
typedef struct String String;
typedef struct Table Table;
typedef struct Closure Closure;
typedef struct Native Native;
typedef struct Userdata Userdata;
typedef struct Cell Cell;
typedef struct Prototype Prototype;
typedef struct Instruction Instruction;
typedef struct lua_State Thread;
typedef struct Vm Vm;

// The order is relied on: false values come first, and one bit marks heap objects.
typedef enum {
    TAG_NIL,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INTEGER,
    TAG_FLOAT,
    TAG_POINTER, // Light userdata.
    TAG_STRING = 8,
    TAG_TABLE,
    TAG_CLOSURE,
    TAG_NATIVE,
    TAG_USERDATA,
    TAG_THREAD,
    TAG_CELL, // Only in the register of a captured local.
    TAG_PROTOTYPE,
    TAG_COUNT,
    TAG_OBJECT_BIT = 8,
} Tag;

// Means nothing for nil, false and true.
typedef union {
    uint64_t bits;
    int64_t integer;
    double number;
    void *pointer;
    Object *object;
    String *string;
    Table *table;
    Closure *closure;
    Native *native;
    Userdata *userdata;
    Thread *thread;
    Cell *cell;
} Payload;

typedef struct {
    Payload as;
    uint64_t tag;
} Value;

// Payloads are copied by their bits: GCC keeps a Value in memory once its union is copied whole.
static inline Value make_value(Payload payload, uint64_t tag) {
    return (Value){{.bits = payload.bits}, tag};
}
static inline Value nil_value(void) {
    return (Value){{.bits = 0}, TAG_NIL};
}
static inline Value boolean_value(bool truth) {
    return (Value){{.bits = 0}, TAG_FALSE + (uint64_t)truth};
}
static inline Value integer_value(int64_t integer) {
    return (Value){{.integer = integer}, TAG_INTEGER};
}
static inline Value float_value(double number) {
    return (Value){{.number = number}, TAG_FLOAT};
}
static inline Value pointer_value(void *pointer) {
    return (Value){{.pointer = pointer}, TAG_POINTER};
}
static inline Value string_value(String *string) {
    return (Value){{.string = string}, TAG_STRING};
}
static inline Value table_value(Table *table) {
    return (Value){{.table = table}, TAG_TABLE};
}
static inline Value object_value(void *object, Tag tag) {
    return (Value){{.pointer = object}, tag};
}

// Copies word by word. Struct assignment would load 16 bytes at once, which stalls on the two
// 8-byte stores that just wrote them.
ALWAYS_INLINE Value value_load(const Value *slot) {
    Value value = {{.bits = slot->as.bits}, slot->tag};
    __asm__("" : "+r"(value.tag));
    return value;
}
ALWAYS_INLINE void value_store(Value *slot, Value value) {
    slot->as.bits = value.as.bits;
    slot->tag = value.tag;
}
ALWAYS_INLINE void value_copy(Value *to, const Value *from) {
    value_store(to, value_load(from));
}

static inline bool is_nil(Value value) {
    return value.tag == TAG_NIL;
}
static inline bool is_truthy(Value value) {
    return value.tag > TAG_FALSE;
}
static inline bool is_number(Value value) {
    return value.tag - TAG_INTEGER <= 1;
}
static inline bool is_function(Value value) {
    return value.tag - TAG_CLOSURE <= 1;
}
static inline bool is_object(Value value) {
    return value.tag >= TAG_OBJECT_BIT;
}
static inline bool tag_has_payload(uint64_t tag) {
    return tag > TAG_TRUE;
}

// Tables store values densely, as a vector: payloads run up from the pointer and one-byte tags
// run down from it. That takes 9 bytes a value, and one store clears eight of them.
static inline uint8_t *vector_tag(Payload *vector, size_t index) {
    return (uint8_t *)vector - 1 - index;
}
static inline Value vector_get(Payload *vector, size_t index) {
    return (Value){{.bits = vector[index].bits}, *vector_tag(vector, index)};
}
static inline void vector_set(Payload *vector, size_t index, Value value) {
    vector[index].bits = value.as.bits;
    *vector_tag(vector, index) = (uint8_t)value.tag;
}
static inline size_t vector_tag_bytes(size_t capacity) {
    return (capacity + 7) & ~(size_t)7;
}
static inline size_t vector_bytes(size_t capacity) {
    return vector_tag_bytes(capacity) + capacity * sizeof(Payload);
}
