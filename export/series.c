#include "export/series.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

// A file that may belong to a series.
typedef struct {
    const char *path;
    uint64_t named_part, named_thread; // from the name; 0 if absent
    struct stat status;
    ModelPart header;
    bool readable;
} Member;

typedef VECTOR(Member) MemberList;

typedef struct {
    dev_t device;
    ino_t inode;
} FileIdentity;

typedef struct {
    Model *model;
    Model *headers; // holds what was peeked at, and the members' paths
    const ReadOptions *options;
    Failure *failure;
    VECTOR(FileIdentity) files;
    Lookup file_lookup;
    const char *folder; // the last one that was listed
    TextList listing;   // its names, sorted
} Loader;

static bool was_read(const Loader *loader, const struct stat *status) {
    for (Probe probe =
             lookup_probe(&loader->file_lookup, lookup_mix(status->st_dev, status->st_ino));
         lookup_next(&probe);) {
        FileIdentity known = loader->files.items[probe.id];
        if (known.device == status->st_dev && known.inode == status->st_ino) {
            return true;
        }
    }
    return false;
}

static bool read_once(Loader *loader, const char *path) {
    bool standard = strcmp(path, "-") == 0;
    int descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        return export_fail(loader->failure, "%s: %s", path, strerror(errno));
    }
    bool done = true;
    if (S_ISDIR(status.st_mode)) {
        done = export_fail(loader->failure, "%s: %s", path, strerror(EISDIR));
    } else if (!was_read(loader, &status)) {
        lookup_insert(&loader->file_lookup, lookup_mix(status.st_dev, status.st_ino),
                      VECTOR_PUSH(loader->files, (FileIdentity){status.st_dev, status.st_ino}));
        done = read_callgrind(loader->model, descriptor, standard ? "standard input" : path,
                              loader->options, loader->failure);
    }
    close(descriptor);
    return done;
}

static void peek(Loader *loader, Member *member) {
    int descriptor = open(member->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return;
    }
    Failure ignored;
    Model *headers = loader->headers;
    size_t known = headers->parts.count;
    read_callgrind(headers, descriptor, member->path, &(ReadOptions){.header_only = true},
                   &ignored);
    close(descriptor);
    member->readable = headers->parts.count > known;
    if (member->readable) {
        member->header = headers->parts.items[known];
    }
}

static const char *parse_suffix_number(const char *at, char mark, uint64_t *number) {
    if (at[0] == mark && isdigit((unsigned char)at[1])) {
        char *end;
        *number = strtoull(at + 1, &end, 10);
        return end;
    }
    return at;
}

static const char *skip_gzip_suffix(const char *at) {
    return strncmp(at, ".gz", 3) == 0 ? at + 3 : at;
}

static int compare_names(const void *left, const void *right, void *) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

// Returns the place in the listing of the first name that is not before the prefix. The listing is
// kept, since a shell pattern may name thousands of files in one folder.
static size_t seek_in_folder(Loader *loader, const char *path, const char *prefix, size_t length) {
    char *name = export_format("%.*s.", (int)(prefix - path), path);
    TextList *listing = &loader->listing;
    if (!loader->folder || strcmp(loader->folder, name) != 0) {
        loader->folder = model_text(loader->headers, name);
        listing->count = 0;
        DIR *folder = opendir(name);
        for (struct dirent *entry; folder && (entry = readdir(folder));) {
            VECTOR_PUSH(*listing, model_text(loader->headers, entry->d_name));
        }
        if (folder) {
            closedir(folder);
        }
        export_sort(listing->items, listing->count, sizeof *listing->items, compare_names, nullptr);
    }
    free(name);
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        strncmp(listing->items[middle], prefix, length) < 0 ? (low = middle + 1) : (high = middle);
    }
    return low;
}

// Adds every file whose name fits. ".gz" may stand before or after the numbers.
static void list_siblings(Loader *loader, const char *path, MemberList *members) {
    const char *base = basename(path);
    size_t stem = strlen(base);
    stem -= stem > 3 && strcmp(base + stem - 3, ".gz") == 0 ? 3 : 0;
    for (size_t i = seek_in_folder(loader, path, base, stem);
         stem && i < loader->listing.count && strncmp(loader->listing.items[i], base, stem) == 0;
         i++) {
        const char *name = loader->listing.items[i];
        Member member = {};
        const char *at = skip_gzip_suffix(name + stem);
        at = parse_suffix_number(at, '.', &member.named_part);
        at = parse_suffix_number(at, '-', &member.named_thread);
        if (*skip_gzip_suffix(at) || (!member.named_part && !member.named_thread)) {
            continue;
        }
        char *sibling = export_format("%.*s%s", (int)(base - path), path, name);
        member.path = model_text(loader->headers, sibling);
        free(sibling);
        if (stat(member.path, &member.status) == 0 && S_ISREG(member.status.st_mode)) {
            VECTOR_PUSH(*members, member);
        }
    }
}

// "callgrind.out.42" is no part of "callgrind.out": its header does not say part 42.
static bool header_fits_name(const Member *member) {
    return member->readable &&
           (!member->named_part || member->named_part == member->header.number) &&
           (!member->named_thread || member->named_thread == member->header.thread);
}

static bool same_run(const Member *left, const Member *right) {
    return left->header.process == right->header.process &&
           left->header.command == right->header.command;
}

