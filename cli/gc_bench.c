// `quern gc bench` and `quern gc breaking-point`
#include "cli/gc.h"
#include "cli/suggest.h"
#include "vm/lab/breaking_point.h"
#include "vm/lab/timeline.h"

#include <locale.h>
#include <math.h>
#include <unistd.h>

enum { MAX_PILES = 100000 };

typedef struct Command {
    CommandSyntax syntax;
    TextList operands;
    VmSettings vm;
    TextList collectors;
    const char *garbage, *live;
    int format;
    bool lists, overwrite;
    Output result, timeline;
    Workload base;
    VECTOR(Workload) workloads;

    const char *duration; // Of `bench`.
    uint64_t duration_ns;
    const char *fps, *max_garbage; // Of `breaking-point`.
    BreakingSearch search;

    // Measures each workload into one element of `outcomes`.
    bool (*measure)(struct Command *command, const Workload *workload, void *outcome,
                    QuernError *error);
    size_t outcome_size;
    void (*report)(const struct Command *command, Page *page, const void *outcomes);
} Command;

// ---- Options ----

static int read_size(const Command *command, const char *name, const char *text, size_t *size) {
    uint64_t value = 0;
    if (strcmp(text, "0") != 0 && (!quern_parse_size(text, &value) || value > (uint64_t)1 << 40)) {
        return usage_error(&command->syntax, "--%s takes a size such as 4M, not '%s'", name, text);
    }
    *size = value;
    return PARSED;
}

// A number from 0.001 to a million, which `unit` may follow.
static bool read_real(const char *text, const char *unit, double *value) {
    char *end;
    *value = strtod(text, &end);
    return *value >= 1e-3 && *value <= 1e6 && (!*end || strcmp(end, unit) == 0);
}

static int read_numbers(Command *command) {
    double seconds, fps;
    if (!read_real(command->duration, "s", &seconds)) {
        return usage_error(&command->syntax, "--duration takes seconds, not '%s'",
                           command->duration);
    }
    if (!read_real(command->fps, "fps", &fps)) {
        return usage_error(&command->syntax, "--fps takes a frame rate, not '%s'", command->fps);
    }
    if (command->base.piles < 1 || command->base.piles > MAX_PILES) {
        return usage_error(&command->syntax, "--piles takes a number from 1 to %d", MAX_PILES);
    }
    if (command->search.searches < 1 || command->search.searches > MAX_SEARCHES) {
        return usage_error(&command->syntax, "--searches takes a number from 1 to %d",
                           MAX_SEARCHES);
    }
    command->duration_ns = (uint64_t)(seconds * 1e9);
    command->search.frame_time = (uint64_t)(1e9 / fps);
    int status = read_size(command, "garbage", command->garbage, &command->base.garbage);
    if (status == PARSED) {
        status = read_size(command, "live", command->live, &command->base.live);
    }
    if (status == PARSED) {
        status =
            read_size(command, "max-garbage", command->max_garbage, &command->search.max_garbage);
    }
    return status == PARSED
               ? vm_settings_read(&command->vm, &command->syntax, &command->base.options)
               : status;
}

static int add_workloads(Command *command, Load load) {
    Workload workload = command->base;
    workload.load = load;
    for (size_t i = 0; i < command->collectors.count; i++) {
        char *names = export_format("%s", command->collectors.items[i]), *rest = names;
        for (char *name; (name = strsep(&rest, ","));) {
            bool is_all = strcmp(name, "all") == 0;
            for (QuernCollector each = 0; each < (is_all ? QUERN_GC_COUNT : 1); each++) {
                int status = collector_read(is_all ? quern_collector_name(each) : name,
                                            &command->syntax, &workload.options);
                if (status != PARSED) {
                    free(names);
                    return status;
                }
                VECTOR_PUSH(command->workloads, workload);
            }
        }
        free(names);
    }
    return PARSED;
}

