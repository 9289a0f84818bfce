#include "tracer/native/memory.h"

#include "tracer/native/cache.h"
#include "tracer/native/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

typedef struct {
    Range range;
    int protection;
    bool aliased;
    bool from_file;
    bool announced;  // The program has asked to discard translations of it.
    bool patched;    // Its code has been writable, so it may be again.
    bool translated; // Something in the code cache depends on it.
    Object *object;
} Mapping;

static const Address break_start = 0x550000000000;
static RangeSet mappings;
static CodeRegion last_region; // Empty after any change.

static CodeKind kind_of(const Mapping *mapping) {
    if (!mapping || !(mapping->protection & PROT_EXEC)) {
        return CODE_NONE;
    }
    if (mapping->protection & PROT_WRITE) {
        return CODE_WRITABLE;
    }
    if (mapping->aliased) {
        return mapping->announced ? CODE_ANNOUNCED : CODE_ALIASED;
    }
    return mapping->object && !mapping->patched ? CODE_FIXED : CODE_PROTECTED;
}

static Mapping *mapping_at(Address address) {
    return (Mapping *)ranges_find(&mappings, address);
}

bool memory_code_region(Address address, CodeRegion *region) {
    if (address >= last_region.start && address < last_region.end) {
        *region = last_region;
        return true;
    }
    Mapping *mapping = mapping_at(address);
    if (!kind_of(mapping)) {
        return false;
    }
    mapping->translated = true;
    Address end = mapping->range.end;
    *region = (CodeRegion){mapping->range.start, end, end, kind_of(mapping), mapping->object};
    if (kind_of(mapping_at(end))) {
        region->limit += PAGE_BYTES;
    }
    last_region = *region;
    return true;
}

bool memory_is_mapped(Address address) {
    return mapping_at(address) != nullptr;
}

static void insert(Mapping mapping) {
    Mapping *copy = allocate(sizeof *copy);
    *copy = mapping;
    ranges_insert(&mappings, &copy->range);
}

static void split_at(Address address) {
    Mapping *mapping = mapping_at(address);
    if (mapping && mapping->range.start < address) {
        Mapping upper = *mapping;
        upper.range.start = mapping->range.end = address;
        insert(upper);
    }
}

static Range pages(Address address, size_t size) {
    return (Range){page_floor(address), page_ceiling(address + size)};
}

typedef struct {
    Range range;
    int protection;
    bool flushes; // The result: fixed code that has been translated is no longer valid.
} Request;

typedef void Change(Mapping *mapping, Request *request);

static void visit(Range range, Change *change, Request *request) {
    Mapping *mapping;
    last_region = (CodeRegion){};
    while (range.start < range.end && (mapping = (Mapping *)ranges_overlapping(&mappings, range))) {
        Range found = mapping->range;
        change(mapping, request);
        visit((Range){range.start, found.start}, change, request);
        range.start = found.end;
    }
}

// Cuts the mappings at the range's ends, and changes each one inside.
static void cut_and_visit(Change *change, Request *request) {
    split_at(request->range.start);
    split_at(request->range.end);
    visit(request->range, change, request);
}

// It may release the lock, so the mappings must be in order.
static void finish(const Request *request) {
    if (request->flushes) {
        recording_flush_code();
    }
}

static void change_all(Range range, Change *change, int protection) {
    Request request = {.range = range, .protection = protection};
    cut_and_visit(change, &request);
    finish(&request);
}

static void drop_translations(Mapping *mapping, Request *request) {
    if (mapping->translated && kind_of(mapping) == CODE_FIXED) {
        request->flushes = true;
    } else if (mapping->translated) {
        cache_suspend(mapping->range);
    }
    mapping->translated = false;
}

static void remove_mapping(Mapping *mapping, Request *request) {
    drop_translations(mapping, request);
    ranges_remove(&mappings, &mapping->range);
    free(mapping);
}

static void protect_mapping(Mapping *mapping, Request *request) {
    if (mapping->protection != request->protection) {
        drop_translations(mapping, request);
        mapping->patched |= (request->protection & PROT_WRITE) != 0;
        mapping->protection = request->protection;
    }
}

static void replace(Mapping mapping) {
    Request request = {.range = mapping.range};
    cut_and_visit(remove_mapping, &request);
    insert(mapping);
    finish(&request);
}

// Joins neighbours that are alike, or a heap that grows page by page would fill the set.
static void join_at(Address address) {
    Mapping *lower = mapping_at(address - 1), *upper = mapping_at(address);
    if (lower && upper && lower != upper && lower->protection == upper->protection &&
        !lower->aliased && !upper->aliased && !lower->object && !upper->object) {
        ranges_remove(&mappings, &upper->range);
        lower->range.end = upper->range.end;
        lower->translated |= upper->translated;
        free(upper);
    }
}

// The translator has to read what the program may only execute.
static int readable(int protection) {
    return protection & PROT_EXEC ? protection | PROT_READ : protection;
}

