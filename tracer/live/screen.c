#include "tracer/live/screen.h"

#include "tracer/text.h"

#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum { REFRESH_MS = 500 };

typedef struct {
    LivePage *page;
    int first_row;
    bool frozen;
    QuernError notice; // Shown in place of the keys, until the next one is pressed.
} Screen;

// Draws as much of one line of `text` as fits, and returns the next line.
static const char *draw_line(int line, const char *text, attr_t attributes) {
    const char *end = strchrnul(text, '\n');
    attrset(attributes);
    mvhline(line, 0, ' ' | attributes, COLS);
    for (int column = 0; text < end;) {
        wchar_t character;
        int size = mbtowc(&character, text, end - text);
        character = size > 0 && wcwidth(character) >= 0 ? character : L'?';
        column += wcwidth(character);
        if (column > COLS) {
            break;
        }
        addnwstr(&character, 1);
        text += size > 0 ? size : 1;
    }
    return *end ? end + 1 : end;
}

static char *text_of(const LivePage *page, void (*write_part)(const LivePage *, FILE *)) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        abort();
    }
    write_part(page, stream);
    fclose(stream);
    return text;
}

static void draw_rows(Screen *screen, int line, const char *rows) {
    int hidden = line - (LINES - 1);
    for (const char *rest = rows; *rest; rest = strchr(rest, '\n') + 1) {
        hidden++;
    }
    screen->first_row = screen->first_row < hidden ? screen->first_row : hidden;
    screen->first_row = screen->first_row > 0 ? screen->first_row : 0;
    for (int skipped = 0; *rows && skipped < screen->first_row; skipped++) {
        rows = strchr(rows, '\n') + 1;
    }
    while (*rows && line < LINES - 1) {
        rows = draw_line(line++, rows, A_NORMAL);
    }
}

static void draw(Screen *screen) {
    erase();
    char *status = text_of(screen->page, live_page_write_status);
    char *rows = text_of(screen->page, live_page_write_rows);
    int line = 0;
    for (const char *rest = status; *rest && line < LINES;) {
        rest = draw_line(line++, rest, A_NORMAL);
    }
    if (line + 2 < LINES) {
        draw_rows(screen, line + 2, draw_line(line + 1, rows, A_REVERSE));
    }
    const char *keys = screen->frozen ? "Frozen: space goes on"
                                      : "f functions  t tree  i invert  r recent/whole  "
                                        "space freeze  d dump  q quit";
    draw_line(LINES - 1, *screen->notice.message ? screen->notice.message : keys, A_REVERSE);
    refresh();
    free(status);
    free(rows);
}

static void show_view(Screen *screen, LiveView view) {
    screen->page->view = view;
    screen->first_row = 0;
}

static void obey_key(Screen *screen, int key) {
    LivePage *page = screen->page;
    screen->notice.message[0] = '\0';
    switch (key) {
    case 'f':
    case 't':
        show_view(screen, key == 'f' ? LIVE_FUNCTIONS : LIVE_CALL_TREE);
        break;
    case 'i':
        show_view(screen, page->view == LIVE_INVERTED_TREE ? LIVE_CALL_TREE : LIVE_INVERTED_TREE);
        break;
    case 'r':
        page->recent = !page->recent;
        break;
    case ' ':
        screen->frozen = !screen->frozen;
        break;
    case 'd':
        if (live_ask(&page->viewer, LIVE_DUMP, "", 2, &screen->notice)) {
            screen->notice = (QuernError){"A part was written"};
        }
        break;
    case KEY_DOWN:
    case KEY_UP:
        screen->first_row += key == KEY_DOWN ? 1 : -1;
        break;
    case KEY_NPAGE:
    case KEY_PPAGE:
        screen->first_row += key == KEY_NPAGE ? LINES / 2 : -LINES / 2;
        break;
    default:
        break;
    }
}

bool live_screen_run(LivePage *page, QuernError *error) {
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(nullptr, stdout, stdin);
    if (!terminal) {
        return tracer_fail(error, "TERM names no known terminal; --once needs none");
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    timeout(REFRESH_MS);
    Screen screen = {.page = page};
    // A terminal that was hung up is none any more.
    for (int key = ERR; key != 'q' && isatty(STDIN_FILENO); key = getch()) {
        if (key != ERR) {
            obey_key(&screen, key);
        }
        if (!screen.frozen) {
            live_page_refresh(page);
        }
        draw(&screen);
    }
    endwin();
    delscreen(terminal);
    return true;
}
