#include "export/text.h"

#include <math.h>
#include <wchar.h>

static Numeral format_digits(Cost cost, bool grouped, const char *plus) {
    char reversed[sizeof(Numeral)];
    size_t length = 0;
    unsigned __int128 rest = cost_magnitude(cost);
    for (int digits = 0; rest || !digits; digits++) {
        if (grouped && digits && digits % 3 == 0) {
            reversed[length++] = ',';
        }
        unsigned __int128 tens = rest >> 64 ? rest / 10 : (uint64_t)rest / 10;
        reversed[length++] = (char)('0' + (rest - 10 * tens));
        rest = tens;
    }
    Numeral numeral;
    char *at = stpcpy(numeral.text, cost < 0 ? "-" : cost > 0 ? plus : "");
    while (length) {
        *at++ = reversed[--length];
    }
    *at = '\0';
    return numeral;
}

Numeral format_plain(Cost cost) {
    return format_digits(cost, false, "");
}

Numeral format_grouped(Cost cost) {
    return format_digits(cost, true, "");
}

Numeral format_change(Cost cost) {
    return format_digits(cost, true, "+");
}

Numeral format_real(double value) {
    Numeral numeral;
    snprintf(numeral.text, sizeof numeral.text, "%.12g", value);
    return numeral;
}

Numeral format_percent(double share) {
    Numeral numeral;
    snprintf(numeral.text, sizeof numeral.text, share > 0 && share < 0.0005 ? "<0.1%%" : "%.1f%%",
             100 * share);
    return numeral;
}

Numeral format_relative(double change) {
    Numeral numeral;
    snprintf(numeral.text, sizeof numeral.text,
             change == 0           ? "0%%"
             : fabs(change) < 0.01 ? "%+.2f%%"
                                   : "%+.1f%%",
             100 * change);
    return numeral;
}

// Three digits, in units that grow a thousandfold. nullptr follows the last.
static Numeral format_scaled(Cost cost, const char *const *units) {
    size_t unit = 0;
    double value = cost_real(cost);
    for (; fabs(value) >= 999.5 && units[unit + 1]; unit++) {
        value /= 1000;
    }
    int decimals = !unit || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    Numeral numeral;
    snprintf(numeral.text, sizeof numeral.text, "%.*f%s", decimals, value, units[unit]);
    return numeral;
}

Numeral format_bytes(Cost bytes) {
    return format_scaled(bytes, (const char *[]){" B", " kB", " MB", " GB", " TB", nullptr});
}

Numeral format_brief(Cost cost, bool nanoseconds) {
    static const char *const counts[] = {"", "k", "M", "G", "T", "P", "E", nullptr};
    static const char *const times[] = {" ns", " µs", " ms", " s", nullptr};
    return format_scaled(cost, nanoseconds ? times : counts);
}

// Returns the character's length in bytes.
static size_t decode(const char *text, uint32_t *character) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = bytes[0] < 0xc2 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0xff >> length);
    size_t taken = 1;
    for (; taken < length && (bytes[taken] & 0xc0) == 0x80; taken++) {
        value = value << 6 | (bytes[taken] & 0x3f);
    }
    bool valid = length > 1 && taken == length && value >= smallest[length] && value <= 0x10ffff &&
                 (value < 0xd800 || value > 0xdfff);
    *character = valid ? value : bytes[0];
    return valid ? length : 1;
}

static bool is_control(uint32_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0) || character == 0xfffe ||
           character == 0xffff;
}

static const char *replacement(uint32_t character, Escape escape) {
    if (escape == ESCAPE_QUOTES && character == '"') {
        return "\"\"";
    }
    if (escape >= ESCAPE_CONTROLS && is_control(character)) {
        return character == '\t' ? " " : "\ufffd";
    }
    if (escape < ESCAPE_MARKUP) {
        return nullptr;
    }
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\\':
        return escape == ESCAPE_GRAPHVIZ ? "\\\\" : escape == ESCAPE_TOOLTIP ? "\\\\\\\\" : nullptr;
    default:
        return nullptr;
    }
}

void text_write(FILE *stream, const char *text, Escape escape) {
    const char *unwritten = text;
    while (*text) {
        uint32_t character = (unsigned char)*text;
        // No output escapes these, and names hold little else.
        if (character > '&' && character < 0x7f && character != '<' && character != '>' &&
            character != '\\') {
            text++;
            continue;
        }
        size_t length = character < 0x80 ? 1 : decode(text, &character);
        const char *substitute = replacement(character, escape);
        char latin[] = {(char)(0xc0 | character >> 6), (char)(0x80 | (character & 0x3f)), 0};
        if (substitute || (length == 1 && character >= 0x80)) {
            fwrite_unlocked(unwritten, 1, text - unwritten, stream);
            fputs(substitute ? substitute : latin, stream);
            unwritten = text + length;
        }
        text += length;
    }
    fwrite_unlocked(unwritten, 1, text - unwritten, stream);
}

char *text_escaped(const char *text, Escape escape) {
    TextBuffer buffer;
    text_write(text_open(&buffer), text, escape);
    return text_close(&buffer);
}

// Advances over characters while they fit, and returns the columns that they take.
static size_t advance(const char **text, size_t limit) {
    size_t width = 0;
    while (**text) {
        uint32_t character;
        size_t length = decode(*text, &character);
        int columns = character < 0x300 ? 1 : wcwidth((wchar_t)character);
        columns = columns < 0 ? 1 : columns;
        if (width + columns > limit) {
            break;
        }
        width += columns;
        *text += length;
    }
    return width;
}

size_t text_width(const char *text) {
    return advance(&text, SIZE_MAX);
}

size_t text_fitting(const char *text, size_t width) {
    const char *end = text;
    advance(&end, width);
    return end - text;
}

FILE *text_open(TextBuffer *buffer) {
    return buffer->stream = export_check(open_memstream(&buffer->text, &buffer->length));
}

char *text_close(TextBuffer *buffer) {
    bool failed = ferror(buffer->stream);
    return export_check(fclose(buffer->stream) != 0 || failed ? nullptr : buffer->text);
}
