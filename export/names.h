// The structure inside function names: patterns, contexts, and shortening.
#pragma once

#include "export/model.h"

// The length without Callgrind's context: "f" of "f'2" and "f'caller'main".
size_t name_without_context(const char *name);
// The length without context, parameters, symbol version and clone suffix.
size_t name_stem(const char *name);

// The name without the line numbers in it: "run:" of "run:13". The caller frees it.
char *name_without_lines(const char *name);
// What is left of a name whatever the build: no lines, clone suffix or Rust hash. Likewise.
char *name_across_builds(const char *name);

// Whether a shell pattern matches the whole name or its stem. A name matches itself.
bool name_matches(const char *pattern, const char *name);
bool name_matches_any(const TextList *patterns, const char *name);

// Fails if a pattern matches no function, and names one that comes close.
bool check_patterns(const Model *model, const TextList *patterns, Failure *failure);

// At most `width` columns. Contexts, parameters, template arguments and outer
// scopes go before the name itself is cut. The caller frees the result.
char *name_shortened(const char *name, size_t width);

// "file.c:12", short enough for a table. The caller frees it.
char *name_of_line(const char *path, uint32_t line);
// A path's last component; "" for the ways that producers say "unknown".
const char *name_of_path(const char *path);
