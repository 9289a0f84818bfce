// Random profiles go through the writer and the reader, and every cost must come back in its place.
// So must it after a merge.
#include "export/merge.h"
#include "export/reader.h"
#include "tracer/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { SEEDS = 300, MOST_EVENTS = 5, MOST_FUNCTIONS = 12, MOST_ROWS = 150, MOST_PARTS = 3 };

static const char *const files[] = {"",        "a.c", "dir with space/b.c",
                                    "(3) c.c", "???", "C:\\x\\d.c"};
static const char *const objects[] = {"", "a.out", "(1)", "/lib/libc.so.6"};
static const char *const names[] = {"main",   "f'2",   "(7) odd", "(7)",  "operator()(int) const",
                                    "a=b: c", "#hash", "caf\xe9", "日本", "0x0000000000401000"};
static const QuernEventName events[MOST_EVENTS] = {
    {"Ir", nullptr}, {"Ns", "Time"}, {"B", nullptr}, {"C_(x)", nullptr}, {"D", "d: d"}};

typedef struct {
    ModelFunction function, callee;
    ModelSite site;
    ModelJump jump;
    Cost costs[MOST_EVENTS];
} Expectation;

typedef struct {
    uint64_t random;
    FlatProfile *profile;
    ModelFunction functions[MOST_FUNCTIONS];
    VECTOR(Expectation) expected;
} Trial;

static uint64_t draw(Trial *trial, uint64_t bound) {
    return (trial->random = lookup_mix(trial->random, 1)) % bound;
}

#define PICK(trial, array) (array)[draw(trial, COUNT_OF(array))]

// Up to 2^56, so that a part's total fits.
static uint64_t draw_cost(Trial *trial) {
    return draw(trial, 3) ? draw(trial, (uint64_t)1 << (1 + draw(trial, 56))) : 0;
}

static FlatFunction *flat_function(Trial *trial, ModelFunction function) {
    return flat_profile_function(trial->profile, function.object, function.file, function.name);
}

static void add_row(Trial *trial) {
    FlatProfile *profile = trial->profile;
    Expectation row = {.function = PICK(trial, trial->functions),
                       .callee = PICK(trial, trial->functions)};
    ModelSite *site = &row.site;
    site->kind = draw(trial, 2) ? SITE_COST : draw(trial, 4);
    site->file = draw(trial, 4) ? row.function.file : PICK(trial, files);
    site->line = draw(trial, 30);
    site->address = profile->has_addresses ? (draw(trial, 3) << 40) + draw(trial, 3000) : 0;
    FlatPosition position = {flat_profile_file(profile, site->file), site->address, site->line};
    FlatFunction *function = flat_function(trial, row.function);
    FlatRow *flat;
    if (site->kind == SITE_COST) {
        flat = flat_profile_cost(profile, function, position);
    } else if (site->kind == SITE_CALL) {
        flat = flat_profile_edge(profile, FLAT_CALL, function, position,
                                 flat_function(trial, row.callee), (FlatPosition){});
    } else {
        row.jump.file = PICK(trial, files);
        row.jump.address = profile->has_addresses ? site->address + draw(trial, 2000) : 0;
        row.jump.line = draw(trial, 30);
        row.jump.executed = site->kind == SITE_BRANCH ? draw_cost(trial) : 0;
        flat = flat_profile_edge(profile, site->kind == SITE_JUMP ? FLAT_JUMP : FLAT_BRANCH,
                                 function, position, function,
                                 (FlatPosition){flat_profile_file(profile, row.jump.file),
                                                row.jump.address, row.jump.line});
    }
    uint64_t *costs = flat_profile_open(profile, flat);
    for (size_t i = 0; site->kind <= SITE_CALL && i < profile->event_count; i++) {
        row.costs[i] =
            draw_cost(trial) + (i + 1 == profile->event_count && site->kind == SITE_COST);
        costs[i] += (uint64_t)row.costs[i];
    }
    if (flat->target) {
        flat->target->count += site->count = 1 + draw_cost(trial);
        flat->target->executed += row.jump.executed;
    }
    VECTOR_PUSH(trial->expected, row);
}

static bool write_bytes(void *descriptor, const char *bytes, size_t size) {
    return write(*(int *)descriptor, bytes, size) == (ssize_t)size;
}

static Id find_function(Model *model, ModelFunction function) {
    return model_function(model, (ModelFunction){model_text(model, function.object),
                                                 model_text(model, function.file),
                                                 model_text(model, function.name)});
}

