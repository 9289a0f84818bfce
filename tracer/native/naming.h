// Patterns for --callgrind-out-file that keep processes from writing over each other's profiles.
// They are absolute and free of %q, since a child may have another folder and environment.
#pragma once

void naming_initialize(void);
// This process's pattern.
const char *naming_anchored(void);
// The same if it holds %p; else "%p." goes before the file's name.
const char *naming_for_child(void);
// Puts "exec." before the file's name of this process, for the program that it runs next.
const char *naming_after_exec(void);
// The launch's options with this pattern. They are never freed.
char **naming_options(const char *pattern);
