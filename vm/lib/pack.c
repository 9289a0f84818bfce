// string.pack, packsize and unpack.
#include "vm/lib/buffer.h"
#include "vm/lib/functions.h"

enum { MAX_INTEGER_SIZE = 16, NATIVE_ALIGNMENT = 8 };
enum { NATIVE_IS_LITTLE = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ };

typedef enum {
    FIELD_SIGNED,
    FIELD_UNSIGNED,
    FIELD_FLOAT,
    FIELD_FIXED_TEXT,
    FIELD_COUNTED_TEXT, // `size` is that of the count.
    FIELD_ENDED_TEXT,
    FIELD_PADDING, // This and the next take no value.
    FIELD_SETTING,
} FieldKind;

typedef struct {
    FieldKind kind;
    size_t size;
    size_t gap; // Before it, for alignment.
} Field;

typedef struct {
    Thread *thread;
    const char *next;
    bool little;
    size_t max_alignment;
} Layout;

static Layout open_layout(Thread *thread) {
    return (Layout){thread, check_string(thread, 1)->bytes, NATIVE_IS_LITTLE, 1};
}

static bool digit_follows(const Layout *layout) {
    return *layout->next >= '0' && *layout->next <= '9';
}

static size_t read_number(Layout *layout) {
    size_t number = 0;
    while (digit_follows(layout) && number <= (INT_MAX - 9) / 10) {
        number = number * 10 + (size_t)(*layout->next++ - '0');
    }
    return number;
}

static size_t read_integer_size(Layout *layout, size_t fallback) {
    size_t size = digit_follows(layout) ? read_number(layout) : fallback;
    if (size < 1 || size > MAX_INTEGER_SIZE) {
        library_error(layout->thread, "integral size (%d) out of limits [1,%d]", (int)size,
                      MAX_INTEGER_SIZE);
    }
    return size;
}

ALWAYS_INLINE Field read_option(Layout *layout) {
    static const Field plain[128] = {
        ['b'] = {FIELD_SIGNED, 1, 0},
        ['B'] = {FIELD_UNSIGNED, 1, 0},
        ['h'] = {FIELD_SIGNED, sizeof(short), 0},
        ['H'] = {FIELD_UNSIGNED, sizeof(short), 0},
        ['l'] = {FIELD_SIGNED, sizeof(long), 0},
        ['L'] = {FIELD_UNSIGNED, sizeof(long), 0},
        ['j'] = {FIELD_SIGNED, sizeof(lua_Integer), 0},
        ['J'] = {FIELD_UNSIGNED, sizeof(lua_Integer), 0},
        ['T'] = {FIELD_UNSIGNED, sizeof(size_t), 0},
        ['f'] = {FIELD_FLOAT, sizeof(float), 0},
        ['d'] = {FIELD_FLOAT, sizeof(double), 0},
        ['n'] = {FIELD_FLOAT, sizeof(lua_Number), 0},
        ['x'] = {FIELD_PADDING, 1, 0},
    };
    uint8_t letter = (uint8_t)*layout->next++;
    switch (letter) {
    case 'i':
    case 'I':
        return (Field){letter == 'i' ? FIELD_SIGNED : FIELD_UNSIGNED,
                       read_integer_size(layout, sizeof(int)), 0};
    case 's':
        return (Field){FIELD_COUNTED_TEXT, read_integer_size(layout, sizeof(size_t)), 0};
    case 'z':
        return (Field){FIELD_ENDED_TEXT, 0, 0};
    case 'c':
        if (!digit_follows(layout)) {
            library_error(layout->thread, "missing size for format option 'c'");
        }
        return (Field){FIELD_FIXED_TEXT, read_number(layout), 0};
    case '<':
    case '>':
    case '=':
        layout->little = letter == '=' ? NATIVE_IS_LITTLE : letter == '<';
        break;
    case '!':
        layout->max_alignment = read_integer_size(layout, NATIVE_ALIGNMENT);
        break;
    case ' ':
    case 'X':
        break;
    default:
        if (letter >= COUNT_OF(plain) || plain[letter].size == 0) {
            library_error(layout->thread, "invalid format option '%c'", letter);
        }
        return plain[letter];
    }
    return (Field){FIELD_SETTING, 0, 0};
}

