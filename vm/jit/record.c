#include "vm/jit/record.h"

#include "quern/instructions.h"
#include "vm/jit/unit.h"
#include "vm/trace/hooks.h"

void record_name_run(const CodeMemory *memory, const Stream *stream, Address run) {
    if (!memory->is_observed || !quern_is_recording()) {
        return;
    }
    const Unit *unit = stream->owner;
    const String *source = unit ? unit->prototype->source : NULL;
    char name[256] = "jit_stubs";
    if (unit) {
        prototype_display_name(unit->prototype, name, sizeof name);
    }
    quern_name_code(memory->executable + run_start(run), run_size(run), name,
                    source && source->bytes[0] == '@' ? source->bytes + 1 : NULL,
                    unit ? (unsigned)unit->prototype->first_line : 0);
}
