#include "export/waits.h"

#include "base/clock.h"
#include "export/measure.h"
#include "export/origin.h"

static struct symbol top_of(const struct profile *profile, u32 stack)
{
	return profile_frame(profile, profile_stack_frame(profile, stack));
}

static bool is_scheduler(struct symbol frame)
{
	return frame.language == LANGUAGE_KERNEL && strstr(frame.name, "schedule");
}

/* One of the functions behind a system library's public one, or a stub that makes any system call.
 */
static bool is_helper(struct symbol frame, struct symbol caller)
{
	if (frame_origin(&frame) != ORIGIN_SYSTEM || caller.language != LANGUAGE_NATIVE)
		return false;
	if (strcasestr(strrchr(frame.name, '.') ?: frame.name, "syscall"))
		return true;
	return frame_origin(&caller) == ORIGIN_SYSTEM &&
	       (frame.name[0] == '_' || frame.flags & SYMBOL_INLINED || strstr(frame.name, "+0x"));
}

bool has_only_waits(const struct profile *profile)
{
	const char *event = profile_run(profile)->event;

	return strcmp(event, "off-cpu") == 0 || strcmp(event, "lock") == 0;
}

/*
 * A wall-clock profile has waits and ticks. The scheduler is not in the stack of a wait that began
 * before the run, but such a wait differs in its weight, since each tick weighs one period.
 */
static bool is_wait(const struct profile *profile, u32 stack, u64 weight)
{
	const struct profile_info *run = profile_run(profile);
	u64 period = run->frequency ? SECOND / run->frequency : 0;

	if (!stack || measure_of(profile) != MEASURE_TIME)
		return false;
	return has_only_waits(profile) || (period && weight % period) ||
	       is_scheduler(top_of(profile, stack));
}

u32 waiting_call(const struct profile *profile, u32 stack, u64 weight)
{
	u32 user = stack, kernel_entry = 0, caller;

	if (!is_wait(profile, stack, weight))
		return 0;
	for (; user && top_of(profile, user).language == LANGUAGE_KERNEL;
	     user = profile_stack_caller(profile, user))
		kernel_entry = user;
	if (!user || top_of(profile, user).flags & SYMBOL_TRUNCATED) { /* as in a kernel thread */
		while (kernel_entry && stack != kernel_entry &&
		       is_scheduler(top_of(profile, stack)))
			stack = profile_stack_caller(profile, stack);
		return stack;
	}
	if (kernel_entry && (strstr(top_of(profile, kernel_entry).name, "fault") ||
			     strstr(top_of(profile, kernel_entry).name, "interrupt") ||
			     strstr(top_of(profile, kernel_entry).name, "sysvec")))
		return kernel_entry;
	while ((caller = profile_stack_caller(profile, user)) &&
	       is_helper(top_of(profile, user), top_of(profile, caller)))
		user = caller;
	return user;
}
