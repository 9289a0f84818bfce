// `quern report`: the tables.
#pragma once

#include "export/reader.h"
#include "export/reshape.h"
#include "export/sheet.h"

typedef enum {
    VIEW_FLAT,
    VIEW_TREE,
    VIEW_NEIGHBOURS, // callers and callees
    VIEW_CAUSES,
    VIEW_LINES,
    VIEW_SOURCE,
    VIEW_MACHINE_CODE,
    VIEW_CLASSES,
    VIEW_PARTS,
    VIEW_THREADS,
    VIEW_LAYERS, // of the VM, in a profile from `quern run --native`
    VIEW_GROUPS, // the functions of each file, object or class
} ReportView;

typedef enum { ORDER_SELF, ORDER_INCLUSIVE, ORDER_CALLS, ORDER_NAME } ReportOrder;

typedef struct {
    ReportView view;
    ReportOrder order;
    IdList events; // those to show, the analysed one first
    // What the model's functions stand for; in VIEW_GROUPS, what they are listed under, with
    // GROUP_NOTHING for the classes.
    Grouping grouping;
    bool without_source, inverted, hide_callers, hide_callees;
    TextList functions;        // patterns for the functions that a view is about
    TextList include, exclude; // patterns for name, file or object
    TextList source_folders;
    double threshold; // a share of the total; negative for the view's default
    size_t limit;     // rows; 0 for all, SIZE_MAX for the format's default
    size_t depth;     // 0 for all
    size_t context;   // lines around each costly one
} ReportOptions;

typedef struct {
    const Analysis *analysis;
    const ReportOptions *options;
    Page *page;
} Report;

// On failure, nothing has been written.
bool write_report(const Report *report, Failure *failure);

// Shared by the views

// How many rows to write: `usual` in text and all in CSV and JSON, unless the user chose.
size_t report_limit(const Report *report, size_t usual);
double report_threshold(const Report *report, double usual);
// The functions that pass the filters and the view's patterns, in the chosen order.
IdList report_functions(const Report *report);
const ModelEvent *report_event(const Report *report, size_t index);
// A function's cell, marked with its cycle.
void report_function_cell(const Report *report, Sheet *sheet, const char *prefix, Id function);

// "1,234 calls", or the objects and bytes that a class handled. The caller frees it.
char *describe_class(const Analysis *analysis, ClassId class_id);
void report_summary_text(const Report *report);
void report_summary_json(const Report *report, const IdList *functions);
void report_flat(const Report *report, const IdList *functions);
void report_groups(const Report *report, const IdList *functions);
bool report_has_layers(const Report *report);
void report_layers(const Report *report, const IdList *functions);
void report_cycles(const Report *report);
void report_classes(const Report *report);
void report_causes(const Report *report, size_t limit);
void report_survivors(const Report *report, size_t limit);
void report_lines(const Report *report, const IdList *functions);
void report_parts(const Report *report);
void report_tree(const Report *report);
void report_neighbours(const Report *report, const IdList *functions);
void report_source(const Report *report, const IdList *functions);
void report_machine_code(const Report *report, const IdList *functions);
