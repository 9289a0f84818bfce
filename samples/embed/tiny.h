// A tiny stack language with a collected heap of pairs. tiny.c is the language; tracing.c is all
// that it takes to profile it.
#pragma once

#include <quern/quern.h>

enum { MAX_CODE = 256 };

// A block starts with its word, and after each OR_RETURN.
typedef enum { DUP, DROP, SWAP, SUBTRACT, PAIR, OR_RETURN, RETURN, PUSH, CALL } Opcode;

typedef struct {
    Opcode opcode;
    long argument; // The number to push, or the word to call.
    uint32_t line;
    bool starts_block;
} Instruction;

typedef struct {
    char name[32];
    uint32_t line, length;
    Instruction code[MAX_CODE];
    QuernFunction *traced;
} Word;

// Takes Callgrind's options. Exits if one is wrong or the profile cannot be written.
void trace_open(int count, char **arguments);
void trace_define(Word *word, const char *file);
// Returns what trace_leave() needs.
QuernNode *trace_enter(const Word *word, uint32_t site);
void trace_leave(const Word *word, QuernNode *caller);
void trace_instruction(const Word *word, uint32_t index);
long trace_allocation(long (*allocate)(void), size_t bytes);
void trace_collection(size_t (*collect)(void));
// Prints the shares of time.
bool trace_close(void);
