/* The kernel's list of tracepoints, also where tracefs is not mounted. */
#pragma once

/* A descriptor of tracefs's root, or a negative errno. It adds no mount that others can see. */
int tracefs_open(void);

/* The id of a tracepoint, or a negative errno. */
int tracefs_event_id(int tracefs, const char *category, const char *name);
