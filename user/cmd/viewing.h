/* The options that narrow a recording and name its frames, alike in `report` and `diff`. */
#pragma once

#include "cmd/command.h"
#include "export/endings.h"
#include "export/filter_note.h"

struct viewing {
	const char *path;		    /* of the output */
	const struct export_format *format; /* NULL until viewing_format() */
	const char *event;		    /* NULL for the first */
	bool takes_all_events;		    /* of a single recording, unless `event` names one */
	struct export_options options;
	struct filter filter;
	struct filter_effect
		effects[PROFILE_EVENT_LIMIT]; /* on each event, or each run of a diff */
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
	VIEW_HIDE,
	VIEW_QUALIFIED,
	VIEW_FIRST_FREE
};

/* viewing_option() takes all of these, and the 'f' and 'o' of a command's own table. */
extern const struct flag_group viewing_flags;
extern const struct flag_group naming_flags;
extern const struct flag_group filter_flags;

/* --hide and --qualified, for every command that shows frames. It continues the group before it. */
extern const struct flag_group frame_flags;
/* Takes one result of command_option(), with `optarg`, and is false if it is not one of those. */
bool frame_option(const struct command *self, int option, struct export_options *options);

/* For `choice_at`: the names of the formats. */
const char *viewing_format_name(size_t index);

#define VIEWING_INIT                                                                               \
	{                                                                                          \
		.path = "-", .options.min_percent = EXPORT_USUAL_MIN_PERCENT                       \
	}
void viewing_deinit(struct viewing *viewing);

/* Takes one result of command_option(), with `optarg`, and is false if it is not one of these. */
bool viewing_option(const struct command *self, int option, struct viewing *viewing);
/* The same for --label alone. */
void viewing_label(const struct command *self, const char *text, struct filter *filter);

/* The format that was named, else that of the output's name, else text. */
const struct export_format *viewing_format(const struct viewing *viewing);

/* The format that --format names. Exits through command_misuse() if there is none. */
const struct export_format *viewing_format_named(const struct command *self, const char *name);
/*
 * Refuses to write a binary format to a terminal, and warns of a name that promises another format.
 * A `format` of NULL stands for a recording.
 */
void viewing_check_output(const struct command *self, const char *path,
			  const struct export_format *format);

/* Reads the chosen event of recordings as one run. `preferred_event` may be NULL. Logs failures. */
int viewing_read(const struct viewing *viewing, const char *const *paths, size_t count,
		 const char *preferred_event, struct profile **out);
/* Filters one or two profiles, and says why if one ends up empty. Logs failures. */
int viewing_narrow(struct viewing *viewing, const char *const *names,
		   struct profile *const *profiles, size_t count);
