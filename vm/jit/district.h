// Names for compiled code under Valgrind, which reads them only from ELF files that get mapped.
//
// A district is a range of the region that Valgrind takes for one shared object. Callgrind counts a
// jump between two objects as a call, so all of a unit's code lies in one district. Valgrind reads
// the whole object again whenever it grows, and slows down with the number of objects, so a few
// units share each.
#pragma once

#include "vm/jit/object_file.h"

typedef struct District {
    Reservation room;
    ObjectLayout layout;
    ObjectFile object;
    size_t promised; // To its functions: at most half, as they may be compiled again.
    struct District *older;
} District;

// A district with room for `size` bytes, or nullptr if the region is full. `preferred` is where the
// function lay before, if anywhere: Callgrind would list it once for each object.
District *district_find(District **newest, District *preferred, CodeMemory *memory, size_t size);
// Valgrind aborts on a symbol that lies outside its object. `district` may be nullptr.
static inline bool district_holds(const District *district, Address address) {
    return district && address >= district->room.start && address < district->room.end;
}
// Has Valgrind read the district's object. The code stays as it is.
void district_publish(const District *district, const CodeMemory *memory);
void districts_free(District *newest);