// Takes each expected row out of the model. Nothing may be missing, and nothing left.
static void subtract(Model *model, const Expectation *row, bool with_sites) {
    ModelSite site = row->site;
    site.function = find_function(model, row->function);
    site.file = model_text(model, site.file);
    ModelJump jump = row->jump;
    jump.file = jump.file ? model_text(model, jump.file) : nullptr;
    site.count = jump.executed = 0;
    Id edge = NO_ID;
    if (site.kind == SITE_CALL) {
        site.target = find_function(model, row->callee);
        edge = model_edge(model, site.function, site.target);
        model->edges.items[edge].calls -= row->site.count;
    }
    Id id = with_sites ? model_site(model, site, jump.file ? &jump : nullptr) : NO_ID;
    if (with_sites) {
        model->sites.items[id].count -= row->site.count;
    }
    if (with_sites && jump.file) {
        model->jumps.items[model->sites.items[id].target].executed -= row->jump.executed;
    }
    for (size_t i = 0; i < model->events.count; i++) {
        ModelEvent *event = &model->events.items[i];
        if (with_sites) {
            event->costs[ROWS_SITE][id] -= row->costs[i];
        }
        if (site.kind == SITE_CALL) {
            event->costs[ROWS_EDGE][edge] -= row->costs[i];
        } else {
            event->costs[ROWS_FUNCTION][site.function] -= row->costs[i];
            event->total -= row->costs[i];
        }
    }
}

static Model *read_model(int descriptor, ReadDetail detail) {
    Model *model = model_new();
    Failure failure;
    lseek(descriptor, 0, SEEK_SET);
    if (!read_callgrind(model, descriptor, "written", &(ReadOptions){.detail = detail}, &failure)) {
        fail_msg("%s", failure.message);
    }
    return model;
}

static int merged_copy(int descriptor) {
    Model *model = read_model(descriptor, DETAIL_ADDRESSES);
    int copy = memfd_create("merged", 0);
    FILE *stream = fdopen(dup(copy), "w");
    assert_true(write_merged(model, stream, &(Failure){}));
    assert_int_equal(fclose(stream), 0);
    model_free(model);
    return copy;
}

static void check_reading(const Trial *trial, int descriptor, ReadDetail detail) {
    Model *model = read_model(descriptor, detail);
    assert_int_equal(model->warnings.count, 0);
    assert_int_equal(model->events.count, trial->profile->event_count);
    for (size_t i = 0; i < trial->expected.count; i++) {
        subtract(model, &trial->expected.items[i], detail == DETAIL_ADDRESSES);
    }
    for (size_t i = 0; i < model->events.count; i++) {
        assert_true(model->events.items[i].total == 0);
        for (RowKind kind = ROWS_FUNCTION; kind <= ROWS_SITE; kind++) {
            for (size_t row = model_row_count(model, kind); row--;) {
                assert_true(model->events.items[i].costs[kind][row] == 0);
            }
        }
    }
    for (size_t i = 0; i < model->edges.count; i++) {
        assert_true(model->edges.items[i].calls == 0);
    }
    for (size_t i = 0; i < model->sites.count; i++) {
        assert_int_equal(model->sites.items[i].count, 0);
    }
    for (size_t i = 0; i < model->jumps.count; i++) {
        assert_int_equal(model->jumps.items[i].executed, 0);
    }
    model_free(model);
}

static void every_cost_comes_back(void **) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Trial trial = {.random = seed};
        size_t event_count = 1 + draw(&trial, MOST_EVENTS);
        trial.profile = flat_profile_new(events, event_count, draw(&trial, 2));
        for (size_t i = 0; i < MOST_FUNCTIONS; i++) {
            trial.functions[i].object = PICK(&trial, objects);
            trial.functions[i].file = PICK(&trial, files);
            trial.functions[i].name = PICK(&trial, names);
        }
        int descriptor = memfd_create("profile", 0);
        PartHeader header = {.plain_names = seed & 1, .plain_positions = seed & 2};
        for (size_t parts = 1 + draw(&trial, MOST_PARTS); header.part++ < parts;
             header.continues_file = true) {
            for (size_t rows = draw(&trial, MOST_ROWS); rows--;) {
                add_row(&trial);
            }
            assert_true(callgrind_write_part(trial.profile, &header, write_bytes, &descriptor));
            flat_profile_clear(trial.profile);
        }
        check_reading(&trial, descriptor, DETAIL_FUNCTIONS);
        check_reading(&trial, descriptor, DETAIL_ADDRESSES);
        int merged = merged_copy(descriptor);
        check_reading(&trial, merged, DETAIL_ADDRESSES);
        close(merged);
        close(descriptor);
        flat_profile_free(trial.profile);
        free(trial.expected.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_cost_comes_back)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