static void guard_engine(Range range) {
    if (cache_overlaps(range)) {
        recording_abort("the program needs the addresses from 0x%lx to 0x%lx, which the recorder "
                        "uses",
                        range.start, range.end);
    }
}

long memory_map(Address address, size_t size, int protection, int flags, int descriptor,
                uint64_t offset) {
    if (flags & MAP_FIXED) {
        guard_engine(pages(address, size));
    }
    long result = raw_syscall6(SYS_mmap, (long)address, (long)size, readable(protection), flags,
                               descriptor, (long)offset);
    if (syscall_failed(result)) {
        return result;
    }
    bool from_file = !(flags & MAP_ANONYMOUS);
    Mapping mapping = {
        .range = pages(result, size), .protection = protection, .from_file = from_file};
    if (from_file && protection & PROT_EXEC) {
        mapping.object = object_open(descriptor, offset, result);
    }
    mapping.aliased = flags & MAP_SHARED || (from_file && !mapping.object);
    replace(mapping);
    return result;
}

long memory_unmap(Address address, size_t size) {
    guard_engine(pages(address, size));
    long result = raw_syscall(SYS_munmap, (long)address, (long)size, 0, 0);
    if (result == 0) {
        change_all(pages(address, size), remove_mapping, 0);
    }
    return result;
}

long memory_protect(long number, Address address, size_t size, int protection, int key) {
    long result = raw_syscall(number, (long)address, (long)size, readable(protection), key);
    Range range = pages(address, size);
    if (result == 0 && size) {
        if (protection & PROT_GROWSDOWN && mapping_at(address)) {
            range.start = mapping_at(address)->range.start;
        }
        change_all(range, protect_mapping, protection & ~PROT_GROWSDOWN);
        join_at(range.start);
        join_at(range.end);
    }
    return result;
}

long memory_remap(Address address, size_t size, size_t new_size, int flags, Address new_address) {
    if (flags & MREMAP_FIXED) {
        guard_engine(pages(new_address, new_size));
    }
    long result = raw_syscall6(SYS_mremap, (long)address, (long)size, (long)new_size, flags,
                               (long)new_address, 0);
    const Mapping *old = mapping_at(address);
    if (!syscall_failed(result) && old) {
        Mapping moved = {.range = pages(result, new_size),
                         .protection = old->protection,
                         .aliased = old->aliased,
                         .patched = true,
                         .object = (Address)result == address ? old->object : nullptr};
        replace(moved);
        Range left = pages(address, size);
        left.start = (Address)result == address ? moved.range.end : left.start;
        if (left.start < left.end && !(flags & MREMAP_DONTUNMAP)) {
            change_all(left, remove_mapping, 0);
        }
    }
    return result;
}

long memory_attach(int id, Address address, int flags) {
    long result = raw_syscall(SYS_shmat, id, (long)address, flags, 0);
    struct shmid_ds status;
    if (!syscall_failed(result) && shmctl(id, IPC_STAT, &status) == 0) {
        int protection =
            PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE) | (flags & SHM_EXEC ? PROT_EXEC : 0);
        replace((Mapping){
            .range = pages(result, status.shm_segsz), .protection = protection, .aliased = true});
    }
    return result;
}

long memory_detach(Address address) {
    long result = raw_syscall(SYS_shmdt, (long)address, 0, 0, 0);
    if (result == 0 && mapping_at(address)) {
        change_all(mapping_at(address)->range, remove_mapping, 0);
    }
    return result;
}

// The kernel's break belongs to the engine's malloc().
Address memory_break(Address wanted) {
    static Address current = break_start;
    Address end = page_ceiling(current), new_end = page_ceiling(wanted);
    if (wanted < break_start || new_end < wanted) {
        return current;
    }
    if (new_end > end) {
        if (syscall_failed(memory_map(end, new_end - end, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0))) {
            return current;
        }
        join_at(end);
    } else if (new_end < end) {
        memory_unmap(new_end, end - new_end);
    }
    return current = wanted;
}

void memory_add_stack(Range range, bool executable) {
    insert((Mapping){.range = range,
                     .protection = PROT_READ | PROT_WRITE | (executable ? PROT_EXEC : 0)});
}

static void discard_in(Mapping *mapping, Request *request) {
    Range range = request->range;
    if (kind_of(mapping) == CODE_FIXED) {
        drop_translations(mapping, request);
        mapping->patched = true;
    } else if (kind_of(mapping) == CODE_ALIASED && mapping->from_file) {
        drop_translations(mapping, request);
        mapping->announced = true;
    } else if (mapping->translated) {
        Range own = mapping->range;
        cache_suspend((Range){range.start > own.start ? range.start : own.start,
                              range.end < own.end ? range.end : own.end});
    }
}

void memory_discard_code(Address address, size_t size) {
    Request request = {.range = {address, address + size < address ? UINT64_MAX : address + size}};
    visit(request.range, discard_in, &request);
    finish(&request);
}
