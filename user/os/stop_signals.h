/*
 * The signals that end a run. They are counted, so that the run can end in good order. A watchdog
 * sees to it that it does end, also when nobody reads its output any more.
 */
#pragma once

/* From here on, SIGINT, SIGTERM and SIGHUP are stop signals. */
void stop_signals_catch(void);
/* Makes one more signal a stop signal. Call it after stop_signals_catch(). */
void stop_signals_add(int number);
/* How many have come. */
int stop_signals_count(void);
