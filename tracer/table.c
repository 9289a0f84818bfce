#include "tracer/table.h"

#include "tracer/memory.h"

#include <string.h>

enum { FIRST_BUCKET_BITS = 9 };

uint64_t tracer_hash_text(uint64_t hash, const char *text, size_t length) {
    uint64_t word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = tracer_hash(hash, word);
    }
    word = 0;
    memcpy(&word, text, length);
    return tracer_hash(tracer_hash(hash, word), length);
}

static void link_in(TracerTable *table, TracerLink *link) {
    TracerLink **bucket = &table->buckets[link->hash >> table->shift];
    link->next = *bucket;
    *bucket = link;
    table->count++;
}

static void grow(TracerTable *table) {
    TracerTable larger = {.shift = table->buckets ? table->shift - 1 : 64 - FIRST_BUCKET_BITS};
    larger.bucket_count = (size_t)1 << (64 - larger.shift);
    larger.buckets = tracer_map(larger.bucket_count * sizeof *larger.buckets);
    for (size_t index = 0; index < table->bucket_count; index++) {
        for (TracerLink *link = table->buckets[index], *next; link; link = next) {
            next = link->next;
            link_in(&larger, link);
        }
    }
    tracer_table_free(table);
    *table = larger;
}

void tracer_table_insert(TracerTable *table, TracerLink *link, uint64_t hash) {
    if (table->count >= table->bucket_count / 2) {
        grow(table);
    }
    link->hash = hash;
    link_in(table, link);
}

void tracer_table_free(TracerTable *table) {
    tracer_unmap(table->buckets, table->bucket_count * sizeof *table->buckets);
    *table = (TracerTable){};
}