// `offset` is where the previous field ends.
ALWAYS_INLINE Field read_field(Layout *layout, size_t offset) {
    bool only_aligns = *layout->next == 'X';
    Field field = read_option(layout);
    size_t alignment = field.kind == FIELD_FIXED_TEXT ? 0 : field.size;
    if (only_aligns) {
        Field model = *layout->next != '\0' ? read_option(layout) : field;
        check_argument(layout->thread, model.kind != FIELD_FIXED_TEXT && model.size > 0, 1,
                       "invalid next option for option 'X'");
        alignment = model.size;
    }
    alignment = alignment < layout->max_alignment ? alignment : layout->max_alignment;
    if (alignment > 1) {
        check_argument(layout->thread, (alignment & (alignment - 1)) == 0, 1,
                       "format asks for alignment not power of 2");
        field.gap = (0 - offset) & (alignment - 1);
    }
    return field;
}

// Where the byte of weight 256^rank lies in an integer of `size` bytes.
static size_t byte_place(const Layout *layout, size_t rank, size_t size) {
    return layout->little ? rank : size - 1 - rank;
}

// ---- Packing ----

static void add_integer(Buffer *buffer, const Layout *layout, uint64_t bits, size_t size,
                        bool negative) {
    char *room = buffer_reserve(buffer, size);
    for (size_t rank = 0; rank < size; rank++) {
        room[byte_place(layout, rank, size)] =
            (char)(rank < 8 ? bits >> rank * 8 : 0 - (uint64_t)negative);
    }
    buffer->next += size;
}

static bool fits(uint64_t bits, size_t size) {
    return size >= 8 || bits >> size * 8 == 0;
}

static void pack_text(Buffer *buffer, const Layout *layout, Field field, int position) {
    Thread *thread = layout->thread;
    const String *text = check_string(thread, position);
    size_t zeros = 0;
    if (field.kind == FIELD_FIXED_TEXT) {
        check_argument(thread, text->length <= field.size, position,
                       "string longer than given size");
        zeros = field.size - text->length;
    } else if (field.kind == FIELD_COUNTED_TEXT) {
        check_argument(thread, fits(text->length, field.size), position,
                       "string length does not fit in given size");
        add_integer(buffer, layout, text->length, field.size, false);
    } else {
        check_argument(thread, strlen(text->bytes) == text->length, position,
                       "string contains zeros");
        zeros = 1;
    }
    buffer_add_string(buffer, text);
    buffer_add_repeated(buffer, 0, zeros);
}

static void pack_value(Buffer *buffer, const Layout *layout, Field field, int position) {
    Thread *thread = layout->thread;
    if (field.kind == FIELD_FLOAT) {
        Value number = float_value(check_number(thread, position));
        float single = (float)number.as.number;
        uint32_t single_bits;
        memcpy(&single_bits, &single, sizeof single);
        add_integer(buffer, layout, field.size == sizeof single ? single_bits : number.as.bits,
                    field.size, false);
    } else if (field.kind == FIELD_SIGNED) {
        int64_t integer = check_integer(thread, position);
        uint64_t magnitude = (uint64_t)(integer < 0 ? ~integer : integer);
        check_argument(thread, fits(magnitude * 2, field.size), position, "integer overflow");
        add_integer(buffer, layout, (uint64_t)integer, field.size, integer < 0);
    } else if (field.kind == FIELD_UNSIGNED) {
        uint64_t bits = (uint64_t)check_integer(thread, position);
        check_argument(thread, fits(bits, field.size), position, "unsigned overflow");
        add_integer(buffer, layout, bits, field.size, false);
    } else {
        pack_text(buffer, layout, field, position);
    }
}

