// The arguments: ENGINE ROLE ADDRESSES PATH OPTION_COUNT ARGUMENT_COUNT, then the options, the
// program's arguments and its environment, each list followed by an empty string.
#include "tracer/native/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>

enum { ENGINE, ROLE, ADDRESSES, PATH, OPTION_COUNT, ARGUMENT_COUNT, LISTS };
enum { NUMBER_SIZE = 24 };

static const unsigned long query_personality = 0xFFFFFFFF;

static size_t length_of(char **list) {
    size_t length = 0;
    while (list[length]) {
        length++;
    }
    return length;
}

static char **append(char **end, char **list) {
    end = mempcpy(end, list, length_of(list) * sizeof *list);
    *end = (char *)"";
    return end + 1;
}

char **launch_prepare(const Launch *launch) {
    size_t options = length_of(launch->options), arguments = length_of(launch->arguments);
    size_t count = LISTS + options + arguments + length_of(launch->environment) + 4;
    char **all = malloc(count * sizeof *all + 2 * NUMBER_SIZE);
    if (!all) {
        return nullptr;
    }
    int persona = personality(query_personality);
    personality(persona | ADDR_NO_RANDOMIZE);
    all[ENGINE] = (char *)launch->engine;
    all[ROLE] = (char *)(launch->is_child ? "child" : "first");
    all[ADDRESSES] = (char *)(persona & ADDR_NO_RANDOMIZE ? "fixed" : "random");
    all[PATH] = (char *)launch->path;
    all[OPTION_COUNT] = (char *)(all + count);
    all[ARGUMENT_COUNT] = all[OPTION_COUNT] + NUMBER_SIZE;
    snprintf(all[OPTION_COUNT], NUMBER_SIZE, "%zu", options);
    snprintf(all[ARGUMENT_COUNT], NUMBER_SIZE, "%zu", arguments);
    char **end = append(append(all + LISTS, launch->options), launch->arguments);
    *append(end, launch->environment) = nullptr;
    return all;
}

void launch_restore_randomization(char **engine_arguments) {
    if (strcmp(engine_arguments[ADDRESSES], "random") == 0) {
        personality(personality(query_personality) & ~ADDR_NO_RANDOMIZE);
    }
}

bool launch_parse(Launch *launch, int count, char **engine_arguments) {
    if (count < LISTS + 3) {
        return false;
    }
    size_t options = strtoul(engine_arguments[OPTION_COUNT], nullptr, 10);
    size_t arguments = strtoul(engine_arguments[ARGUMENT_COUNT], nullptr, 10);
    size_t room = count - LISTS - 3;
    if (options > room || arguments > room - options) {
        return false;
    }
    *launch = (Launch){
        .engine = engine_arguments[ENGINE],
        .path = engine_arguments[PATH],
        .options = engine_arguments + LISTS,
        .arguments = engine_arguments + LISTS + options + 1,
        .environment = engine_arguments + LISTS + options + arguments + 2,
        .is_child = strcmp(engine_arguments[ROLE], "child") == 0,
    };
    launch->options[options] = launch->arguments[arguments] = engine_arguments[count - 1] = nullptr;
    return true;
}
