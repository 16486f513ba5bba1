#include "export/classes.h"

#include <strings.h>

#include "export/measure.h"
#include "hooks.h"

bool has_allocations_or_throws(const struct profile *profile)
{
#define X(NAME, name, unit) measures_event(profile, name) ||
	return HOOKED_EVENTS(X) false;
#undef X
}

bool event_has_classes(const char *event)
{
	return strcasecmp(event, "alloc") == 0 || strcasecmp(event, "exception") == 0;
}

bool frame_is_class(const struct profile *profile, u32 frame)
{
	struct symbol symbol = profile_frame(profile, frame);

	return frame && symbol.language == LANGUAGE_NONE && !(symbol.flags & SYMBOL_TRUNCATED) &&
	       strcmp(symbol.name, SYMBOL_STALE_NAME) != 0 && has_allocations_or_throws(profile);
}

u32 stack_without_class(const struct profile *profile, u32 stack)
{
	return stack && frame_is_class(profile, profile_stack_frame(profile, stack))
		       ? profile_stack_caller(profile, stack)
		       : stack;
}