int string_pack(lua_State *thread) {
    Layout layout = open_layout(thread);
    // As in the reference, the first missing value reads as nil.
    stack_push(thread, nil_value());
    Buffer buffer;
    buffer_open(&buffer, thread);
    for (int position = 2; *layout.next != '\0';) {
        Field field = read_field(&layout, buffer_length(&buffer));
        buffer_add_repeated(&buffer, 0, field.gap + (field.kind == FIELD_PADDING));
        if (field.kind < FIELD_PADDING) {
            pack_value(&buffer, &layout, field, position++);
        }
    }
    return buffer_give(&buffer);
}

int string_packsize(lua_State *thread) {
    Layout layout = open_layout(thread);
    size_t total = 0;
    while (*layout.next != '\0') {
        Field field = read_field(&layout, total);
        check_argument(thread, field.kind != FIELD_COUNTED_TEXT && field.kind != FIELD_ENDED_TEXT,
                       1, "variable-length format");
        total += field.gap + field.size;
        check_argument(thread, total <= INT_MAX, 1, "format result too large");
    }
    return give(thread, integer_value((int64_t)total));
}

// ---- Unpacking ----

static uint64_t read_integer(const Layout *layout, const char *bytes, size_t size, bool is_signed) {
    uint64_t bits = 0;
    for (size_t rank = 0; rank < size && rank < 8; rank++) {
        bits |= (uint64_t)(uint8_t)bytes[byte_place(layout, rank, size)] << rank * 8;
    }
    if (is_signed && size < 8 && bits >> (size * 8 - 1)) {
        bits |= UINT64_MAX << size * 8;
    }
    uint8_t extension = is_signed && (int64_t)bits < 0 ? 0xFF : 0;
    for (size_t rank = 8; rank < size; rank++) {
        if ((uint8_t)bytes[byte_place(layout, rank, size)] != extension) {
            library_error(layout->thread, "%d-byte integer does not fit into Lua Integer",
                          (int)size);
        }
    }
    return bits;
}

// `left` bytes follow the field's fixed part. Adds the length of a variable part to `*offset`.
static Value unpack_value(const Layout *layout, Field field, const char *bytes, size_t left,
                          size_t *offset) {
    Thread *thread = layout->thread;
    if (field.kind == FIELD_FIXED_TEXT) {
        return bytes_value(thread, bytes, field.size);
    }
    if (field.kind == FIELD_ENDED_TEXT) {
        size_t length = strnlen(bytes, left);
        check_argument(thread, length < left, 2, "unfinished string for format 'z'");
        *offset += length + 1;
        return bytes_value(thread, bytes, length);
    }
    Payload payload = {read_integer(layout, bytes, field.size, field.kind == FIELD_SIGNED)};
    if (field.kind == FIELD_COUNTED_TEXT) {
        check_argument(thread, payload.bits <= left, 2, "data string too short");
        *offset += payload.bits;
        return bytes_value(thread, bytes + field.size, payload.bits);
    }
    if (field.kind == FIELD_FLOAT && field.size == sizeof(float)) {
        float single;
        memcpy(&single, &(uint32_t){(uint32_t)payload.bits}, sizeof single);
        return float_value(single);
    }
    return make_value(payload, field.kind == FIELD_FLOAT ? TAG_FLOAT : TAG_INTEGER);
}

int string_unpack(lua_State *thread) {
    Layout layout = open_layout(thread);
    const String *data = check_string(thread, 2);
    size_t offset = slice_start(optional_integer(thread, 3, 1), data->length);
    check_argument(thread, offset <= data->length, 3, "initial position out of string");
    int count = 0;
    while (*layout.next != '\0') {
        Field field = read_field(&layout, offset);
        check_argument(thread, field.gap + field.size <= data->length - offset, 2,
                       "data string too short");
        const char *bytes = data->bytes + offset + field.gap;
        offset += field.gap + field.size;
        if (field.kind < FIELD_PADDING) {
            reserve_results(thread, 2, "too many results");
            stack_push(thread, unpack_value(&layout, field, bytes, data->length - offset, &offset));
            count++;
        }
    }
    return count + give(thread, integer_value((int64_t)offset + 1));
}
