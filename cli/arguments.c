#include "cli/arguments.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_OPTIONS = 64, FIRST_LONG_CODE = 256, HELP_COLUMN = 26 };

static const CommandOption help_option = {"help",  'h',     ARGUMENT_FLAG,
                                          nullptr, nullptr, "show this text"};

// Returns their number.
static size_t list_options(const CommandSyntax *syntax, const CommandOption **options) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(syntax->tables) && syntax->tables[i]; i++) {
        for (const CommandOption *option = syntax->tables[i]; option->name; option++) {
            options[count++] = option;
        }
    }
    options[count++] = &help_option;
    return count;
}

int usage_error(const CommandSyntax *syntax, const char *format, ...) {
    Failure reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    complain("%s", reason.message);
    fprintf(stderr, "'quern %s --help' describes the options.\n", syntax->name);
    return EXIT_BAD_USAGE;
}

static void print_help(const CommandSyntax *syntax, const CommandOption **options, size_t count) {
    printf("Usage: quern %s [options] %s\n\n%s\n\nOptions:\n", syntax->name, syntax->operands,
           syntax->description);
    for (size_t i = 0; i < count; i++) {
        const CommandOption *option = options[i];
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
        width += printf("--%s%s%s", option->name, option->value ? "=" : "",
                        option->value ? option->value : "");
        if (width > HELP_COLUMN - 2) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
    printf("\nExamples:\n%s", syntax->examples);
}

static bool parse_count(const char **at, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(*at, &end, 10);
    bool valid = isdigit((unsigned char)**at) && !errno;
    *at = end;
    return valid;
}

static bool parse_ranges(const char *at, RangeList *ranges) {
    do {
        NumberRange range;
        if (!parse_count(&at, &range.first)) {
            return false;
        }
        range.last = range.first;
        if (*at == '-' && (at++, !parse_count(&at, &range.last) || range.last < range.first)) {
            return false;
        }
        VECTOR_PUSH(*ranges, range);
    } while (*at++ == ',');
    return !at[-1];
}

static bool parse_choice(const char *choices, const char *text, int *choice) {
    for (int place = 0; *choices; place++) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && memcmp(choices, text, length) == 0) {
            *choice = place;
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

// Returns what the value should have been, or nullptr.
static const char *store(const CommandOption *option, const char *text) {
    uint64_t number;
    char *end;
    switch (option->kind) {
    case ARGUMENT_FLAG:
        *(bool *)option->target = true;
        return nullptr;
    case ARGUMENT_TEXT:
        *(const char **)option->target = text;
        return *text ? nullptr : "a value";
    case ARGUMENT_LIST:
        VECTOR_PUSH(*(TextList *)option->target, text);
        return *text ? nullptr : "a value";
    case ARGUMENT_COUNT:
        if (!parse_count(&text, &number) || *text) {
            return "a whole number";
        }
        *(size_t *)option->target = number < INT32_MAX ? number : INT32_MAX;
        return nullptr;
    case ARGUMENT_PERCENT: {
        double percent = strtod(text, &end);
        *(double *)option->target = percent / 100;
        bool valid = end != text && !end[*end == '%'] && isfinite(percent) && percent >= 0;
        return valid ? nullptr : "a percentage such as 2.5";
    }
    case ARGUMENT_CHOICE:
        return parse_choice(option->value, text, option->target) ? nullptr : option->value;
    case ARGUMENT_RANGES:
        return parse_ranges(text, option->target) ? nullptr : "numbers such as 1,4-6";
    }
    return nullptr;
}

static int refuse_option(const CommandSyntax *syntax, const CommandOption **options, size_t count,
                         const char *typed) {
    const char *name = typed + strspn(typed, "-");
    Suggestion suggestion = {.typed = name, .length = strcspn(name, "=")};
    for (size_t i = 0; i < count; i++) {
        suggestion_offer(&suggestion, options[i]->name);
    }
    int length = (int)strcspn(typed, "=");
    if (suggestion.best && !suggestion.distance && strncmp(typed, "--", 2) == 0 &&
        strncmp(name, suggestion.best, suggestion.length) == 0) {
        return usage_error(syntax, "'%.*s' takes no value", length, typed);
    }
    return suggestion.best ? usage_error(syntax, "unknown option '%.*s'; did you mean '--%s'?",
                                         length, typed, suggestion.best)
                           : usage_error(syntax, "unknown option '%.*s'", length, typed);
}

int parse_arguments(const CommandSyntax *syntax, int count, char **arguments, TextList *operands) {
    name_command(syntax->name);
    export_on_exhaustion(run_out_of_memory);
    const CommandOption *options[MAX_OPTIONS];
    size_t option_count = list_options(syntax, options);
    struct option long_options[MAX_OPTIONS + 1] = {};
    char letters[2 * MAX_OPTIONS + 3] = "-:", *end = letters + 2;
    for (size_t i = 0; i < option_count; i++) {
        long_options[i] = (struct option){options[i]->name, options[i]->value != nullptr, nullptr,
                                          FIRST_LONG_CODE + (int)i};
        if (options[i]->letter) {
            end = stpcpy(end, (char[]){options[i]->letter, options[i]->value ? ':' : 0, 0});
        }
    }
    for (int at = optind = 1, code;
         (code = getopt_long(count, arguments, letters, long_options, nullptr)) != -1;
         at = optind) {
        const char *typed = arguments[at];
        if (code == 1) {
            VECTOR_PUSH(*operands, optarg);
            continue;
        }
        if (code == ':') {
            return usage_error(syntax, "'%s' needs a value", typed);
        }
        const CommandOption *option = nullptr;
        for (size_t i = 0; i < option_count; i++) {
            // An abbreviation is refused: a later option could make it mean something else.
            bool spelled = code == FIRST_LONG_CODE + (int)i &&
                           strcspn(typed + 2, "=") == strlen(options[i]->name);
            option = spelled || code == options[i]->letter ? options[i] : option;
        }
        if (!option) {
            return refuse_option(syntax, options, option_count, typed);
        }
        if (option == &help_option) {
            print_help(syntax, options, option_count);
            return 0;
        }
        const char *wanted = store(option, optarg);
        if (wanted) {
            return usage_error(syntax, "--%s takes %s, not '%s'", option->name, wanted, optarg);
        }
    }
    for (int i = optind; i < count; i++) {
        VECTOR_PUSH(*operands, arguments[i]);
    }
    return PARSED;
}

void release_arguments(const CommandSyntax *syntax) {
    const CommandOption *options[MAX_OPTIONS];
    for (size_t i = list_options(syntax, options); i--;) {
        if (options[i]->kind == ARGUMENT_LIST) {
            free(((TextList *)options[i]->target)->items);
        } else if (options[i]->kind == ARGUMENT_RANGES) {
            free(((RangeList *)options[i]->target)->items);
        }
    }
}
