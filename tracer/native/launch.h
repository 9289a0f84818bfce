// Starting the engine, from `quern record` or at a traced exec.
//
// The program's environment travels among the engine's arguments, so that LD_PRELOAD and its kin
// act on the program alone.
#pragma once

// The lists end with nullptr.
typedef struct {
    const char *engine;
    const char *path; // The program's file.
    char **options;
    char **arguments;
    char **environment;
    bool is_child; // It is not the process that the user started.
} Launch;

// Turns address randomisation off for the next exec, and returns the engine's arguments: one
// block to free(), or nullptr if memory ran out. They point to the launch's strings.
char **launch_prepare(const Launch *launch);
// Undoes that, in the engine or after a failed exec.
void launch_restore_randomization(char **engine_arguments);
// The reverse of launch_prepare(). False if the arguments did not come from there.
bool launch_parse(Launch *launch, int count, char **engine_arguments);
