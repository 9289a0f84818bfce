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

size_t name_stem(const char *name) {
    const char *end = name + name_without_context(name);
    for (const char *at = name; (at += strcspn(at, "(@.'")) < end; at++) {
        bool parameters = *at == '(' && at > name && !strchr(" .:<", at[-1]) &&
                          !(at[1] == ')' && follows(name, at, "operator"));
        bool clone =
            *at == '.' && (strncmp(at, ".part.", 6) == 0 || strncmp(at, ".isra.", 6) == 0 ||
                           strncmp(at, ".constprop.", 11) == 0 ||
                           strncmp(at, ".lto_priv.", 10) == 0 || strncmp(at, ".cold", 5) == 0);
        if (parameters || clone || (*at == '@' && at > name && at[-1] != ' ')) {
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

// The matching bracket, or NULL.
static const char *closing(const char *at, char open, char close) {
    for (size_t depth = 0; *at; at++) {
        depth += *at == open;
        if (*at == close && !(close == '>' && at[-1] == '-') && --depth == 0) {
            return at;
        }
    }
    return NULL;
}

// Replaces what stands between brackets that follow a word. In place: it only shrinks.
static void elide(char *name, char open, char close) {
    char *out = name;
    for (const char *at = name; *at;) {
        bool opens = *at == open && out > name && !strchr(" .:<(", out[-1]) &&
                     !follows(name, out, "operator");
        const char *end = opens ? closing(at, open, close) : NULL;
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
    char *hash = length > HASH_LENGTH ? name + length - HASH_LENGTH : NULL;
    if (hash && strncmp(hash, "::h", 3) == 0 && !hash[3 + strspn(hash + 3, "0123456789abcdef")]) {
        *hash = '\0';
    }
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
