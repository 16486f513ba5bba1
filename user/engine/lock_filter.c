#include "engine/lock_filter.h"

#include <fnmatch.h>

/* A lock's functions are among this many innermost frames, inlined ones included. */
#define FRAME_LIMIT 32

enum role {
	ROLE_NOT_LOOKED_UP,
	ROLE_NONE,
	ROLE_LOCKS,  /* it waits only in order to take a lock */
	ROLE_AWAITS, /* it waits for an event, by means of a function that locks */
	ROLE_PARKS,  /* a managed function whose callers tell what it waits for */
};

/* Names are matched without the underscores, "GI_" and "<" that they may begin with. */
static const struct {
	const char *pattern;
	u8 language, role;
} known_functions[] = {
	/* glibc and musl */
	{ "pthread_mutex_lock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "pthread_mutex_timedlock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "pthread_mutex_clocklock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "pthread_rwlock_*lock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "lll_lock_wait*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "lockfile", LANGUAGE_NATIVE, ROLE_LOCKS },
	/* Rust */
	{ "std::sys::*::lock_contended", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "std::sys::*::read_contended", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "std::sys::*::write_contended", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "parking_lot::raw_mutex::RawMutex*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "parking_lot::raw_rwlock::RawRwLock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "parking_lot_core::word_lock::WordLock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	/* Abseil */
	{ "absl::*Mutex::LockSlow*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "absl::*SpinLock::SlowLock*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "absl::*Mutex::Await*", LANGUAGE_NATIVE, ROLE_AWAITS },
	{ "absl::*Mutex::*LockWhen*", LANGUAGE_NATIVE, ROLE_AWAITS },
	/* The locks of Go's runtime. A goroutine that waits for a sync.Mutex is on no thread. */
	{ "runtime.lock2", LANGUAGE_NATIVE, ROLE_LOCKS },
	/* Java */
	{ "ObjectMonitor::enter*", LANGUAGE_NATIVE, ROLE_LOCKS },
	{ "*.Unsafe.park", LANGUAGE_JAVA, ROLE_PARKS },
	{ "java.util.concurrent.locks.Reentrant*Lock[.$]*", LANGUAGE_JAVA, ROLE_LOCKS },
	{ "java.util.concurrent.locks.StampedLock*", LANGUAGE_JAVA, ROLE_LOCKS },
};

void lock_filter_deinit(struct lock_filter *filter)
{
	vec_free(&filter->roles);
}

static enum role look_up_role(const struct symbol *frame)
{
	const char *name = frame->name + (starts_with(frame->name, "__GI_") ? strlen("__GI_") : 0);

	name += strspn(name, "_<");
	for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++) {
		if (known_functions[i].language == frame->language &&
		    fnmatch(known_functions[i].pattern, name, 0) == 0)
			return known_functions[i].role;
	}
	return ROLE_NONE;
}

static enum role role_of(struct lock_filter *filter, u32 id, const struct symbol *frame)
{
	if (id >= filter->roles.count)
		vec_extend(&filter->roles, id + 1 - filter->roles.count);
	if (filter->roles.items[id] == ROLE_NOT_LOOKED_UP)
		filter->roles.items[id] = look_up_role(frame);
	return filter->roles.items[id];
}

/*
 * The search ends with the innermost managed frame, since its callers may hold a lock while it
 * waits for something else.
 */
static bool names_show_lock(struct lock_filter *filter, const struct profile *profile, u32 stack)
{
	bool locks = false, is_parked = false;

	for (int i = 0; stack && i < FRAME_LIMIT; i++) {
		u32 id = profile_stack_frame(profile, stack);
		struct symbol frame = profile_frame(profile, id);
		enum role role = role_of(filter, id, &frame);

		if (role == ROLE_AWAITS)
			return false;
		is_parked |= role == ROLE_PARKS;
		/* Elsewhere in a lock's code, a Java thread waits for the collector. */
		locks |= role == ROLE_LOCKS && (frame.language != LANGUAGE_JAVA || is_parked);
		if (language_is_managed(frame.language) && !is_parked)
			break;
		stack = profile_stack_caller(profile, stack);
	}
	return locks;
}

bool lock_filter_keeps(struct lock_filter *filter, struct profile *profile,
		       const struct sample_event *event, u32 *stack)
{
	return event->leaf.flags & FRAME_AWAITS_LOCK || event->gil == GIL_WAITING ||
	       names_show_lock(filter, profile, *stack);
}
