#include "export/source.h"

#include "export/names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 64 << 20 };

static int compare_sites(const void *left, const void *right, void *context) {
    const ModelSite *sites = context;
    Id i = *(const Id *)left, j = *(const Id *)right;
    const ModelSite *a = &sites[i], *b = &sites[j];
    if (a->file != b->file) {
        return COMPARE((uintptr_t)a->file, (uintptr_t)b->file);
    }
    if (a->line != b->line) {
        return COMPARE((unsigned)a->line, (unsigned)b->line);
    }
    if (a->kind != b->kind) {
        return COMPARE((int)a->kind, (int)b->kind);
    }
    return a->target != b->target ? COMPARE(a->target, b->target) : COMPARE(i, j);
}

static int compare_files(const void *left, const void *right, void *) {
    const SourceFile *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : strcmp(a->path, b->path);
}

SourceIndex source_index(const Analysis *analysis, const IdList *functions) {
    const Model *model = analysis->model;
    const Cost *costs = model->events.items[analysis->event].costs[ROWS_SITE];
    bool *wanted = export_zeroed(model->functions.count, sizeof *wanted);
    for (size_t i = 0; functions && i < functions->count; i++) {
        wanted[functions->items[i]] = true;
    }
    SourceIndex index = {};
    for (Id id = 0; id < model->sites.count; id++) {
        const ModelSite *site = &model->sites.items[id];
        if ((!functions || wanted[site->function]) && site->kind <= SITE_CALL &&
            *name_of_path(site->file)) {
            VECTOR_PUSH(index.sites, id);
        }
    }
    free(wanted);
    export_sort(index.sites.items, index.sites.count, sizeof(Id), compare_sites,
                model->sites.items);
    for (size_t i = 0; i < index.sites.count; i++) {
        const ModelSite *site = &model->sites.items[index.sites.items[i]];
        if (!i || site->file != index.files.items[index.files.count - 1].path) {
            VECTOR_PUSH(index.files, (SourceFile){.path = site->file, .first = i});
        }
        SourceFile *file = &index.files.items[index.files.count - 1];
        file->cost += site->kind == SITE_COST ? costs[index.sites.items[i]] : 0;
        file->end = i + 1;
    }
    export_sort(index.files.items, index.files.count, sizeof(SourceFile), compare_files, nullptr);
    return index;
}

void source_index_free(SourceIndex *index) {
    for (size_t i = 0; i < index->files.count; i++) {
        free(index->files.items[i].text);
        free(index->files.items[i].lines.items);
    }
    free(index->files.items);
    free(index->sites.items);
}

// A profile may name a device or a pipe; those are never opened.
static int open_regular(const char *folder, int folder_length, const char *path) {
    char *joined = export_format("%.*s%s%s", folder_length, folder, folder_length ? "/" : "", path);
    struct stat status;
    int descriptor = stat(joined, &status) == 0 && S_ISREG(status.st_mode)
                         ? open(joined, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                         : -1;
    free(joined);
    return descriptor;
}

int open_named_file(const Model *model, const char *path, const TextList *folders) {
    int descriptor = -1;
    for (size_t i = 0; descriptor < 0 && i < folders->count; i++) {
        for (const char *tail = path; descriptor < 0 && tail; tail = strpbrk(tail, "/\\")) {
            tail += strspn(tail, "/\\");
            descriptor = open_regular(folders->items[i], strlen(folders->items[i]), tail);
        }
    }
    if (descriptor < 0) {
        descriptor = open_regular("", 0, path);
    }
    const char *profile = model->parts.items[0].path, *slash = strrchr(profile, '/');
    if (descriptor < 0 && slash && *path != '/') {
        descriptor = open_regular(profile, slash - profile, path);
    }
    return descriptor;
}

bool is_newer_than_profile(const Model *model, int descriptor) {
    struct stat file, profile;
    return fstat(descriptor, &file) == 0 &&
           stat(model->parts.items[model->parts.count - 1].path, &profile) == 0 &&
           file.st_mtime > profile.st_mtime;
}

void source_load(SourceFile *file, const Model *model, const TextList *folders) {
    if (file->sought) {
        return;
    }
    file->sought = true;
    int descriptor = open_named_file(model, file->path, folders);
    FILE *stream = descriptor < 0 ? nullptr : export_check(fdopen(descriptor, "r"));
    struct stat status;
    if (stream && fstat(descriptor, &status) == 0 && status.st_size <= MAX_SOURCE_BYTES) {
        file->newer = is_newer_than_profile(model, descriptor);
        file->text = export_zeroed(status.st_size + 1, 1);
        file->text[fread(file->text, 1, status.st_size, stream)] = '\0';
        char *rest = file->text + (strncmp(file->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        while (rest && *rest) {
            char *line = strsep(&rest, "\n");
            size_t length = strlen(line);
            line[length - (length && line[length - 1] == '\r')] = '\0';
            VECTOR_PUSH(file->lines, line);
        }
    }
    if (stream) {
        fclose(stream);
    }
}

const char *source_line(const SourceFile *file, uint64_t number) {
    return number && number <= file->lines.count ? file->lines.items[number - 1] : "";
}

Cost source_call_cost(const Analysis *analysis, Id event, Id site) {
    const ModelEvent *source = &analysis->model->events.items[event];
    const ModelSite *place = &analysis->model->sites.items[site];
    Cost cost = source->costs[ROWS_SITE][site], limit = analysis->inclusive[event][place->function];
    return place->target == place->function        ? 0
           : cost > limit && !source->has_negative ? limit
                                                   : cost;
}

size_t source_run_end(const Model *model, const SourceIndex *index, size_t first, size_t limit) {
    const ModelSite *start = &model->sites.items[index->sites.items[first]];
    for (; first < limit; first++) {
        const ModelSite *site = &model->sites.items[index->sites.items[first]];
        if (site->line != start->line || site->kind != start->kind ||
            site->target != start->target) {
            break;
        }
    }
    return first;
}

Cost source_sum(const Analysis *analysis, const SourceIndex *index, Id event, size_t first,
                size_t end, SiteKind kind) {
    const ModelEvent *source = &analysis->model->events.items[event];
    Cost sum = 0;
    for (size_t i = first; i < end; i++) {
        Id id = index->sites.items[i];
        if (analysis->model->sites.items[id].kind == kind) {
            sum += kind == SITE_CALL ? source_call_cost(analysis, event, id)
                                     : source->costs[ROWS_SITE][id];
        }
    }
    return sum > source->total && !source->has_negative ? source->total : sum;
}
