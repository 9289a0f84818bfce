// Annotated machine code: each instruction that has a cost, with its calls and jumps.
#include "export/names.h"
#include "export/object_code.h"
#include "export/report.h"
#include "export/source.h"
#include "export/text.h"

#include <inttypes.h>
#include <math.h>

// Gaps up to this many bytes are filled with the instructions that did not run.
enum { USUAL_FUNCTIONS = 3, USUAL_CHOSEN = 10, FILLED_GAP = 24 };

typedef struct {
    const Report *report;
    const ModelFunction *function;
    ObjectCode *code;
    const char *object; // that `code` is for
    bool newer;
    Sheet *sheet;
} CodeListing;

typedef struct {
    const ModelSite *sites;
    const Id *place; // by function: its place in the report
} SiteOrder;

static int compare_sites(const void *left, const void *right, void *context) {
    const SiteOrder *order = context;
    Id i = *(const Id *)left, j = *(const Id *)right;
    const ModelSite *a = &order->sites[i], *b = &order->sites[j];
    if (a->function != b->function) {
        return COMPARE(order->place[a->function], order->place[b->function]);
    }
    if (a->address != b->address) {
        return COMPARE(a->address, b->address);
    }
    return a->kind != b->kind ? COMPARE((int)a->kind, (int)b->kind) : COMPARE(i, j);
}

static Sheet *open_listing(const Report *report) {
    Sheet *sheet = sheet_new(report->page, "instructions");
    sheet_column(sheet, "function", nullptr, 0);
    sheet_column(sheet, "object", nullptr, 0);
    sheet_column(sheet, "kind", nullptr, 0);
    for (size_t i = 0; i < report->options->events.count; i++) {
        sheet_event_column(sheet, "cost", "%s", report_event(report, i)->name, i ? 3 : 1);
    }
    sheet_column(sheet, "share", "share", 0);
    sheet_column(sheet, "line", "line", 2);
    sheet_column(sheet, "address", "address", 0);
    sheet_column(sheet, "count", nullptr, 0);
    sheet_column(sheet, "target", nullptr, 0);
    sheet_column(sheet, "text", "instruction", 0);
    return sheet;
}

// `id` is NO_ID for an instruction that has no cost.
static void write_row(const CodeListing *listing, Id id, uint64_t address, const char *target,
                      const char *text) {
    static const char *const kinds[] = {"instruction", "call", "jump", "branch"};
    const Report *report = listing->report;
    const Analysis *analysis = report->analysis;
    const ModelSite *site = id == NO_ID ? &(ModelSite){} : &analysis->model->sites.items[id];
    bool in_text = report->page->format == FORMAT_TEXT, remark = in_text && site->kind != SITE_COST;
    Sheet *sheet = listing->sheet;
    sheet_text(sheet, listing->function->name);
    sheet_text(sheet, listing->function->object);
    sheet_text(sheet, kinds[site->kind]);
    Cost first = 0;
    for (size_t i = 0; i < report->options->events.count; i++) {
        Cost cost = id == NO_ID ? 0
                    : site->kind == SITE_CALL
                        ? source_call_cost(analysis, report->options->events.items[i], id)
                        : report_event(report, i)->costs[ROWS_SITE][id];
        first = i ? first : cost;
        sheet_nonzero(sheet, cost);
    }
    sheet_share(sheet, in_text && !first ? NAN : cost_share(first, analysis->total));
    site->line && !remark ? sheet_number(sheet, site->line) : sheet_blank(sheet);
    char hexadecimal[24];
    snprintf(hexadecimal, sizeof hexadecimal, "0x%" PRIx64, address);
    sheet_text(sheet, remark || !address ? "" : hexadecimal);
    sheet_cost(sheet, site->count);
    sheet_text(sheet, target);
    sheet_text(sheet, text);
}

static void write_transfer(const CodeListing *listing, Id id) {
    const Model *model = listing->report->analysis->model;
    const ModelSite *site = &model->sites.items[id];
    char *target = site->kind == SITE_CALL
                       ? export_format("%s", model->functions.items[site->target].name)
                       : export_format("0x%" PRIx64, model_jump(model, site)->address);
    char *brief = name_shortened(target, 60);
    char *text = export_format("  %s %s (%s×)", site->kind == SITE_CALL ? "→" : "↳ taken to", brief,
                               format_grouped(site->count).text);
    write_row(listing, id, site->address, target,
              listing->report->page->format == FORMAT_TEXT ? text : "");
    free(target);
    free(brief);
    free(text);
}