static int add_named_load(Command *command, const char *name) {
    bool is_all = strcmp(name, "all") == 0;
    int status = PARSED;
    Suggestion suggestion = {.typed = name, .length = strlen(name)};
    for (size_t i = 0; status == PARSED && i < built_in_load_count; i++) {
        if (is_all) {
            status = add_workloads(command, built_in_loads[i]);
        } else if (strcmp(name, built_in_loads[i].name) == 0) {
            return add_workloads(command, built_in_loads[i]);
        }
        suggestion_offer(&suggestion, built_in_loads[i].name);
    }
    if (is_all || access(name, R_OK) == 0) {
        return is_all ? status : add_workloads(command, (Load){name, nullptr});
    }
    if (suggestion.best) {
        complain("there is no load '%s'; did you mean '%s'?", name, suggestion.best);
    } else {
        complain("'%s' is neither a load (see --list) nor a file that can be read", name);
    }
    return EXIT_BAD_INPUT;
}

// ---- Running ----

// A load describes itself in its first line.
static void list_loads(void) {
    for (size_t i = 0; i < built_in_load_count; i++) {
        const char *summary = built_in_loads[i].source + strlen("-- ");
        printf("%-16s %.*s\n", built_in_loads[i].name, (int)strcspn(summary, "\n"), summary);
    }
}

static bool measure_all(Command *command, char *outcomes) {
    QuernError error;
    for (size_t i = 0; i < command->workloads.count; i++) {
        progress_show("Measuring %zu of %zu", i + 1, command->workloads.count);
        if (!command->measure(command, &command->workloads.items[i],
                              outcomes + i * command->outcome_size, &error)) {
            return complain("%s", error.message);
        }
    }
    progress_clear();
    return true;
}

static bool report_to(const Command *command, Output *output, SheetFormat format,
                      const void *outcomes) {
    Page page = output_page(output, format, SIZE_MAX);
    if (page.stream) {
        page_begin(&page);
        command->report(command, &page, outcomes);
        page_end(&page);
    }
    return output_close(output, page.stream);
}

static bool report_all(Command *command, const void *outcomes) {
    bool is_json = output_format(&command->result, SHEET_FORMATS, -1) == FORMAT_JSON;
    setlocale(LC_CTYPE, "C.UTF-8");
    bool saved = !output_is_file(&command->result) ||
                 report_to(command, &command->result, is_json ? FORMAT_JSON : FORMAT_CSV, outcomes);
    return report_to(command, &(Output){}, (SheetFormat)command->format, outcomes) && saved;
}

static int run(Command *command) {
    if (command->lists) {
        list_loads();
        return 0;
    }
    int status = read_numbers(command);
    if (status == PARSED && !command->operands.count) {
        status = add_named_load(command, "all");
    }
    for (size_t i = 0; status == PARSED && i < command->operands.count; i++) {
        status = add_named_load(command, command->operands.items[i]);
    }
    if (status != PARSED) {
        return status;
    }
    Output *result = &command->result, *timeline = &command->timeline;
    result->keeps_existing = timeline->keeps_existing = !command->overwrite;
    if (!output_check(result, &command->operands) || !output_check(timeline, &command->operands)) {
        return EXIT_BAD_INPUT;
    }
    if (output_is_file(result) &&
        strcmp(result->destination.path, timeline->destination.path) == 0) {
        return usage_error(&command->syntax, "the results and the timeline need a file each");
    }
    if (timeline->path) {
        if (!output_open(timeline)) {
            return EXIT_BAD_INPUT;
        }
        timeline_write_header(timeline->stream);
    }
    void *outcomes = export_zeroed(command->workloads.count, command->outcome_size);
    bool measured = measure_all(command, outcomes);
    bool saved = output_close(timeline, measured);
    bool succeeded = measured && report_all(command, outcomes) && saved;
    free(outcomes);
    return succeeded ? 0 : EXIT_BAD_INPUT;
}

