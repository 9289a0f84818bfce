// tiny [Callgrind's options] PROGRAM.tiny
//
// ": NAME ... ;" defines a word, and the last word is run. "or-return" ends a word if the top of
// the stack is 0, and otherwise drops it.
#include "tiny.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 64, STACK_SIZE = 4096, MAX_DEPTH = 4096, HEAP_SIZE = 1 << 18 };

// A value is a number, or if negative the pair at that place from the heap's start.
typedef struct {
    long left, right;
    bool marked;
} Pair;

static Word words[MAX_WORDS];
static int word_count, height, depth;
static long stack[STACK_SIZE], free_list;
static Pair heap[HEAP_SIZE];

static void require(bool holds, const char *problem, uint32_t line) {
    if (!holds) {
        fprintf(stderr, "tiny: line %u: %s\n", line, problem);
        exit(1);
    }
}

static void mark(long value) {
    for (; value < 0 && !heap[-value].marked; value = heap[-value].right) {
        heap[-value].marked = true;
        mark(heap[-value].left);
    }
}

// Returns the bytes that stay in use.
static size_t collect(void) {
    size_t used = 0;
    for (int slot = 0; slot < height; slot++) {
        mark(stack[slot]);
    }
    for (long place = HEAP_SIZE - 1; place > 0; place--) {
        if (heap[place].marked) {
            heap[place].marked = false;
            used += sizeof(Pair);
        } else {
            heap[place].right = free_list;
            free_list = place;
        }
    }
    return used;
}

// Makes a pair of the two top values. 0 if the heap is full.
static long allocate_pair(void) {
    if (!free_list) {
        trace_collection(collect);
    }
    long place = free_list;
    free_list = heap[place].right;
    heap[place] = (Pair){stack[height - 2], stack[height - 1], false};
    return -place;
}

static void run(const Word *word, uint32_t site) {
    static const int operands[CALL + 1] = {[DUP] = 1,      [DROP] = 1, [SWAP] = 2,
                                           [SUBTRACT] = 2, [PAIR] = 2, [OR_RETURN] = 1};
    require(++depth < MAX_DEPTH, "too many calls", word->line);
    QuernNode *caller = trace_enter(word, site);
    for (uint32_t index = 0; index < word->length; index++) {
        const Instruction *instruction = &word->code[index];
        trace_instruction(word, index);
        require(height >= operands[instruction->opcode] && height < STACK_SIZE,
                "the stack is empty or full", instruction->line);
        long top = height ? stack[height - 1] : 0;
        switch (instruction->opcode) {
        case DUP:
        case PUSH:
            stack[height++] = instruction->opcode == DUP ? top : instruction->argument;
            break;
        case SWAP:
            stack[height - 1] = stack[height - 2];
            stack[height - 2] = top;
            break;
        case SUBTRACT:
            require(top >= 0 && top <= stack[height - 2], "cannot subtract", instruction->line);
            stack[--height - 1] -= top;
            break;
        case PAIR:
            top = trace_allocation(allocate_pair, sizeof(Pair));
            require(top, "out of memory", instruction->line);
            stack[--height - 1] = top;
            break;
        case OR_RETURN:
            index = top ? index : word->length;
            height--;
            break;
        case DROP:
            height--;
            break;
        case CALL:
            run(&words[instruction->argument], index);
            break;
        case RETURN:
            break;
        }
    }
    trace_leave(word, caller);
    depth--;
}

static Instruction translate(const char *token, uint32_t line) {
    static const char *const names[] = {"dup", "drop", "swap", "-", "pair", "or-return", ";"};
    for (Opcode opcode = DUP; opcode <= RETURN; opcode++) {
        if (strcmp(token, names[opcode]) == 0) {
            return (Instruction){.opcode = opcode, .line = line};
        }
    }
    for (int index = 0; index < word_count; index++) {
        if (strcmp(token, words[index].name) == 0) {
            return (Instruction){.opcode = CALL, .argument = index, .line = line};
        }
    }
    require(isdigit((unsigned char)*token), "unknown word", line);
    return (Instruction){.opcode = PUSH, .argument = strtol(token, nullptr, 10), .line = line};
}

static void load(FILE *file, const char *path) {
    char text[256];
    Word *word = nullptr;
    uint32_t line = 1;
    for (; fgets(text, sizeof text, file); line++) {
        for (char *token = strtok(text, " \t\r\n"); token; token = strtok(nullptr, " \t\r\n")) {
            if (!word) {
                const char *name = strtok(nullptr, " \t\r\n");
                require(*token == ':' && name && word_count < MAX_WORDS, "expected ': NAME'", line);
                word = &words[word_count++];
                word->line = line;
                snprintf(word->name, sizeof word->name, "%s", name);
                continue;
            }
            require(word->length < MAX_CODE, "the word is too long", line);
            Instruction *instruction = &word->code[word->length++];
            *instruction = translate(token, line);
            instruction->starts_block = word->length == 1 || instruction[-1].opcode == OR_RETURN;
            if (instruction->opcode == RETURN) {
                trace_define(word, path);
                word = nullptr;
            }
        }
    }
    require(word_count && !word, "expected ';'", line);
}

int main(int count, char **arguments) {
    FILE *file = count > 1 ? fopen(arguments[count - 1], "r") : nullptr;
    if (!file) {
        fputs("Usage: tiny [Callgrind's options] PROGRAM.tiny\n", stderr);
        return 2;
    }
    trace_open(count - 2, arguments + 1);
    load(file, arguments[count - 1]);
    fclose(file);
    run(&words[word_count - 1], 0);
    return trace_close() ? 0 : 1;
}