static bool is_newer(const Member *left, const Member *right) {
    struct timespec a = left->status.st_mtim, b = right->status.st_mtim;
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

// The base file says which run is meant. It is missing while a run goes on, and
// empty for a run by threads; the newest file speaks for it then.
static const Member *find_reference(const MemberList *members) {
    const Member *newest = nullptr;
    for (size_t i = 0; i < members->count; i++) {
        const Member *member = &members->items[i];
        if (!header_fits_name(member)) {
            continue;
        }
        if (!member->named_part && !member->named_thread) {
            return member;
        }
        newest = !newest || is_newer(member, newest) ? member : newest;
    }
    return newest;
}

static int compare_members(const void *left, const void *right, void *) {
    const Member *a = left, *b = right;
    if (a->header.number != b->header.number) {
        return COMPARE(a->header.number, b->header.number);
    }
    if (a->header.thread != b->header.thread) {
        return COMPARE(a->header.thread, b->header.thread);
    }
    return strcmp(a->path, b->path);
}

// Keeps the files of the reference's run, in order, one for each part and thread.
static void keep_run(Loader *loader, MemberList *members, Member reference) {
    uint64_t last_part = 0;
    bool ended = false;
    for (size_t i = 0; i < members->count; i++) {
        const Member *member = &members->items[i];
        if (!member->named_part && header_fits_name(member) && same_run(member, &reference)) {
            ended = true;
            last_part = member->header.number > last_part ? member->header.number : last_part;
        }
    }
    size_t kept = 0, strangers = 0;
    for (size_t i = 0; i < members->count; i++) {
        Member member = members->items[i];
        bool in_range = !ended || !member.named_part || member.named_part < last_part;
        if (!member.readable && in_range && member.named_part && ended) {
            // A damaged part of the run: reading it will say what is wrong.
            member.header.number = member.named_part;
            member.header.thread = member.named_thread;
            members->items[kept++] = member;
        } else if (header_fits_name(&member) && same_run(&member, &reference) && in_range) {
            members->items[kept++] = member;
        } else {
            strangers += header_fits_name(&member);
        }
    }
    export_sort(members->items, kept, sizeof(Member), compare_members, nullptr);
    members->count = 0;
    for (size_t i = 0; i < kept; i++) {
        const ModelPart *header = &members->items[i].header;
        const ModelPart *previous = i ? &members->items[members->count - 1].header : nullptr;
        if (!previous || header->number != previous->number || header->thread != previous->thread) {
            members->items[members->count++] = members->items[i];
        }
    }
    Model *model = loader->model;
    if (strangers) {
        model_remark(model, &model->notes, "%s: left out %zu file%s of another run", reference.path,
                     strangers, strangers == 1 ? "" : "s");
    }
    if (!ended) {
        model->incomplete = true;
        model_remark(model, &model->warnings,
                     "%s: the series is incomplete: its last part has not been written",
                     reference.path);
    }
}

static void describe_series(Loader *loader, const char *path, const MemberList *members) {
    Model *model = loader->model;
    uint64_t parts = 0, threads = 0, previous = 0, missing = 0;
    for (size_t i = 0; i < members->count; i++) {
        const ModelPart *header = &members->items[i].header;
        missing = !missing && header->number > previous + 1 ? previous + 1 : missing;
        parts += !i || header->number != previous;
        previous = header->number;
        threads = header->thread > threads ? header->thread : threads;
    }
    char *by_thread = export_format(", %" PRIu64 " threads", threads);
    model_remark(model, &model->notes, "%s: read %zu files of one run (%" PRIu64 " part%s%s)", path,
                 members->count, parts, parts == 1 ? "" : "s", threads > 1 ? by_thread : "");
    free(by_thread);
    if (missing) {
        model->incomplete = true;
        model_remark(model, &model->warnings,
                     "%s: the series is incomplete: part %" PRIu64 " is missing", path, missing);
    }
}

static bool read_series(Loader *loader, const char *path) {
    Member base = {.path = path};
    bool exists = stat(path, &base.status) == 0;
    if (strcmp(path, "-") == 0 ||
        (exists && (!S_ISREG(base.status.st_mode) || was_read(loader, &base.status)))) {
        return read_once(loader, path);
    }
    MemberList members = {};
    list_siblings(loader, path, &members);
    if (members.count && exists && base.status.st_size) {
        VECTOR_PUSH(members, base);
    }
    for (size_t i = 0; i < members.count; i++) {
        peek(loader, &members.items[i]);
    }
    const Member *reference = find_reference(&members);
    bool damaged_base = reference && exists && base.status.st_size && reference->path != path;
    // With --salvage, the parts before a damaged last one are still worth having.
    if (!reference || (damaged_base && !loader->options->salvage)) {
        free(members.items);
        return read_once(loader, path);
    }
    keep_run(loader, &members, *reference);
    if (members.count > 1) {
        describe_series(loader, path, &members);
    }
    bool done = true;
    for (size_t i = 0; done && i < members.count; i++) {
        done = read_once(loader, members.items[i].path);
    }
    free(members.items);
    return done;
}

Model *load_profiles(const char *const *paths, size_t count, bool whole_series,
                     const ReadOptions *options, Failure *failure) {
    Loader loader = {
        .model = model_new(), .headers = model_new(), .options = options, .failure = failure};
    Model *model = loader.model;
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        done = whole_series ? read_series(&loader, paths[i]) : read_once(&loader, paths[i]);
    }
    if (done && !model->parts.count) {
        done =
            export_fail(failure, "%s: no part has the part and thread numbers asked for", paths[0]);
    }
    model_free(loader.headers);
    free(loader.files.items);
    free(loader.listing.items);
    lookup_clear(&loader.file_lookup);
    if (!done) {
        model_free(model);
        return nullptr;
    }
    derive_events(model);
    model_seal(model);
    return model;
}
