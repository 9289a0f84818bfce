#include "vm/compiler/dump.h"

#include "vm/compiler/chunk.h"
#include "vm/runtime/call.h"

#include <zlib.h>

// Numbers are in the machine's byte order, which the header's samples reveal.
static const struct {
    const void *bytes;
    size_t size;
    const char *complaint;
} header[] = {
    {LUA_SIGNATURE, 4, "not a binary chunk"},
    {"\x54", 1, "version mismatch"},
    {"\0", 1, "format mismatch"},
    {"\x19\x93\r\n\x1a\n", 6, "corrupted chunk"},
    {"\4", 1, "Instruction size mismatch"},
    {"\10", 1, "lua_Integer size mismatch"},
    {"\10", 1, "lua_Number size mismatch"},
    {&(const int64_t){0x5678}, 8, "integer format mismatch"},
    {&(const double){370.5}, 8, "float format mismatch"},
    {"Quern", 5, "not compiled by Quern"},
    // The first byte goes up whenever the meaning of bytecode changes.
    {(const uint8_t[]){1, OPCODE_COUNT}, 2, "compiled by another version of Quern"},
};
enum { HEADER_PARTS = sizeof header / sizeof *header };

static uint64_t zigzag(int64_t number) {
    return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}
static int64_t unzigzag(uint64_t number) {
    return (int64_t)(number >> 1 ^ (0 - (number & 1)));
}

// ---- Writing ----

// The body is written twice, first only to measure it: a writer may raise, so nothing is allocated.
typedef struct {
    Thread *thread;
    lua_Writer writer; // nullptr while measuring.
    void *data;
    bool strip;
    int status;
    uint64_t size;
    uint32_t checksum;
    size_t used;
    uint8_t buffer[1024];
} Writer;

static void deliver(Writer *writer, const void *bytes, size_t size) {
    if (!writer->writer) {
        writer->size += size;
        writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, size);
    } else if (writer->status == 0 && size > 0) {
        writer->status = writer->writer(writer->thread, bytes, size, writer->data);
    }
}

static void flush(Writer *writer) {
    deliver(writer, writer->buffer, writer->used);
    writer->used = 0;
}

static void put_bytes(Writer *writer, const void *bytes, size_t size) {
    if (size > sizeof writer->buffer - writer->used) {
        flush(writer);
        deliver(writer, bytes, size);
    } else {
        memcpy(writer->buffer + writer->used, bytes, size);
        writer->used += size;
    }
}

// Seven bits to a byte, lowest first.
static void put_number(Writer *writer, uint64_t number) {
    if (sizeof writer->buffer - writer->used < 10) {
        flush(writer);
    }
    for (; number >= 0x80; number >>= 7) {
        writer->buffer[writer->used++] = (uint8_t)(number | 0x80);
    }
    writer->buffer[writer->used++] = (uint8_t)number;
}

static void put_string(Writer *writer, const String *string) {
    put_number(writer, string ? string->length + 1 : 0);
    if (string) {
        put_bytes(writer, string->bytes, string->length);
    }
}

static void put_name(Writer *writer, const String *name) {
    put_string(writer, writer->strip ? nullptr : name);
}

// Inline caches are left out.
static void put_instruction(Writer *writer, const Instruction *instruction) {
    const uint8_t fields[] = {instruction->opcode, instruction->a, instruction->b, instruction->c};
    put_bytes(writer, fields, sizeof fields);
    put_number(writer, zigzag(instruction->x));
    if (opcode_info[instruction->opcode].c != ROLE_CONSTANT) {
        return;
    }
    if (instruction->c == TAG_INTEGER) {
        put_number(writer, zigzag(instruction->constant.integer));
    } else if (instruction->c == TAG_FLOAT) {
        put_bytes(writer, &instruction->constant, sizeof(double));
    } else if (instruction->c == TAG_STRING && instruction->opcode != OP_LOAD_CONSTANT) {
        put_string(writer, instruction->constant.string);
    }
}

