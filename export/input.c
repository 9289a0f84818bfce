#include "export/input.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 64 << 10,
    GZIP_WINDOW = 15 + 16,
    // Real profiles shrink 5 to 30 times. Data that has grown past both of
    // these is taken to have no end.
    BOMB_BYTES = 128 << 20,
    BOMB_RATIO = 100,
};

struct LineInput {
    int descriptor;
    char *buffer;
    size_t capacity, handed_out, filled;
    uint64_t consumed, produced;
    bool started, ended, gzip, inside_member;
    const char *fault;
    z_stream stream;
    unsigned char packed[CHUNK_BYTES];
};

LineInput *line_input_open(int descriptor) {
    LineInput *input = export_zeroed(1, sizeof *input);
    input->descriptor = descriptor;
    return input;
}

void line_input_close(LineInput *input) {
    if (input->gzip) {
        inflateEnd(&input->stream);
    }
    free(input->buffer);
    free(input);
}

uint64_t line_input_consumed(const LineInput *input) {
    return input->consumed;
}

// Short only at the end of the file, or on a fault.
static size_t read_chunk(LineInput *input, void *target) {
    size_t done = 0;
    while (done < CHUNK_BYTES) {
        ssize_t got =
            TEMP_FAILURE_RETRY(read(input->descriptor, (char *)target + done, CHUNK_BYTES - done));
        if (got <= 0) {
            input->fault = got < 0 ? strerror(errno) : input->fault;
            break;
        }
        done += got;
    }
    input->consumed += done;
    return done;
}

static size_t unpack_chunk(LineInput *input, char *target) {
    z_stream *stream = &input->stream;
    stream->next_out = (unsigned char *)target;
    stream->avail_out = CHUNK_BYTES;
    while (stream->avail_out && !input->fault) {
        if (!stream->avail_in) {
            stream->next_in = input->packed;
            stream->avail_in = read_chunk(input, input->packed);
        }
        if (!stream->avail_in && !input->inside_member) {
            break;
        }
        int status = inflate(stream, Z_NO_FLUSH);
        input->inside_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END) {
            inflateReset(stream);
        } else if (status == Z_MEM_ERROR) {
            export_check(nullptr);
        } else if (status != Z_OK && !input->fault) {
            input->fault =
                status == Z_BUF_ERROR ? "the gzip data ends early" : "the gzip data is corrupt";
        }
    }
    size_t got = CHUNK_BYTES - stream->avail_out;
    input->produced += got;
    if (input->produced > BOMB_BYTES && input->produced / BOMB_RATIO > input->consumed) {
        input->fault = "the gzip data expands more than 100 times, past 128 MB, as no real profile "
                       "does; if it is one, unpack it with zcat first";
    }
    return got;
}

static size_t first_chunk(LineInput *input, char *target) {
    size_t got = read_chunk(input, target);
    if (got >= 2 && memcmp(target, "\x1f\x8b", 2) == 0) {
        if (inflateInit2(&input->stream, GZIP_WINDOW) != Z_OK) {
            export_check(nullptr);
        }
        input->gzip = true;
        input->stream.next_in = memcpy(input->packed, target, got);
        input->stream.avail_in = got;
        got = unpack_chunk(input, target);
    }
    if (got >= 4 &&
        (memcmp(target, "\xff\xfe", 2) == 0 || memcmp(target, "\xfe\xff", 2) == 0 ||
         (!target[0] != !target[1] && !target[2] == !target[0] && !target[3] == !target[1]))) {
        input->fault = "the file is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'";
        return 0;
    }
    if (!memchr(target, '\n', got) && memchr(target, '\r', got) && !memchr(target, 0, got)) {
        input->fault = "lines end in a bare carriage return; convert them with \"tr '\\r' '\\n'\"";
        return 0;
    }
    return got;
}

InputStatus line_input_next(LineInput *input, LineRun *run, Failure *failure) {
    if (input->handed_out) {
        input->filled -= input->handed_out;
        memmove(input->buffer, input->buffer + input->handed_out, input->filled);
        input->handed_out = 0;
    }
    while (!input->fault && !input->ended) {
        if (input->filled + CHUNK_BYTES >= input->capacity) {
            input->capacity = 2 * (input->filled + CHUNK_BYTES);
            input->buffer = export_resize(input->buffer, input->capacity, 1);
        }
        char *fresh = input->buffer + input->filled;
        size_t got = !input->started ? first_chunk(input, fresh)
                     : input->gzip   ? unpack_chunk(input, fresh)
                                     : read_chunk(input, fresh);
        input->started = true;
        input->ended = got < CHUNK_BYTES;
        input->filled += got;
        const char *last = memrchr(fresh, '\n', got);
        if (last) {
            input->handed_out = last + 1 - input->buffer;
            *run = (LineRun){input->buffer, last + 1, false};
            return INPUT_LINES;
        }
        if (input->filled > MAX_LINE_BYTES) {
            input->fault = "the line is longer than 16 MB";
        }
    }
    if (input->fault) {
        export_fail(failure, "%s", input->fault);
        return INPUT_FAILED;
    }
    if (!input->filled) {
        return INPUT_END;
    }
    input->buffer[input->filled++] = '\n';
    input->handed_out = input->filled;
    *run = (LineRun){input->buffer, input->buffer + input->filled, true};
    return INPUT_LINES;
}
