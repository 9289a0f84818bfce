// Writes a model as one part of a callgrind file, with the tracer's writer.
#pragma once

#include "export/model.h"

#include <stdio.h>

// The model must have been read at DETAIL_ADDRESSES. It goes to `stream` if `path` is NULL.
// A path that ends in ".gz" compresses.
bool write_merged(const Model *model, const char *path, FILE *stream, Failure *failure);
