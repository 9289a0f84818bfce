// Finding a key in a table, and a metamethod behind a value.
//
// All of these need witnesses that may be inspected. What they emit uses RAX, RCX and RDX.
#pragma once

#include "vm/jit/compiler.h"

enum { MAX_INLINE_LINKS = 8 }; // Of a chain of __index or __newindex tables.

typedef enum {
    FOUND_CONSTANT, // Nil if the key is absent.
    FOUND_IN_MEMORY,
    FOUND_LOADED, // In RAX and EDX.
} FoundKind;

typedef struct {
    FoundKind kind;
    Value witness;
    Place payload;
    Place tag; // One byte.
} Found;

// Guards the shape, unless it is known already.
Shape *know_shape(Compiler *self, int table);
Outcome guard_short(Compiler *self, int string);
// Guards that the integer lies within the array part.
Found locate_element(Compiler *self, int table, int key);
// For a table whose shape is known.
Found locate_slot(Compiler *self, int table, int slot);
void guard_not_dictionary(Compiler *self, int table);
// For a table known to be a dictionary: leaves the key's entry in RAX, or Data.no_entry.
Found locate_entry(Compiler *self, int table, int key);
// For any table with a shape: leaves the key's slot in RCX, or NO_SLOT.
void probe_shape(Compiler *self, int table, int key);
// The raw value of a key of a known tag. A class is a table in which methods are looked up.
Outcome locate(Compiler *self, int table, int key, bool is_class, Found *found);
// Replaces a float key that has an integer's value with that, in a scratch slot.
Outcome normalize_key(Compiler *self, int *key);

// Guards that what was found has its witness's tag, and defines `target` as it.
void load_found(Compiler *self, int target, const Found *found, unsigned way);
// Makes what was found the instruction's result. Nil starts over, unless it is final.
Outcome finish_with_found(Compiler *self, const Found *found, bool nil_is_final);

// Leaves the metamethod, or nil, in scratch_slot(), and the metatable at SCRATCH_METATABLE.
Outcome find_metamethod(Compiler *self, int object, Metamethod event);
// Guards that the object has no such metamethod, as its witness has not.
Outcome know_lack(Compiler *self, int object, Metamethod event);
// The same for a metatable in a slot.
Outcome know_metatable_lacks(Compiler *self, int metatable, Metamethod event);
void know_no_metatable(Compiler *self, int table);

// ---- assign.c ----

typedef enum { STORED_FIELD, STORED_ELEMENT, STORED_ENTRY } StoreKind;

// The write barrier, after a store into the holder. RAX is the entry, for STORED_ENTRY.
void emit_barrier(Compiler *self, int holder, int value, StoreKind kind, int key);
// Stores the value where a key was found, with the barrier.
void store_found(Compiler *self, int holder, const Found *found, int value, StoreKind kind,
                 int key);
// Stores without regard to __newindex.
Outcome assign_raw(Compiler *self, int table, int key, int value);
// Appends a value that is not nil, if there is room. `key` is known to follow the array part.
Outcome append_element(Compiler *self, int table, int key, int value);

// ---- index.c ----

// The object and the key of an indexing instruction; the object's tag is known.
Outcome find_operands(Compiler *self, unsigned object_operand, int *object, int *key);
void load_string_length(Compiler *self, int target, int string);
// Defines `target` as the table's length, if its last element is not nil.
Outcome load_length(Compiler *self, int target, int table);