static void put_prototype(Writer *writer, const Prototype *prototype) {
    put_name(writer, prototype->name);
    put_number(writer, (uint64_t)prototype->first_line);
    put_number(writer, (uint64_t)prototype->last_line);
    put_number(writer, prototype->parameter_count);
    put_number(writer, prototype->is_vararg);
    put_number(writer, prototype->frame_size);
    put_number(writer, prototype->constant_count);
    for (uint32_t index = 0; index < prototype->constant_count; index++) {
        put_string(writer, prototype->constants[index].as.string);
    }
    put_number(writer, prototype->code_size);
    for (uint32_t index = 0; index < prototype->code_size; index++) {
        put_instruction(writer, &prototype->code[index]);
    }
    uint32_t line_count = prototype->lines && !writer->strip ? prototype->code_size : 0;
    put_number(writer, line_count);
    for (uint32_t index = 0; index < line_count; index++) {
        int32_t previous = index ? prototype->lines[index - 1] : 0;
        put_number(writer, zigzag(prototype->lines[index] - previous));
    }
    put_number(writer, prototype->upvalue_count);
    for (uint32_t index = 0; index < prototype->upvalue_count; index++) {
        const UpvalueInfo *upvalue = &prototype->upvalues[index];
        put_name(writer, upvalue->name);
        put_number(writer, upvalue->in_register);
        put_number(writer, upvalue->index);
        put_number(writer, upvalue->immutable);
    }
    put_number(writer, prototype->local_count);
    for (uint32_t index = 0; index < prototype->local_count; index++) {
        const LocalInfo *local = &prototype->locals[index];
        put_name(writer, local->name);
        put_number(writer, local->start);
        put_number(writer, local->end);
        put_number(writer, local->slot);
    }
    put_number(writer, prototype->child_count);
    for (uint32_t index = 0; index < prototype->child_count; index++) {
        put_prototype(writer, prototype->children[index]);
    }
}

static void put_body(Writer *writer, const Prototype *prototype) {
    put_name(writer, prototype->source);
    put_prototype(writer, prototype);
    flush(writer);
}

int chunk_dump(Thread *thread, const Prototype *prototype, lua_Writer writer, void *data,
               bool strip) {
    Writer output = {.thread = thread, .data = data, .strip = strip};
    put_body(&output, prototype);
    output.writer = writer;
    for (int part = 0; part < HEADER_PARTS; part++) {
        put_bytes(&output, header[part].bytes, header[part].size);
    }
    put_number(&output, output.size);
    put_bytes(&output, &output.checksum, sizeof output.checksum);
    put_body(&output, prototype);
    return output.status;
}

// ---- Reading ----

typedef struct {
    Compilation *compilation;
    Thread *thread;
    const char *cursor;
    size_t left;
    String *source;
} Reader;

[[noreturn]] static void refuse(const Reader *reader, const char *complaint) {
    const char *name = reader->compilation->source->bytes;
    if (*name == '@' || *name == '=') {
        name++;
    } else if (*name == LUA_SIGNATURE[0]) {
        name = "binary string";
    }
    const char *message =
        compilation_format(reader->compilation, "%s: bad binary format (%s)", name, complaint);
    stack_push(reader->thread, string_value(string_from_text(reader->thread, message)));
    raise_status(reader->thread, LUA_ERRSYNTAX);
}

static void require(const Reader *reader, bool condition) {
    if (!condition) {
        refuse(reader, "corrupted chunk");
    }
}

static const char *get_bytes(Reader *reader, size_t size) {
    if (size > reader->left) {
        refuse(reader, "truncated chunk");
    }
    reader->cursor += size;
    reader->left -= size;
    return reader->cursor - size;
}

static uint64_t get_number(Reader *reader) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        require(reader, shift < 64);
        uint8_t byte = (uint8_t)*get_bytes(reader, 1);
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
}

// Every item takes at least a byte.
static uint32_t get_count(Reader *reader) {
    uint64_t count = get_number(reader);
    require(reader, count <= reader->left && count <= UINT32_MAX);
    return (uint32_t)count;
}

static String *get_string(Reader *reader) {
    size_t size = get_number(reader);
    return size ? string_new(reader->thread, get_bytes(reader, size - 1), size - 1) : nullptr;
}

