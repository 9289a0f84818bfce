// The tables of a comparison.
#include "export/diff.h"
#include "export/text.h"

#include <math.h>

enum { USUAL_ROWS = 25 };

static void declare_change(Sheet *sheet) {
    sheet_column(sheet, "old", "old", 1);
    sheet_column(sheet, "new", "new", 1);
    sheet_column(sheet, "change", "change", 0);
    sheet_column(sheet, "relative", "", 0);
    sheet_column(sheet, "noise", "", 0);
}

static void change_cells(Sheet *sheet, Change change) {
    sheet_cost(sheet, change.cost[OLD]);
    sheet_cost(sheet, change.cost[NEW]);
    sheet_change(sheet, change.change);
    sheet_relative(sheet, change_relative(change));
    sheet_flag(sheet, change.is_noise, "noise");
}

static void write_heading(const Diff *diff, Page *page) {
    for (Id side = OLD; side < SIDES; side++) {
        const Model *model = diff->sides[side]->model;
        const ModelPart *last = &model->parts.items[model->parts.count - 1];
        page_line(page, "%s: %s%s%.200s%s%s", side == OLD ? "Old" : "New", last->path,
                  *last->command ? " (" : "", last->command, *last->command ? ")" : "",
                  model->incomplete ? ", INCOMPLETE" : "");
        if (page->format == FORMAT_JSON) {
            out_open(&page->json, side == OLD ? "old" : "new", '{');
            out_string(&page->json, "path", last->path);
            out_string(&page->json, "command", last->command);
            out_flag(&page->json, "incomplete", model->incomplete);
            out_close(&page->json, '}');
        }
    }
}

static void write_totals(const Diff *diff, const DiffOptions *options, Page *page) {
    page_break(page);
    Sheet *sheet = sheet_new(page, "totals");
    sheet_column(sheet, "event", "total", 0);
    declare_change(sheet);
    for (size_t i = 0; i < options->events.count; i++) {
        sheet_text(sheet, options->events.items[i]);
        change_cells(sheet, diff_total(diff, options->events.items[i]));
    }
    sheet_finish(sheet);
}

static void write_classes(const Diff *diff, const DiffOptions *options, Page *page) {
    const Analysis *new = diff->sides[NEW];
    Id order[MAX_CLASSES], count = 0;
    Cost sizes[MAX_CLASSES] = {};
    for (Id i = 0; i < new->classes.count; i++) {
        Change change = diff_class(diff, i);
        sizes[i] = cost_magnitude(change.change);
        if (page->format != FORMAT_TEXT || change.cost[OLD] || change.cost[NEW]) {
            order[count++] = i;
        }
    }
    if (count < 2 && !options->classes_only) {
        return;
    }
    sort_ids_by_cost(order, count, sizes);
    page_break(page);
    Sheet *sheet = sheet_new(page, "classes");
    sheet_column(sheet, "class", "class", 0);
    declare_change(sheet);
    for (Id i = 0; i < count; i++) {
        sheet_colored(sheet, new->rules->names[order[i]], order[i]);
        change_cells(sheet, diff_class(diff, order[i]));
    }
    sheet_finish(sheet);
}

// Text lists what changed, with what is more than noise first; the other formats list all.
static IdList rank_pairs(const Diff *diff, const DiffOptions *options, bool in_text) {
    Cost *sizes = export_zeroed(diff->pairs.count, sizeof *sizes);
    IdList ranked = {}, rest = {};
    double least = options->threshold * fabs(cost_real(diff->sides[OLD]->total));
    for (Id pair = 0; pair < diff->pairs.count; pair++) {
        Change change = (options->by_inclusive ? diff_inclusive : diff_self)(diff, pair);
        sizes[pair] = cost_magnitude(change.change);
        if (cost_real(sizes[pair]) >= least && (change.change || !in_text)) {
            VECTOR_PUSH(*(change.is_noise && in_text ? &rest : &ranked), pair);
        }
    }
    sort_ids_by_cost(ranked.items, ranked.count, sizes);
    sort_ids_by_cost(rest.items, rest.count, sizes);
    for (size_t i = 0; i < rest.count; i++) {
        VECTOR_PUSH(ranked, rest.items[i]);
    }
    free(rest.items);
    free(sizes);
    return ranked;
}

