// libFuzzer's target: any bytes go through the reader and, if it takes them, through the analysis
// and the views. tests/export/fuzz builds and runs it.
#include "export/diff.h"
#include "export/flame.h"
#include "export/merge.h"
#include "export/reader.h"
#include "export/report.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Model *read_bytes(const void *data, size_t size, const ReadOptions *options) {
    int descriptor = memfd_create("profile", 0);
    if (pwrite(descriptor, data, size, 0) != (ssize_t)size) {
        abort();
    }
    Model *model = model_new();
    Failure failure;
    bool done = read_callgrind(model, descriptor, "fuzzed", options, &failure);
    close(descriptor);
    if (!done || !model->parts.count) {
        assert(done || strncmp(failure.message, "fuzzed:", strlen("fuzzed:")) == 0);
        model_free(model);
        return nullptr;
    }
    derive_events(model);
    model_seal(model);
    return model;
}

static void check_same_totals(const Model *model, const Model *other) {
    if (!other || other->events.count != model->events.count) {
        abort();
    }
    for (size_t i = 0; i < model->events.count; i++) {
        assert(model->events.items[i].total == other->events.items[i].total);
    }
}

static void check_merge(const Model *model) {
    char *text;
    size_t size;
    Failure failure;
    FILE *stream = open_memstream(&text, &size);
    bool written = write_merged(model, stream, &failure);
    fclose(stream);
    if (written) {
        Model *again = read_bytes(text, size, &(ReadOptions){});
        assert(again && again->events.items[0].total == model->events.items[0].total);
        model_free(again);
    }
    free(text);
}

// The views that open the files that a profile names are left out.
static void show(const Analysis *analysis, size_t choice, FILE *sink) {
    static const ReportView views[] = {VIEW_FLAT,  VIEW_TREE,    VIEW_NEIGHBOURS, VIEW_CAUSES,
                                       VIEW_PARTS, VIEW_THREADS, VIEW_GROUPS,     VIEW_LINES};
    Id event = 0;
    ReportOptions options = {.view = views[choice % COUNT_OF(views)],
                             .events = {&event, 1, 1},
                             .without_source = true,
                             .inverted = choice & 8,
                             .threshold = 0.01,
                             .limit = 20};
    Page page = {sink, (SheetFormat)(choice % 3), .width = choice % 101};
    Failure failure;
    write_report(&(Report){analysis, &options, &page}, &failure);

    StackTree tree =
        build_stacks(analysis, &(StackOptions){.inverted = choice & 4, .threshold = 0.02});
    write_flame(analysis, &tree, FLAME_RISING, sink);
    write_folded(analysis, &tree, sink);
    free(tree.nodes.items);
    Picture picture = compose_picture(analysis, &USUAL_PICTURE);
    picture_free(&picture);

    Diff diff = {.sides = {analysis, analysis}};
    diff.pairs = match_functions(diff.sides);
    assert(diff.pairs.count == analysis->model->functions.count);
    free(diff.pairs.items);
}

static void analyse(Model *model, size_t choice) {
    static ClassRules rules;
    static FILE *sink;
    if (!sink) {
        class_rules_init(&rules);
        sink = fopen("/dev/null", "w");
    }
    const char *pattern = "*[aeiou]";
    Failure failure;
    if (choice % 5 == 1) {
        merge_contexts(model);
    } else if (choice % 5 == 2) {
        fold_functions(model, &rules, &(TextList){&pattern, 1, 1}, &failure);
    }
    Analysis *analysis = choice % 5 == 3 ? analyse_groups(model, &rules, 0, GROUP_FILES)
                                         : analysis_new(model, &rules, 0);
    for (Id id = 0; id < model->functions.count && !model->events.items[0].has_negative; id++) {
        assert(analysis->inclusive[0][id] <= analysis->total);
    }
    show(analysis, choice / 5, sink);
    analysis_free(analysis);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ReadOptions options = {.detail = DETAIL_ADDRESSES, .slices = true, .salvage = size & 1};
    Model *model = read_bytes(data, size, &options);
    // The reader has a shorter way for this detail, which must agree with the full one.
    options.detail = DETAIL_FUNCTIONS;
    Model *skimmed = read_bytes(data, size, &options);
    if (model) {
        if (!model->incomplete) {
            check_same_totals(model, skimmed);
        }
        check_merge(model);
        analyse(model, size / 2);
    }
    model_free(model);
    model_free(skimmed);
    return 0;
}