static int start(Command *command, const char *usual_collectors, int count, char **arguments) {
    const CommandOption shared[] = {
        {"gc", 0, ARGUMENT_LIST, &command->collectors, "NAME,...",
         "generational, incremental, copying, compacting or all"},
        {"piles", 0, ARGUMENT_COUNT, &command->base.piles, "N",
         "frames that garbage lives for (4)"},
        {"live", 0, ARGUMENT_TEXT, &command->live, "SIZE", "keep this much alive throughout (0)"},
        {"list", 0, ARGUMENT_FLAG, &command->lists, nullptr, "list the loads that are built in"},
        {"format", 0, ARGUMENT_CHOICE, &command->format, "text|json|csv", "of standard output"},
        {"output", 'o', ARGUMENT_TEXT, &command->result.path, "FILE", "also save .csv or .json"},
        {"overwrite", 0, ARGUMENT_FLAG, &command->overwrite, nullptr, "even if it exists"},
        {0},
    };
    command->syntax.tables[1] = shared;
    command->syntax.tables[2] = vm_settings_table(&command->vm);
    int status = parse_arguments(&command->syntax, count, arguments, &command->operands);
    if (!command->collectors.count) {
        VECTOR_PUSH(command->collectors, usual_collectors);
    }
    status = status == PARSED ? run(command) : status;
    release_arguments(&command->syntax);
    free(command->operands.items);
    free(command->workloads.items);
    return status;
}

static const Command defaults = {.garbage = "1M",
                                 .live = "0",
                                 .base.piles = 4,
                                 .duration = "5",
                                 .fps = "20",
                                 .max_garbage = "1G",
                                 .search.searches = 3};

// ---- Reports ----

static Sheet *workload_sheet(Page *page) {
    Sheet *sheet = sheet_new(page, "results");
    sheet_column(sheet, "load", "Load", 0);
    sheet_column(sheet, "collector", "Collector", 0);
    return sheet;
}

static void start_row(Sheet *sheet, const Workload *workload) {
    sheet_text(sheet, workload->load.name);
    sheet_text(sheet, quern_collector_name(workload->options.collector));
}

// In units of `scale` for people, and exact for programs.
static void put_scaled(const Page *page, Sheet *sheet, uint64_t value, double scale) {
    char text[32];
    if (page->format == FORMAT_TEXT) {
        snprintf(text, sizeof text, "%7.2f", (double)value / scale);
        sheet_text(sheet, text);
    } else {
        sheet_number(sheet, value);
    }
}

static double megabytes(size_t bytes) {
    return (double)bytes / (1 << 20);
}

// ---- quern gc bench ----

static bool measure_frames(Command *command, const Workload *workload, void *outcome,
                           QuernError *error) {
    return frames_run(workload, command->duration_ns, command->timeline.stream, outcome, error);
}

static void report_frames(const Command *command, Page *page, const void *outcomes) {
    page_line(page, "%g s at 60 Hz; %g MB of garbage a frame, in %zu piles; %g MB live besides.",
              (double)command->duration_ns / 1e9, megabytes(command->base.garbage),
              command->base.piles, megabytes(command->base.live));
    page_line(page, "Pauses are in ms of CPU time. GC ms/s is for each second of mutator time.");
    page_break(page);
    Sheet *sheet = workload_sheet(page);
    static const struct {
        const char *key, *heading;
        int spare;
    } columns[] = {
        {"gc_ns_per_mutator_second", "GC ms/s", 0},
        {"pause_p50_ns", "    p50", 2},
        {"pause_p90_ns", "    p90", 5},
        {"pause_p99_ns", "    p99", 1},
        {"longest_pause_ns", "Longest", 0},
        {"peak_heap_bytes", "Peak MB", 0},
        {"dropped_frames", "Dropped", 0},
        {"frames", "Frames", 6},
        {"pauses", "Pauses", 4},
        {"major_collections", "Majors", 3},
        {"mutator_ns", nullptr, 0},
        {"collector_ns", nullptr, 0},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        sheet_column(sheet, columns[i].key, columns[i].heading, columns[i].spare);
    }
    for (size_t i = 0; i < command->workloads.count; i++) {
        const FrameReport *report = (const FrameReport *)outcomes + i;
        start_row(sheet, &command->workloads.items[i]);
        const uint64_t times[] = {
            (uint64_t)(1e9 * cost_share(report->collector_time, report->mutator_time)),
            report->median_pause, report->pause_90, report->pause_99, report->longest_pause};
        for (size_t column = 0; column < COUNT_OF(times); column++) {
            put_scaled(page, sheet, times[column], 1e6);
        }
        put_scaled(page, sheet, report->peak_heap, 1 << 20);
        const uint64_t counts[] = {report->dropped,      report->frames,
                                   report->pauses,       report->major_collections,
                                   report->mutator_time, report->collector_time};
        for (size_t column = 0; column < COUNT_OF(counts); column++) {
            sheet_cost(sheet, counts[column]);
        }
    }
    sheet_finish(sheet);
}

