// The reader's names of objects, files and functions, and the numbers that stand for them.
#include "export/reader_state.h"

#include <ctype.h>
#include <inttypes.h>

// Callgrind numbers names as it meets them, and writes them in another order.
enum { DENSE_NUMBERS = 1 << 20 };

static Alias *find_alias(AliasTable *table, uint64_t number) {
    if (number < table->dense_size && table->dense[number].name) {
        return &table->dense[number];
    }
    for (Probe probe = lookup_probe(&table->sparse_lookup, lookup_mix(number, 0));
         lookup_next(&probe);) {
        if (table->sparse.items[probe.id].number == number) {
            return &table->sparse.items[probe.id].alias;
        }
    }
    return nullptr;
}

static void define_alias(AliasTable *table, uint64_t number, Alias alias) {
    Alias *known = find_alias(table, number);
    if (known) {
        *known = alias;
        return;
    }
    // The array may grow only in step with the file, whatever numbers that uses.
    if (number >= table->dense_size && number < 8 * table->defined + DENSE_NUMBERS) {
        size_t size = number + number / 4 + 64;
        table->dense = export_resize(table->dense, size, sizeof(Alias));
        memset(table->dense + table->dense_size, 0, (size - table->dense_size) * sizeof(Alias));
        table->dense_size = size;
    }
    table->defined++;
    if (number < table->dense_size) {
        table->dense[number] = alias;
    } else {
        lookup_insert(&table->sparse_lookup, lookup_mix(number, 0),
                      VECTOR_PUSH(table->sparse, (SparseAlias){number, alias}));
    }
}

void reader_free_aliases(AliasTable *table) {
    free(table->dense);
    free(table->sparse.items);
    lookup_clear(&table->sparse_lookup);
}

static bool starts_with_number(const char *at) {
    if (at[0] != '(' || !is_digit(at[1])) {
        return false;
    }
    for (at += 2; is_digit(*at) || isxdigit((unsigned char)*at) || *at == 'x';) {
        at++;
    }
    return *at == ')';
}

// "NAME", "(NUMBER) NAME" or "(NUMBER)".
const char *reader_name(Reader *reader, const char *at, AliasTable *table, Alias *alias,
                        uint64_t *number) {
    at = skip_blanks(at);
    *number = NO_NUMBER;
    bool numbered = starts_with_number(at);
    if (numbered) {
        if (!(at = reader_number(reader, at + 1, number, ')'))) {
            return nullptr;
        }
        at = skip_blanks(at + 1);
        if (*at == '\n') {
            const Alias *known = find_alias(table, *number);
            if (!known) {
                return reader_fail(reader, "undefined %s id %" PRIu64, table->kind, *number);
            }
            *alias = *known;
            return at;
        }
    }
    const char *end = line_end(at), *name = reader_text(reader, at, end);
    if (!name) {
        return nullptr;
    }
    *alias = (Alias){name, NO_ID};
    if (numbered) {
        define_alias(table, *number, *alias);
    }
    return end;
}

const char *reader_place(Reader *reader, const char *at, AliasTable *table, const char **place) {
    Alias alias;
    uint64_t number;
    if ((at = reader_name(reader, at, table, &alias, &number)) && place) {
        *place = alias.name;
    }
    return at;
}

// Functions enter the model only when a cost needs them, so a file may declare
// names up front, and give object, file and name in any order.
Id reader_function(Reader *reader, const char *object, const char *file, Alias alias,
                   uint64_t number) {
    Model *model = reader->model;
    if (alias.function != NO_ID) {
        const ModelFunction *last = &model->functions.items[alias.function];
        if (last->object == object && last->file == file) {
            return alias.function;
        }
    }
    Id function = model_function(model, (ModelFunction){object, file, alias.name});
    Alias *stored = number == NO_NUMBER ? nullptr : find_alias(&reader->names, number);
    if (stored && stored->name == alias.name) {
        stored->function = function;
    }
    return function;
}
