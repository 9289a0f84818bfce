#include "vm/jit/district.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

enum { DISTRICT_SIZE = 128 * 1024 };

static bool has_room(const District *district, size_t size) {
    return district && !district->room.has_overflowed &&
           district->room.next + size <= district->room.end;
}

District *district_find(District **newest, District *preferred, CodeMemory *memory, size_t size) {
    if (has_room(preferred, size)) {
        return preferred;
    }
    District *district = *newest;
    if (!has_room(district, size) ||
        district->promised + size > (district->room.end - district->room.start) / 2) {
        Reservation room =
            code_memory_reserve(memory, 2 * size > DISTRICT_SIZE ? 2 * size : DISTRICT_SIZE);
        if (!room.end) {
            return nullptr;
        }
        district = must_have(malloc(sizeof *district));
        *district = (District){.room = room,
                               .layout.sections = {{".text", room.start, room.end},
                                                   {".text.cold", room.end, room.end}},
                               .older = *newest};
        *newest = district;
    }
    district->promised += size;
    return district;
}

// Valgrind forgets an object when it is unmapped, or when a segment of another takes the place of
// one of its own; but not when other memory is mapped over it.
static bool map_briefly(const District *district, const CodeMemory *memory, int file) {
    Address start = district->layout.sections[0].start & -OBJECT_PAGE;
    size_t size = district->layout.sections[1].end - start;
    // Callgrind finds the blocks to drop by their object, so they go first.
    code_changed(memory, start, size);
    munmap(memory->executable + start, size);
    bool is_mapped = mmap(memory->executable + start, size, PROT_READ | PROT_EXEC,
                          MAP_PRIVATE | MAP_FIXED, file, OBJECT_PAGE) != MAP_FAILED &&
                     mmap(memory->writable + start, OBJECT_PAGE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED;
    code_memory_map_again(memory, start, size);
    return is_mapped;
}

// Callgrind tells functions apart by their object's path, so a district keeps its own.
static bool publish_in(const char *folder, const District *district, const CodeMemory *memory) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/lua-code-%x", folder, district->layout.sections[0].start);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        return false;
    }
    bool is_published = object_write(&district->object, &district->layout, file) &&
                        map_briefly(district, memory, file);
    close(file);
    unlink(path);
    return is_published;
}

void district_publish(const District *district, const CodeMemory *memory) {
    static bool has_warned;
    int saved_errno = errno;
    const char *temporary = secure_getenv("TMPDIR");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/quern-%d-%" PRIxPTR,
             temporary && *temporary ? temporary : P_tmpdir, getpid(),
             (uintptr_t)memory->executable);
    bool has_folder = mkdir(folder, 0700) == 0;
    if (!(has_folder && publish_in(folder, district, memory)) &&
        !__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED)) {
        VALGRIND_PRINTF(
            "quern: compiled code gets no names: cannot map a file in %s: %s; set TMPDIR\n", folder,
            strerror(errno));
    }
    if (has_folder) {
        rmdir(folder);
    }
    errno = saved_errno;
}

void districts_free(District *newest) {
    for (District *older; newest; newest = older) {
        older = newest->older;
        object_free(&newest->object);
        free(newest);
    }
}
