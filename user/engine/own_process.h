/* Sets up unspool's own process for a run: its signals, limits, priority and heap. */
#pragma once

/* Call it after a command has been forked, which must inherit none of this, and before any thread.
 */
void own_process_prepare(void);

/* From here on, SIGINT, SIGTERM and SIGHUP are only counted. */
void own_process_catch_signals(void);
/* How many of those have come. */
int own_process_stop_requests(void);
