// Turns the names that a user gives into one model, finding the other files of a series.
#pragma once

#include "export/reader.h"

// "-" is standard input. With `whole_series`, a name also stands for the files
// NAME.PART, NAME-THREAD and NAME.PART-THREAD of the same run. No file is read
// twice. Returns nullptr on failure.
Model *load_profiles(const char *const *paths, size_t count, bool whole_series,
                     const ReadOptions *options, Failure *failure);
