// Writes a model as one part of a callgrind file, with the tracer's writer.
#pragma once

#include "export/model.h"

#include <stdio.h>

// The model must have been read at DETAIL_ADDRESSES. A failure to write stays in the stream.
bool write_merged(const Model *model, FILE *stream, Failure *failure);
