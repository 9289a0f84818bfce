#include "tracer/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

// Room for ".PART-THREAD" after a path.
enum { SUFFIX_ROOM = 32 };

static bool fail_with(int code) {
    errno = code;
    return false;
}

// /dev/stdout and its kin may lead to a regular file, which the program is writing too.
static bool names_descriptor(const char *path) {
    return strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
           strncmp(path, "/proc/", 6) == 0;
}

bool destination_resolve(Destination *destination, const char *path) {
    *destination = (Destination){.descriptor = -1};
    size_t length = strlen(path);
    destination->compresses = length > 3 && strcmp(path + length - 3, ".gz") == 0;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists ? S_ISDIR(status.st_mode) : length && path[length - 1] == '/') {
        return fail_with(EISDIR);
    }
    destination->is_stream = exists && (!S_ISREG(status.st_mode) || names_descriptor(path));
    if (exists && !destination->is_stream) {
        // A symbolic link stays one, and a read-only file stays as it is.
        if (!realpath(path, destination->path) || access(path, W_OK) != 0) {
            return false;
        }
    } else {
        char folder[PATH_MAX] = "";
        if (path[0] != '/' && !getcwd(folder, sizeof folder)) {
            return false;
        }
        if (snprintf(destination->path, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) >=
            PATH_MAX) {
            return fail_with(ENAMETOOLONG);
        }
    }
    const char *name = strrchr(destination->path, '/') + 1;
    int needed = snprintf(destination->temporary, PATH_MAX, "%.*s.%s.%d.tmp",
                          (int)(name - destination->path), destination->path, name, getpid());
    return needed + SUFFIX_ROOM < PATH_MAX || fail_with(ENAMETOOLONG);
}

int tracer_above_standard_streams(int descriptor) {
    if (descriptor < 0 || descriptor > STDERR_FILENO) {
        return descriptor;
    }
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

bool destination_open(Destination *destination) {
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY;
    destination->size = 0;
    if (destination->is_stream) {
        destination->descriptor = open(destination->path, flags);
    } else {
        unlink(destination->temporary);
        destination->descriptor = open(destination->temporary, flags | O_CREAT | O_EXCL, 0666);
    }
    destination->descriptor = tracer_above_standard_streams(destination->descriptor);
    return destination->descriptor >= 0;
}

typedef struct {
    int descriptor;
    off_t written;
    z_stream stream;
    TracerArena arena;
    unsigned char *compressed;
} Sink;

enum { COMPRESSED_SIZE = 32 * 1024, GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };

static bool write_plain(void *data, const char *bytes, size_t size) {
    Sink *sink = data;
    while (size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(sink->descriptor, bytes, size));
        if (written < 0) {
            return false;
        }
        bytes += written;
        size -= written;
        sink->written += written;
    }
    return true;
}

static bool run_deflate(Sink *sink, int flush) {
    do {
        sink->stream.next_out = sink->compressed;
        sink->stream.avail_out = COMPRESSED_SIZE;
        deflate(&sink->stream, flush);
        if (!write_plain(sink, (char *)sink->compressed,
                         COMPRESSED_SIZE - sink->stream.avail_out)) {
            return false;
        }
    } while (sink->stream.avail_out == 0);
    return true;
}

static bool write_compressed(void *data, const char *bytes, size_t size) {
    Sink *sink = data;
    sink->stream.next_in = (const unsigned char *)bytes;
    sink->stream.avail_in = size;
    return run_deflate(sink, Z_NO_FLUSH);
}

static void *allocate_for_zlib(void *arena, unsigned count, unsigned size) {
    return tracer_arena_allocate(arena, (size_t)count * size);
}

static void free_for_zlib(void *, void *) {}

// Each part is a gzip member of its own. zlib's gzwrite() would call malloc().
static bool write_member(Sink *sink, FlatProfile *profile, const PartHeader *header) {
    sink->stream =
        (z_stream){.zalloc = allocate_for_zlib, .zfree = free_for_zlib, .opaque = &sink->arena};
    sink->compressed = tracer_arena_allocate(&sink->arena, COMPRESSED_SIZE);
    deflateInit2(&sink->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    bool written = callgrind_write_part(profile, header, write_compressed, sink) &&
                   run_deflate(sink, Z_FINISH);
    tracer_arena_free(&sink->arena);
    return written;
}

bool destination_append(Destination *destination, FlatProfile *profile, const PartHeader *header) {
    // A closed pipe or a file size limit is an error of the profile's; the program lives on.
    sigset_t raised, previous;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &previous);

    Sink sink = {.descriptor = destination->descriptor};
    bool written = destination->compresses
                       ? write_member(&sink, profile, header)
                       : callgrind_write_part(profile, header, write_plain, &sink);
    int code = errno;
    if (written) {
        destination->size += sink.written;
    } else if (!destination->is_stream) {
        (void)!ftruncate(destination->descriptor, destination->size);
    }
    if (!written && (code == EPIPE || code == EFBIG)) {
        sigtimedwait(&raised, nullptr, &(struct timespec){});
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return written || fail_with(code);
}

bool destination_commit(Destination *destination, const char *path) {
    bool closed = close(destination->descriptor) == 0;
    destination->descriptor = -1;
    if (closed && (destination->is_stream || rename(destination->temporary, path) == 0)) {
        return true;
    }
    destination_discard(destination);
    return false;
}

void destination_discard(Destination *destination) {
    int code = errno;
    if (destination->descriptor >= 0) {
        close(destination->descriptor);
        destination->descriptor = -1;
    }
    if (!destination->is_stream) {
        unlink(destination->temporary);
    }
    errno = code;
}
