#include "export/names.h"

#include "export/text.h"

#include <ctype.h>
#include <fnmatch.h>

static const char ELLIPSIS[] = "…";

static bool follows(const char *name, const char *at, const char *word) {
    size_t length = strlen(word);
    return (size_t)(at - name) >= length && memcmp(at - length, word, length) == 0;
}

size_t name_without_context(const char *name) {
    // An apostrophe after these starts a Rust lifetime or a quotation instead.
    for (const char *at = name; (at = strchr(at, '\'')); at++) {
        if (at > name && !strchr(" <&(,[", at[-1]) && at[1] && !strchr(" >,)]", at[1])) {
            return at - name;
        }
    }
    return strlen(name);
}

// The length of a suffix such as ".isra.0" that a compiler gives to a copy of a function, or 0.
static size_t clone_suffix(const char *at) {
    static const char *const marks[] = {".part.",     ".isra.", ".constprop.",
                                        ".lto_priv.", ".llvm.", ".cold"};
    for (size_t i = 0; *at == '.' && i < COUNT_OF(marks); i++) {
        size_t length = strlen(marks[i]);
        if (strncmp(at, marks[i], length) == 0 && !isalpha((unsigned char)at[length])) {
            return length + strspn(at + length, "0123456789");
        }
    }
    return 0;
}

size_t name_stem(const char *name) {
    const char *end = name + name_without_context(name);
    for (const char *at = name; (at += strcspn(at, "(@.'")) < end; at++) {
        bool parameters = *at == '(' && at > name && !strchr(" .:<", at[-1]) &&
                          !(at[1] == ')' && follows(name, at, "operator"));
        if (parameters || clone_suffix(at) || (*at == '@' && at > name && at[-1] != ' ')) {
            return at - name;
        }
    }
    return end - name;
}

bool name_matches(const char *pattern, const char *name) {
    if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_NOESCAPE) == 0) {
        return true;
    }
    size_t stem = name_stem(name);
    if (!name[stem]) {
        return false;
    }
    char *copy = export_check(strndup(name, stem));
    bool matches = strcmp(pattern, copy) == 0 || fnmatch(pattern, copy, FNM_NOESCAPE) == 0;
    free(copy);
    return matches;
}

bool name_matches_any(const TextList *patterns, const char *name) {
    for (size_t i = 0; i < patterns->count; i++) {
        if (name_matches(patterns->items[i], name)) {
            return true;
        }
    }
    return false;
}

bool check_patterns(const Model *model, const TextList *patterns, Failure *failure) {
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i], *closest = nullptr;
        Id id = 0;
        for (;
             id < model->functions.count && !name_matches(pattern, model->functions.items[id].name);
             id++) {
            const char *name = model->functions.items[id].name;
            if (strcasestr(name, pattern) && (!closest || strlen(name) < strlen(closest))) {
                closest = name;
            }
        }
        if (id == model->functions.count) {
            return closest
                       ? export_fail(failure,
                                     "no function matches '%s'; did you mean '%.200s', or '*%s*'?",
                                     pattern, closest, pattern)
                       : export_fail(failure, "no function matches '%s'", pattern);
        }
    }
    return true;
}

// The matching bracket, or nullptr.
static const char *closing(const char *at, char open, char close) {
    for (size_t depth = 0; *at; at++) {
        depth += *at == open;
        if (*at == close && !(close == '>' && at[-1] == '-') && --depth == 0) {
            return at;
        }
    }
    return nullptr;
}

// Replaces what stands between brackets that follow a word. In place: it only shrinks.
static void elide(char *name, char open, char close) {
    char *out = name;
    for (const char *at = name; *at;) {
        bool opens = *at == open && out > name && !strchr(" .:<(", out[-1]) &&
                     !follows(name, out, "operator");
        const char *end = opens ? closing(at, open, close) : nullptr;
        if (opens && !end) {
            memmove(out, at, strlen(at) + 1);
            return;
        }
        *out++ = *at++;
        if (end && (size_t)(end - at) > strlen(ELLIPSIS)) {
            out = mempcpy(out, ELLIPSIS, strlen(ELLIPSIS));
            at = end;
        }
    }
    *out = '\0';
}

// Keeps the first link of a context, which may be the recursion depth.
static void drop_outer_context(char *name) {
    char *context = name + name_without_context(name);
    if (*context && !(isdigit((unsigned char)context[1]) && !context[2]) &&
        strlen(context) > strlen("'…")) {
        stpcpy(context + 1, ELLIPSIS);
    }
}

static void drop_rust_hash(char *name) {
    enum { HASH_LENGTH = 19 }; // "::h" and 16 digits
    size_t length = strlen(name);
    char *hash = length > HASH_LENGTH ? name + length - HASH_LENGTH : nullptr;
    if (hash && strncmp(hash, "::h", 3) == 0 && !hash[3 + strspn(hash + 3, "0123456789abcdef")]) {
        *hash = '\0';
    }
}

char *name_without_lines(const char *name) {
    char *result = export_check(strdup(name)), *out = result;
    for (const char *at = name; *at;) {
        *out++ = *at++;
        if (at[-1] == ':' && isdigit((unsigned char)*at) && !follows(name, at, "::")) {
            at += strspn(at, "0123456789-");
        }
    }
    *out = '\0';
    return result;
}

char *name_across_builds(const char *name) {
    char *result = name_without_lines(name), *out = result;
    for (const char *at = result; *at;) {
        // Demangled, a suffix reads " [clone .isra.0]". Quern tells namesakes apart by "
        // [file:line]".
        const char *end = at[0] == ' ' && at[1] == '[' ? strpbrk(at + 2, "[]") : nullptr;
        if (end && *end == ']' && (end[-1] == ':' || strncmp(at, " [clone ", 8) == 0)) {
            at = end + 1;
        } else if (clone_suffix(at)) {
            at += clone_suffix(at);
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    drop_rust_hash(result);
    return result;
}

char *name_shortened(const char *name, size_t width) {
    char *brief = export_check(strdup(name));
    for (int step = 0; step < 4 && text_width(brief) > width; step++) {
        if (step == 0) {
            drop_rust_hash(brief);
        } else if (step == 1) {
            elide(brief, '(', ')');
        } else if (step == 2) {
            elide(brief, '<', '>');
        } else {
            drop_outer_context(brief);
        }
    }
    size_t rest = text_width(brief);
    if (rest <= width) {
        return brief;
    }
    // Drop leading scopes, and failing that the end.
    const char *kept = brief;
    for (const char *scope; rest >= width && (scope = strstr(kept + 1, "::")); kept = scope) {
        char *dropped = export_check(strndup(kept, scope - kept));
        rest -= text_width(dropped);
        free(dropped);
    }
    bool scoped = kept != brief && width > 2, cut = rest + scoped > width;
    size_t length = text_fitting(kept, width ? width - scoped - cut : 0);
    char *result = export_format("%s%.*s%s", scoped ? ELLIPSIS : "", (int)length, kept,
                                 cut && width ? ELLIPSIS : "");
    free(brief);
    return result;
}

const char *name_of_path(const char *path) {
    if (strcmp(path, "???") == 0 || strcmp(path, "~") == 0) {
        return "";
    }
    const char *last = path;
    for (const char *at = path; *at; at++) {
        last = (*at == '/' || *at == '\\') && at[1] ? at + 1 : last;
    }
    return last;
}

char *name_of_line(const char *path, uint32_t line) {
    char *file = name_shortened(name_of_path(path), 28);
    char *place = line ? export_format("%s:%u", file, line) : export_format("%s", file);
    free(file);
    return place;
}