static void get_instruction(Reader *reader, const Prototype *prototype, Instruction *instruction) {
    const uint8_t *fields = (const uint8_t *)get_bytes(reader, 4);
    require(reader, fields[0] < OPCODE_COUNT);
    *instruction =
        (Instruction){.opcode = fields[0], .a = fields[1], .b = fields[2], .c = fields[3]};
    instruction->x = (int32_t)unzigzag(get_number(reader));
    if (opcode_info[instruction->opcode].c != ROLE_CONSTANT) {
        return;
    }
    if (instruction->c == TAG_INTEGER) {
        instruction->constant.integer = unzigzag(get_number(reader));
    } else if (instruction->c == TAG_FLOAT) {
        memcpy(&instruction->constant, get_bytes(reader, sizeof(double)), sizeof(double));
    } else if (instruction->c == TAG_STRING && instruction->opcode != OP_LOAD_CONSTANT) {
        instruction->constant.string = get_string(reader); // Short, so the constant itself.
    } else if (instruction->c == TAG_STRING) {
        require(reader, (uint32_t)instruction->x < prototype->constant_count);
        instruction->constant = prototype->constants[instruction->x].as;
    }
}

static void get_code(Reader *reader, Prototype *prototype) {
    uint32_t count = get_count(reader);
    prototype->constants = prototype_array_new(reader->thread, count, sizeof(Value));
    for (; prototype->constant_count < count; prototype->constant_count++) {
        prototype->constants[prototype->constant_count] = string_value(get_string(reader));
    }
    count = get_count(reader);
    prototype->code = prototype_array_new(reader->thread, count, sizeof(Instruction));
    for (; prototype->code_size < count; prototype->code_size++) {
        get_instruction(reader, prototype, &prototype->code[prototype->code_size]);
    }
    count = get_count(reader);
    prototype->lines = prototype_array_new(reader->thread, count, sizeof(int32_t));
    uint64_t line = 0;
    for (uint32_t index = 0; index < count; index++) {
        line += (uint64_t)unzigzag(get_number(reader));
        prototype->lines[index] = (int32_t)line;
    }
}

static void get_variables(Reader *reader, Prototype *prototype) {
    uint8_t upvalue_count = (uint8_t)get_count(reader);
    prototype->upvalues = prototype_array_new(reader->thread, upvalue_count, sizeof(UpvalueInfo));
    while (prototype->upvalue_count < upvalue_count) {
        UpvalueInfo *upvalue = &prototype->upvalues[prototype->upvalue_count++];
        upvalue->name = get_string(reader);
        upvalue->in_register = get_number(reader);
        upvalue->index = (uint8_t)get_number(reader);
        upvalue->immutable = get_number(reader);
    }
    uint32_t local_count = get_count(reader);
    prototype->locals = prototype_array_new(reader->thread, local_count, sizeof(LocalInfo));
    while (prototype->local_count < local_count) {
        LocalInfo *local = &prototype->locals[prototype->local_count++];
        local->name = get_string(reader);
        local->start = (uint32_t)get_number(reader);
        local->end = (uint32_t)get_number(reader);
        local->slot = (uint8_t)get_number(reader);
    }
}

static Prototype *get_prototype(Reader *reader, int depth) {
    require(reader, depth < MAX_C_DEPTH);
    Prototype *prototype = prototype_new(reader->thread);
    prototype->source = reader->source;
    prototype->name = get_string(reader);
    prototype->first_line = (int32_t)get_number(reader);
    prototype->last_line = (int32_t)get_number(reader);
    prototype->parameter_count = (uint8_t)get_number(reader);
    prototype->is_vararg = get_number(reader);
    prototype->frame_size = (uint8_t)get_number(reader);
    get_code(reader, prototype);
    get_variables(reader, prototype);
    uint32_t count = get_count(reader);
    prototype->children = prototype_array_new(reader->thread, count, sizeof(Prototype *));
    for (; prototype->child_count < count; prototype->child_count++) {
        prototype->children[prototype->child_count] = get_prototype(reader, depth + 1);
    }
    prototype_finish(reader->thread, prototype);
    return prototype;
}

Prototype *undump_chunk(Compilation *compilation, const char *bytes, size_t size) {
    Reader reader = {compilation, compilation->thread, bytes, size, nullptr};
    for (int part = 0; part < HEADER_PARTS; part++) {
        const char *found = get_bytes(&reader, header[part].size);
        if (memcmp(found, header[part].bytes, header[part].size) != 0) {
            refuse(&reader, header[part].complaint);
        }
    }
    size_t body_size = get_number(&reader);
    uint32_t checksum;
    memcpy(&checksum, get_bytes(&reader, sizeof checksum), sizeof checksum);
    reader.cursor = get_bytes(&reader, body_size);
    reader.left = body_size;
    require(&reader, crc32_z(0, (const uint8_t *)reader.cursor, body_size) == checksum);
    reader.source = get_string(&reader);
    return get_prototype(&reader, 0);
}
