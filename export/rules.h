// Which class of work a function's name announces: allocation, realloc,
// collection, or a class of the user's.
#pragma once

#include "export/lookup.h"

typedef uint8_t ClassId;

enum { CLASS_MUTATOR, CLASS_ALLOC, CLASS_REALLOC, CLASS_MINOR, CLASS_MAJOR, BUILTIN_CLASSES };
enum { MAX_CLASSES = 16, NO_CLASS = UINT8_MAX };

typedef struct {
    ClassId class_id;
    const char *pattern;
} ClassRule;

typedef struct {
    char *names[MAX_CLASSES];
    size_t count;
    VECTOR(ClassRule) user_rules;
    Lookup builtin_lookup;
} ClassRules;

void class_rules_init(ClassRules *rules);
void class_rules_free(ClassRules *rules);

// Takes "NAME=PATTERN", which must outlive the rules.
bool class_rules_add(ClassRules *rules, const char *definition, Failure *failure);

// NO_CLASS if no rule fits. The user's rules come before the built-in ones.
ClassId class_of_name(const ClassRules *rules, const char *name);
ClassId class_by_user(const ClassRules *rules, const char *name);

// Whether the name is that of a phase, which is "major" only when no minor collection runs it.
bool class_is_phase(const ClassRules *rules, const char *name);

// For legends: "own code", "minor collection".
const char *class_title(const ClassRules *rules, ClassId class_id);