int command_gc_bench(int count, char **arguments) {
    Command command = defaults;
    const CommandOption table[] = {
        {"duration", 0, ARGUMENT_TEXT, &command.duration, "SECONDS", "of each run (5)"},
        {"garbage", 0, ARGUMENT_TEXT, &command.garbage, "SIZE", "made in each frame (1M)"},
        {"timeline", 0, ARGUMENT_TEXT, &command.timeline.path, "FILE",
         "record every frame and pause, for quern html --timeline"},
        {0},
    };
    command.syntax = (CommandSyntax){
        "gc bench",
        "[LOAD | FILE.lua]...",
        "Runs a 60 Hz frame loop, in which each frame makes a pile of garbage and drops the "
        "oldest.\n"
        "Unless told otherwise, it runs every load on every collector.",
        "  quern gc bench small_tables strings --garbage=4M\n"
        "  quern gc bench --gc=generational,incremental --live=256M --timeline=t.csv mine.lua\n",
        {table}};
    command.measure = measure_frames;
    command.outcome_size = sizeof(FrameReport);
    command.report = report_frames;
    return start(&command, "all", count, arguments);
}

// ---- quern gc breaking-point ----

static bool measure_point(Command *command, const Workload *workload, void *outcome,
                          QuernError *error) {
    return breaking_point_find(*workload, command->search, outcome, error);
}

static void report_points(const Command *command, Page *page, const void *outcomes) {
    page_line(page,
              "The MB of garbage a frame at which half the frames fall to %g fps, over %zu %s.",
              1e9 / (double)command->search.frame_time, command->search.searches,
              command->search.searches == 1 ? "search" : "searches");
    page_break(page);
    Sheet *sheet = workload_sheet(page);
    sheet_column(sheet, "breaking_point_bytes", " Median", 0);
    sheet_column(sheet, "lowest_bytes", " Lowest", 0);
    sheet_column(sheet, "highest_bytes", "Highest", 0);
    sheet_column(sheet, "spread", "Spread", 0);
    bool has_blanks = false;
    for (size_t i = 0; i < command->workloads.count; i++) {
        const BreakingPoint *point = (const BreakingPoint *)outcomes + i;
        start_row(sheet, &command->workloads.items[i]);
        const size_t sizes[] = {point->median, point->lowest, point->highest};
        for (size_t column = 0; column < COUNT_OF(sizes); column++) {
            if (point->is_reached) {
                put_scaled(page, sheet, sizes[column], 1 << 20);
            } else {
                sheet_blank(sheet);
            }
        }
        sheet_share(sheet, point->is_reached
                               ? cost_share(point->highest - point->lowest, point->median)
                               : NAN);
        has_blanks |= !point->is_reached;
    }
    sheet_finish(sheet);
    if (has_blanks) {
        page_break(page);
        page_line(page, "An empty row still keeps up at --max-garbage, %g MB.",
                  megabytes(command->search.max_garbage));
    }
}

int command_gc_breaking_point(int count, char **arguments) {
    Command command = defaults;
    const CommandOption table[] = {
        {"fps", 0, ARGUMENT_TEXT, &command.fps, "RATE", "what half the frames must fall to (20)"},
        {"searches", 0, ARGUMENT_COUNT, &command.search.searches, "N", "how often to search (3)"},
        {"max-garbage", 0, ARGUMENT_TEXT, &command.max_garbage, "SIZE", "give up here (1G)"},
        {0},
    };
    command.syntax = (CommandSyntax){
        "gc breaking-point",
        "[LOAD | FILE.lua]...",
        "Searches for the garbage per frame at which the loop of 'quern gc bench' breaks down.\n"
        "Unless told otherwise, it runs every load on the default collector.",
        "  quern gc breaking-point small_tables --gc=all\n"
        "  quern gc breaking-point --fps=60 --searches=5 mine.lua\n",
        {table}};
    command.measure = measure_point;
    command.outcome_size = sizeof(BreakingPoint);
    command.report = report_points;
    return start(&command, quern_collector_name(QUERN_GC_GENERATIONAL), count, arguments);
}