static void write_function(CodeListing *listing, const Id *ids, size_t count) {
    const Model *model = listing->report->analysis->model;
    bool in_text = listing->report->page->format == FORMAT_TEXT;
    uint64_t next = 0; // the address after the last instruction; 0 if not known
    MachineInstruction instruction;
    for (size_t i = 0; i < count; i++) {
        const ModelSite *site = &model->sites.items[ids[i]];
        while (in_text && next && next < site->address && site->address - next <= FILLED_GAP &&
               object_code_decode(listing->code, next, &instruction)) {
            write_row(listing, NO_ID, next, "", instruction.text);
            next += instruction.length;
        }
        if (in_text && next && next < site->address) {
            write_row(listing, NO_ID, next, "", "⋮");
        }
        if (!site->address) {
            write_row(listing, ids[i], 0, "", in_text ? "(outside this code)" : "");
            continue;
        }
        if (site->kind == SITE_COST || !i ||
            model->sites.items[ids[i - 1]].address != site->address) {
            bool known = object_code_decode(listing->code, site->address, &instruction);
            if (site->kind == SITE_COST || in_text) {
                write_row(listing, site->kind == SITE_COST ? ids[i] : NO_ID, site->address, "",
                          known ? instruction.text : "");
            }
            next = known ? site->address + instruction.length : 0;
        }
        if (site->kind != SITE_COST) {
            write_transfer(listing, ids[i]);
        }
    }
}

static void start_function(CodeListing *listing, Id function) {
    const Report *report = listing->report;
    const Analysis *analysis = report->analysis;
    listing->function = &analysis->model->functions.items[function];
    if (listing->object != listing->function->object) {
        listing->object = listing->function->object;
        object_code_close(listing->code);
        int descriptor =
            open_named_file(analysis->model, listing->object, &report->options->source_folders);
        listing->newer = is_newer_than_profile(analysis->model, descriptor);
        listing->code = object_code_open(descriptor);
    }
    page_heading(report->page, "%s: %s self, in %s", listing->function->name,
                 format_percent(cost_share(analysis->self[function], analysis->total)).text,
                 *listing->object ? listing->object : "an unnamed object");
    if (!listing->code) {
        page_line(report->page, "No x86-64 ELF file was found for it, so only addresses are shown "
                                "(--source-dir=FOLDER says where to look).");
    } else if (listing->newer) {
        page_line(report->page, "The file has changed since the profile was written: the "
                                "instructions may not be those that ran.");
    }
}

// Address 0 holds what belongs to no instruction, such as a guest function's interpreted time.
static bool is_listed(const Report *report, Id id) {
    const ModelSite *site = &report->analysis->model->sites.items[id];
    bool has_cost = false;
    for (size_t i = 0; site->kind == SITE_COST && i < report->options->events.count; i++) {
        has_cost |= report_event(report, i)->costs[ROWS_SITE][id] != 0;
    }
    return site->address || has_cost;
}

void report_machine_code(const Report *report, const IdList *functions) {
    const Model *model = report->analysis->model;
    bool in_text = report->page->format == FORMAT_TEXT;
    size_t limit =
        report_limit(report, report->options->functions.count ? USUAL_CHOSEN : USUAL_FUNCTIONS);
    Id *place = export_zeroed(model->functions.count, sizeof *place);
    bool *has_code = export_zeroed(model->functions.count, sizeof *has_code);
    for (Id id = 0; id < model->sites.count; id++) {
        has_code[model->sites.items[id].function] |= model->sites.items[id].address != 0;
    }
    for (size_t i = 0, placed = 0; i < functions->count && placed < limit; i++) {
        place[functions->items[i]] = has_code[functions->items[i]] ? ++placed : 0;
    }
    free(has_code);
    IdList sites = {};
    for (Id id = 0; id < model->sites.count; id++) {
        if (place[model->sites.items[id].function] && is_listed(report, id)) {
            VECTOR_PUSH(sites, id);
        }
    }
    export_sort(sites.items, sites.count, sizeof(Id), compare_sites,
                &(SiteOrder){model->sites.items, place});
    CodeListing listing = {.report = report, .sheet = in_text ? nullptr : open_listing(report)};
    for (size_t first = 0, end; first < sites.count; first = end) {
        Id function = model->sites.items[sites.items[first]].function;
        for (end = first;
             end < sites.count && model->sites.items[sites.items[end]].function == function;) {
            end++;
        }
        start_function(&listing, function);
        listing.sheet = in_text ? open_listing(report) : listing.sheet;
        write_function(&listing, sites.items + first, end - first);
        in_text ? sheet_finish(listing.sheet) : (void)0;
    }
    if (!in_text) {
        sheet_finish(listing.sheet);
    } else if (!sites.count) {
        page_line(report->page, "No cost lies in machine code.");
    }
    object_code_close(listing.code);
    free(sites.items);
    free(place);
}
