// Each file, object, class or layer of the VM, and then the functions in it.
#include "export/report.h"
#include "export/text.h"

enum { USUAL_GROUPS = 12, USUAL_MEMBERS = 12, MEMBERS_IN_OVERVIEW = 6 };

typedef struct {
    Id function;
    Cost cost;
} GroupMember;

typedef struct {
    const char *name;
    Cost cost;
    VECTOR(GroupMember) members;
} Group;

typedef struct {
    VECTOR(Group) groups;
    Lookup lookup;
} GroupSet;

static void add_member(GroupSet *set, const char *name, GroupMember member) {
    if (!member.cost) {
        return;
    }
    uint64_t hash = lookup_hash_text(name, strlen(name));
    Group *group = nullptr;
    for (Probe probe = lookup_probe(&set->lookup, hash); !group && lookup_next(&probe);) {
        group = strcmp(set->groups.items[probe.id].name, name) == 0 ? &set->groups.items[probe.id]
                                                                    : nullptr;
    }
    if (!group) {
        lookup_insert(&set->lookup, hash, VECTOR_PUSH(set->groups, (Group){.name = name}));
        group = &set->groups.items[set->groups.count - 1];
    }
    group->cost += member.cost;
    VECTOR_PUSH(group->members, member);
}

static int compare_groups(const void *left, const void *right, void *) {
    const Group *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : strcmp(a->name, b->name);
}

static int compare_members(const void *left, const void *right, void *) {
    const GroupMember *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->function, b->function);
}

// Samples are counted where the profile has them, and else follow from the period.
static double samples_in(const Analysis *analysis, GroupMember member) {
    const Model *model = analysis->model;
    const ModelEvent *event = &model->events.items[analysis->event];
    Id samples = model_event_is_time(event) ? model_find_event(model, "Samples") : NO_ID;
    if (samples == NO_ID) {
        return cost_share(member.cost, model_sample_cost(model, event));
    }
    return cost_real(model->events.items[samples].costs[ROWS_FUNCTION][member.function]) *
           cost_share(member.cost, analysis->self[member.function]);
}

static Sheet *open_members(const Report *report, const char *key, bool sampled) {
    Sheet *sheet = sheet_new(report->page, key);
    sheet_column(sheet, "group", nullptr, 0);
    sheet_column(sheet, "group_share", "of group", 0);
    sheet_column(sheet, "self_share", "of total", 0);
    sheet_column(sheet, "cumulative_share", "cumul.", 2);
    sheet_column(sheet, "samples", sampled ? "samples" : nullptr, 1);
    sheet_event_column(sheet, "self", "self %s", report_event(report, 0)->name, 3);
    sheet_column(sheet, "calls", "calls", 4);
    sheet_function_column(sheet, "function");
    return sheet;
}

static void write_members(const Report *report, Sheet *sheet, const Group *group, size_t count,
                          bool sampled) {
    const Analysis *analysis = report->analysis;
    Cost cumulative = 0;
    for (size_t i = 0; i < count; i++) {
        GroupMember member = group->members.items[i];
        cumulative += member.cost;
        sheet_text(sheet, group->name);
        sheet_share(sheet, cost_share(member.cost, group->cost));
        sheet_share(sheet, cost_share(member.cost, analysis->total));
        sheet_share(sheet, cost_share(cumulative, group->cost));
        sampled ? sheet_cost(sheet, cost_rounded(samples_in(analysis, member)))
                : sheet_blank(sheet);
        sheet_cost(sheet, member.cost);
        sheet_nonzero(sheet, analysis->calls[member.function]);
        report_function_cell(report, sheet, "", member.function);
    }
}

// Frees the set.
static void write_groups(const Report *report, const char *key, GroupSet *set, size_t limit) {
    const Analysis *analysis = report->analysis;
    bool in_text = report->page->format == FORMAT_TEXT;
    bool sampled = model_sample_cost(analysis->model, report_event(report, 0));
    size_t shown = in_text && report->options->limit ? USUAL_GROUPS : SIZE_MAX;
    bool more = set->groups.count > shown;
    export_sort(set->groups.items, set->groups.count, sizeof(Group), compare_groups, nullptr);
    Sheet *sheet = in_text ? nullptr : open_members(report, key, sampled);
    for (size_t i = 0; i < set->groups.count; i++) {
        Group *group = &set->groups.items[i];
        size_t count = group->members.count;
        if (i < shown) {
            export_sort(group->members.items, count, sizeof(GroupMember), compare_members, nullptr);
            page_heading(report->page, "%s: %s of the total, in %s function%s", group->name,
                         format_percent(cost_share(group->cost, analysis->total)).text,
                         format_grouped(count).text, count == 1 ? "" : "s");
            sheet = in_text ? open_members(report, key, sampled) : sheet;
            write_members(report, sheet, group, count < limit ? count : limit, sampled);
            in_text ? sheet_finish(sheet) : (void)0;
            more |= count > limit;
        }
        free(group->members.items);
    }
    if (!in_text) {
        sheet_finish(sheet);
    } else if (more) {
        page_line(report->page, "There are more; --limit=0 lists all.");
    }
    free(set->groups.items);
    lookup_clear(&set->lookup);
}

// A function that runs in several classes is a member of each, with its cost there.
void report_groups(const Report *report, const IdList *functions) {
    const Analysis *analysis = report->analysis;
    Grouping grouping = report->options->grouping;
    GroupSet set = {};
    for (size_t i = 0; i < functions->count; i++) {
        Id id = functions->items[i];
        if (grouping != GROUP_NOTHING) {
            add_member(&set, group_name(&analysis->model->functions.items[id], grouping),
                       (GroupMember){id, analysis->self[id]});
        }
        for (size_t each = 0; grouping == GROUP_NOTHING && each < analysis->classes.count; each++) {
            add_member(&set, analysis->rules->names[each],
                       (GroupMember){id, analysis_class_cost(analysis, id, each)});
        }
    }
    write_groups(report, "groups", &set, report_limit(report, USUAL_MEMBERS));
}

bool report_has_layers(const Report *report) {
    return strcmp(report_event(report, 0)->name, "Ns") == 0 &&
           model_find_event(report->analysis->model, "GeneratedNs") != NO_ID;
}

static Cost self_cost(const Model *model, const char *event_name, Id function) {
    Id event = model_find_event(model, event_name);
    return event == NO_ID ? 0 : model->events.items[event].costs[ROWS_FUNCTION][function];
}

void report_layers(const Report *report, const IdList *functions) {
    static const struct {
        const char *name, *events[2];
    } layers[] = {
        {"generated", {"GeneratedNs", ""}},
        {"interpreter", {"InterpreterNs", ""}},
        {"collector", {"MinorNs", "MajorNs"}},
        {"compiler", {"CompileNs", ""}},
    };
    const Model *model = report->analysis->model;
    GroupSet set = {};
    for (size_t i = 0; i < functions->count; i++) {
        Id id = functions->items[i];
        Cost rest = report->analysis->self[id];
        for (size_t each = 0; each < COUNT_OF(layers); each++) {
            Cost cost = self_cost(model, layers[each].events[0], id) +
                        self_cost(model, layers[each].events[1], id);
            add_member(&set, layers[each].name, (GroupMember){id, cost});
            rest -= cost;
        }
        add_member(&set, "runtime", (GroupMember){id, rest});
    }
    write_groups(report, "layers", &set,
                 report_limit(report, report->options->view == VIEW_LAYERS ? USUAL_MEMBERS
                                                                           : MEMBERS_IN_OVERVIEW));
}