static Sheet *open_functions(const DiffOptions *options, Page *page) {
    Sheet *sheet = sheet_new(page, "functions");
    bool self = !options->by_inclusive;
    sheet_column(sheet, "old_self", self ? "old self" : nullptr, 4);
    sheet_column(sheet, "new_self", self ? "new self" : nullptr, 3);
    sheet_column(sheet, "self_change", "self change", 0);
    sheet_column(sheet, "self_relative", self ? "" : nullptr, 1);
    sheet_column(sheet, "self_noise", nullptr, 0);
    sheet_column(sheet, "old_inclusive", self ? nullptr : "old incl.", 4);
    sheet_column(sheet, "new_inclusive", self ? nullptr : "new incl.", 3);
    sheet_column(sheet, "inclusive_change", "incl. change", 0);
    sheet_column(sheet, "inclusive_relative", self ? nullptr : "", 1);
    sheet_column(sheet, "inclusive_noise", nullptr, 0);
    sheet_column(sheet, "old_calls", nullptr, 0);
    sheet_column(sheet, "new_calls", nullptr, 0);
    sheet_column(sheet, "calls_change", "calls change", 2);
    sheet_column(sheet, "note", "", 0);
    sheet_function_column(sheet, options->subject);
    return sheet;
}

static void write_functions(const Diff *diff, const DiffOptions *options, Page *page) {
    bool in_text = page->format == FORMAT_TEXT, shifted = false, noisy = false;
    IdList ranked = rank_pairs(diff, options, in_text);
    size_t limit = page_limit(page, options->limit, USUAL_ROWS);
    page_break(page);
    if (in_text && !ranked.count) {
        page_line(page, "No %s's cost has changed%s.", options->subject,
                  options->threshold > 0 ? " by that much" : "");
        return;
    }
    Sheet *sheet = open_functions(options, page);
    for (size_t i = 0; i < ranked.count && i < limit; i++) {
        Id pair = ranked.items[i];
        Change self = diff_self(diff, pair), inclusive = diff_inclusive(diff, pair);
        Cost calls[SIDES];
        change_cells(sheet, self);
        change_cells(sheet, inclusive);
        for (Id side = OLD; side < SIDES; side++) {
            Id function = diff->pairs.items[pair].function[side];
            sheet_cost(sheet,
                       calls[side] = function == NO_ID ? 0 : diff->sides[side]->calls[function]);
        }
        sheet_change(sheet, calls[NEW] - calls[OLD]);
        const char *note = diff_note(diff, pair, options->by_inclusive);
        shifted |= strcmp(note, "shifted") == 0;
        noisy |= strcmp(note, "noise") == 0;
        sheet_text(sheet, note);
        sheet_function(sheet, "", diff_function(diff, pair), "");
    }
    sheet_finish(sheet);
    if (ranked.count > limit) {
        page_line(page, "%s more have changed; --limit=0 lists all.",
                  format_grouped(ranked.count - limit).text);
    }
    if (shifted) {
        page_line(
            page,
            "shifted: cost moved between the function and its callees, as inlining moves it.");
    }
    if (noisy) {
        page_line(page, "noise: sampling alone could make %s change of this size.",
                  options->by_inclusive ? "an inclusive" : "a self");
    }
    free(ranked.items);
}

void write_diff(const Diff *diff, const DiffOptions *options, Page *page) {
    page_begin(page);
    write_heading(diff, page);
    if (page->format == FORMAT_JSON) {
        out_string(&page->json, "event", options->events.items[0]);
    }
    if (page->format != FORMAT_CSV) {
        write_totals(diff, options, page);
    }
    if (page->format != FORMAT_CSV || options->classes_only) {
        write_classes(diff, options, page);
    }
    if (!options->classes_only) {
        write_functions(diff, options, page);
    }
    page_end(page);
}
