#include "export/page.h"

#include "export/text.h"

#include <stdarg.h>

const char *const SHEET_FORMATS[] = {"text", "json", "csv", nullptr};

void page_begin(Page *page) {
    if (page->format == FORMAT_JSON) {
        page->json = out_json(page->stream);
        out_open(&page->json, nullptr, '{');
    }
}

void page_end(Page *page) {
    if (page->format == FORMAT_JSON) {
        out_close(&page->json, '}');
        out_finish(&page->json);
    }
}

void page_styled(Page *page, const char *style, const char *text) {
    bool styled = page->color && style && *text;
    if (styled) {
        fprintf(page->stream, "\033[%sm", style);
    }
    text_write(page->stream, text, ESCAPE_CONTROLS);
    if (styled) {
        fputs("\033[0m", page->stream);
    }
}

static void write_prose(Page *page, const char *style, const char *format, va_list arguments) {
    char *text;
    export_check(vasprintf(&text, format, arguments) < 0 ? nullptr : text);
    char *at = text;
    do {
        size_t length = text_fitting(at, page->width ? page->width : SIZE_MAX);
        const char *space = at[length] ? memrchr(at, ' ', length + 1) : nullptr;
        length = space && space > at ? (size_t)(space - at) : length ? length : strlen(at);
        char *line = export_check(strndup(at, length));
        page_styled(page, style, line);
        fputc('\n', page->stream);
        free(line);
        at += length + (at[length] == ' ');
    } while (*at);
    free(text);
}

void page_line(Page *page, const char *format, ...) {
    if (page->format == FORMAT_TEXT) {
        va_list arguments;
        va_start(arguments, format);
        write_prose(page, nullptr, format, arguments);
        va_end(arguments);
    }
}

void page_heading(Page *page, const char *format, ...) {
    if (page->format == FORMAT_TEXT) {
        va_list arguments;
        va_start(arguments, format);
        fputc('\n', page->stream);
        write_prose(page, STYLE_BOLD, format, arguments);
        va_end(arguments);
    }
}

size_t page_limit(const Page *page, size_t asked, size_t usual) {
    return asked == SIZE_MAX && page->format == FORMAT_TEXT ? usual : asked ? asked : SIZE_MAX;
}

void page_break(Page *page) {
    if (page->format == FORMAT_TEXT) {
        fputc('\n', page->stream);
    }
}
