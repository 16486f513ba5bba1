/* Sets up unspool's own process for a run: its signals, limits, priority and heap. */
#pragma once

#include <stdbool.h>

/* Call it before any thread starts, and after forking a command, which must inherit none of it. */
void own_process_prepare(bool has_command);

/* From here on, SIGINT, SIGTERM and SIGHUP are only counted. */
void own_process_catch_signals(void);
/* How many of those have come. */
int own_process_stop_requests(void);
