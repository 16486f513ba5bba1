/* The options that narrow a recording and name its frames, alike in `report` and `diff`. */
#pragma once

#include "cmd/command.h"
#include "export/export.h"
#include "export/filter.h"

struct viewing {
	const char *path;		    /* of the output */
	const struct export_format *format; /* NULL until viewing_format() */
	const char *event;		    /* NULL for the first */
	struct export_options options;
	struct filter filter;
	VEC(const char *) groups;
};

enum {
	VIEW_LINES = 0x200,
	VIEW_KINDS,
	VIEW_THREADS,
	VIEW_HIDDEN,
	VIEW_MERGE,
	VIEW_TITLE,
	VIEW_MIN_PERCENT,
	VIEW_POD,
	VIEW_CONTAINER,
	VIEW_FROM,
	VIEW_TO,
	VIEW_EVENT,
	VIEW_FIRST_FREE
};

#define VIEWING_LETTERS "f:o:rg:p:t:l:m:x:"
// clang-format off
#define VIEWING_OPTIONS \
	{ "format", required_argument, NULL, 'f' }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "event", required_argument, NULL, VIEW_EVENT }, \
	{ "reverse", no_argument, NULL, 'r' }, \
	{ "min-percent", required_argument, NULL, VIEW_MIN_PERCENT }, \
	{ "title", required_argument, NULL, VIEW_TITLE }, \
	{ "lines", no_argument, NULL, VIEW_LINES }, \
	{ "kinds", no_argument, NULL, VIEW_KINDS }, \
	{ "threads", no_argument, NULL, VIEW_THREADS }, \
	{ "hidden", no_argument, NULL, VIEW_HIDDEN }, \
	{ "merge", no_argument, NULL, VIEW_MERGE }, \
	{ "group-by", required_argument, NULL, 'g' }, \
	{ "process", required_argument, NULL, 'p' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "thread", required_argument, NULL, 't' }, \
	{ "tid", required_argument, NULL, 't' }, \
	{ "label", required_argument, NULL, 'l' }, \
	{ "pod", required_argument, NULL, VIEW_POD }, \
	{ "container", required_argument, NULL, VIEW_CONTAINER }, \
	{ "match", required_argument, NULL, 'm' }, \
	{ "exclude", required_argument, NULL, 'x' }, \
	{ "from", required_argument, NULL, VIEW_FROM }, \
	{ "to", required_argument, NULL, VIEW_TO }
// clang-format on

#define VIEWING_HELP                                                                               \
	"      --event NAME          of a recording that has several (the first)\n"                \
	"  -r, --reverse             start from the innermost frames\n"                            \
	"      --min-percent N       leave smaller rows out of text (0.5)\n"                       \
	"      --title TEXT          the heading of a flame graph\n"                               \
	"\n"                                                                                       \
	"Names:\n"                                                                                 \
	"      --lines               append (FILE:LINE)\n"                                         \
	"      --kinds               append _[k], _[j], _[1], _[0] or _[i]\n"                      \
	"      --threads             put the thread after the process\n"                           \
	"      --hidden              show frames that a VM hides from its own traces\n"            \
	"      --merge               leave out the process, which merges all\n"                    \
	"  -g, --group-by KEY[,...]  put a label first: pod, container, namespace, pid...\n"       \
	"\n"                                                                                       \
	"Filters, which may repeat. A name is plain text or a regular expression:\n"               \
	"  -p, --process NAME|PID    only this process\n"                                          \
	"  -t, --thread NAME|TID     only this thread\n"                                           \
	"      --container NAME|ID   only this container\n"                                        \
	"      --pod [NAMESPACE/]NAME\n"                                                           \
	"  -l, --label KEY=VALUE     only samples with this label\n"                               \
	"  -m, --match NAME          only stacks with a frame that contains this\n"                \
	"  -x, --exclude NAME        only stacks with no such frame\n"                             \
	"      --from TIME, --to TIME\n"                                                           \
	"                            a part of the run, from its start: 10, 500ms, 2m\n"

#define VIEWING_INIT                                                                               \
	{                                                                                          \
		.path = "-", .options.min_percent = 0.5                                            \
	}
void viewing_deinit(struct viewing *viewing);

/* Takes one result of command_option(), with `optarg`, and is false if it is not one of these. */
bool viewing_option(const struct command *self, int option, struct viewing *viewing);
/* The same for --label alone. */
void viewing_label(const struct command *self, const char *text, struct filter *filter);

/* The format that was named, else that of the output's name, else text. */
const struct export_format *viewing_format(const struct viewing *viewing);

/* Reads one event of recordings as one run. `preferred_event` may be NULL. Logs failures. */
int viewing_read(const struct viewing *viewing, const char *const *paths, size_t count,
		 const char *preferred_event, struct profile **out);
/* Filters profiles, and says why if one ends up empty. Logs failures. */
int viewing_narrow(const struct viewing *viewing, const char *const *names,
		   struct profile *const *profiles, size_t count);
