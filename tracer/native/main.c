// quern-record, the engine. It becomes the program that `quern record` names; see launch.h.
#include "tracer/native/cache.h"
#include "tracer/native/delivery.h"
#include "tracer/native/image.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/native/switch.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// The last two are a shell's.
enum { EXIT_BAD_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };
enum { HEAP_STEP = 4 << 20, INITIAL_FLAGS = 0x202 };

QuernOptions settings;
Launch launch;
const char *program_executable;

// This replaces libc's mmap(), for the engine's libraries too. The engine's memory lies apart from
// the program's, so that the program's addresses, and with them its counts, do not depend on it.
void *map_apart(void *address, size_t size, int protection, int flags, int descriptor,
                off_t offset) __asm__("mmap");
void *map_apart(void *address, size_t size, int protection, int flags, int descriptor,
                off_t offset) {
    // ThreadSanitizer tolerates mappings here.
    static const Address zone_start = 0x558000000000, zone_size = 0x10000000000;
    static Address used;
    if (!address) {
        address = (void *)(zone_start + used % zone_size);
        used += page_ceiling(size);
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

// The program may overwrite its own copy of the environment, but not this one.
static void read_options(void) {
    environ = launch.environment;
    QuernOptions *options = quern_options_new();
    options->native = true;
    for (char **option = launch.options; *option; option++) {
        QuernError error;
        if (quern_options_parse(options, *option, &error) != QUERN_OPTION_TAKEN) {
            message("%s", error.message);
            _exit(EXIT_BAD_USAGE);
        }
    }
    settings = *options;
}

static void find_program(Image *image) {
    int error = image_resolve(image, launch.path);
    if (error == ENOENT && image->prefix_count && strchr(image->path, '\r')) {
        message("cannot run '%s': its #! line ends with a carriage return", launch.path);
        _exit(EXIT_CANNOT_RUN);
    }
    if (error == ENOEXEC) {
        message(
            "cannot run '%s': it is neither a whole ELF program nor a script that starts with #!",
            image->path);
        _exit(EXIT_CANNOT_RUN);
    }
    if (error || image->obstacle) {
        message("cannot %s '%s': %s", error ? "run" : "trace", image->path,
                error ? strerror(error) : image->obstacle);
        _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    program_executable = realpath(image->path, nullptr);
    program_executable = program_executable ? program_executable : image->path;
}

int main(int count, char **arguments) {
    static Image image;
    if (!launch_parse(&launch, count, arguments)) {
        message("this program is started by 'quern record'");
        return EXIT_BAD_USAGE;
    }
    launch_restore_randomization(arguments);
    // malloc() would map large blocks among the program's.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TOP_PAD, HEAP_STEP);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    read_options();
    find_program(&image);

    engine_lock();
    cache_initialize();
    Thread *thread = thread_first();
    thread->flags = INITIAL_FLAGS;
    reset_vectors(thread);
    image_load(&image, thread);
    recording_start();
    engine_unlock();
    switch_to_dispatcher();
}
