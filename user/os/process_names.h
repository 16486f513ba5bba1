/* Finds running processes by the names that ps, pgrep and pidof know them by. */
#pragma once

#include "base/cleanup.h"
#include "os/procfs.h"

/* The names of all processes at one moment, without this one and the programs that only run it. */
struct process_names;

struct process_names *process_names_create(void);
void process_names_destroy(struct process_names *names);
DEFINE_AUTO(process_names)

/*
 * Appends the processes that are called `name`, and gives their number. That is the kernel's name
 * for them, their program or their script with or without its folder, or the first words of their
 * command line or title. An argument is no name.
 */
size_t process_names_find(const struct process_names *names, const char *name, pid_list *out);
/* The few names that are most like `name`, with commas between. The caller frees them. */
char *process_names_nearest(const struct process_names *names, const char *name);
