// The auxiliary library: loading a chunk from a file.
#include "vm/capi/api.h"

#include <errno.h>

typedef struct {
    FILE *stream;
    int error;
    bool started;
    char block[8192];
} Source;

// Drops a byte order mark and a "#!" line. The line's end stays before text, for line numbers.
static size_t read_first_block(Source *source) {
    static const char mark[] = "\xEF\xBB\xBF";
    size_t count = 0;
    int byte = getc(source->stream);
    while (count < 3 && byte == (unsigned char)mark[count]) {
        source->block[count++] = (char)byte;
        byte = getc(source->stream);
    }
    count %= 3;
    if (count == 0 && byte == '#') {
        while (byte != EOF && byte != '\n') {
            byte = getc(source->stream);
        }
        byte = getc(source->stream);
        if (byte != LUA_SIGNATURE[0]) {
            source->block[count++] = '\n';
        }
    }
    if (byte != EOF) {
        source->block[count++] = (char)byte;
    }
    return count;
}

static const char *read_block(lua_State *, void *data, size_t *size) {
    Source *source = data;
    *size = source->started ? 0 : read_first_block(source);
    source->started = true;
    // A terminal reports its end once, and would wait if asked again.
    if (!feof(source->stream) && !ferror(source->stream)) {
        *size += fread(source->block + *size, 1, sizeof source->block - *size, source->stream);
    }
    if (ferror(source->stream) && source->error == 0) {
        source->error = errno;
    }
    return source->block;
}

static int fail(lua_State *thread, const char *action, const char *name, int error) {
    lua_pushfstring(thread, "cannot %s %s: %s", action, name, strerror(error));
    lua_replace(thread, -2);
    return LUA_ERRFILE;
}

int luaL_loadfilex(lua_State *thread, const char *path, const char *mode) {
    const char *name =
        path ? lua_pushfstring(thread, "@%s", path) : lua_pushstring(thread, "=stdin");
    Source source;
    source.stream = path ? fopen(path, "re") : stdin;
    source.error = 0;
    source.started = false;
    if (!source.stream) {
        return fail(thread, "open", name + 1, errno);
    }
    int status = lua_load(thread, read_block, &source, name, mode);
    if (path) {
        fclose(source.stream);
    }
    if (source.error != 0) {
        thread->top--;
        return fail(thread, "read", name + 1, source.error);
    }
    lua_replace(thread, -2);
    return status;
}
