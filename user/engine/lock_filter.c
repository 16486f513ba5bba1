#include "engine/lock_filter.h"

#include <fnmatch.h>

#include "export/layers.h"

/* A lock's functions are among this many innermost frames, inlined ones included. */
#define FRAME_LIMIT 32

/* What a function in the stack says of a wait. */
enum role {
	ROLE_NOT_LOOKED_UP,
	ROLE_NONE,
	ROLE_LOCKS,    /* it waits only in order to take a lock */
	ROLE_MAY_LOCK, /* the same, if the managed function that has called it is known */
	ROLE_AWAITS,   /* it waits for an event, by means of one of those functions */
	ROLE_PARKS,    /* a Java method whose callers tell what it waits for */
};

/* A native name is matched without the underscores, "GI_" and "<" that it may begin with. */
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
	{ "java.util.concurrent.locks.StampedLock[.$]*", LANGUAGE_JAVA, ROLE_LOCKS },
	/* The class on which a thread is parked. It alone shows a lock that await() takes again. */
	{ "java.util.concurrent.locks.Reentrant*Lock$*Sync", LANGUAGE_NONE, ROLE_LOCKS },
	/* Python builds all its waits from locks. A stripped module's frame has its file's name. */
	{ "PyThread_acquire_lock_timed", LANGUAGE_NATIVE, ROLE_MAY_LOCK },
	{ "PyMutex_LockTimed", LANGUAGE_NATIVE, ROLE_MAY_LOCK },
	{ "queue_SimpleQueue_get*", LANGUAGE_NATIVE, ROLE_AWAITS },
	{ "queue.cpython-*", LANGUAGE_NATIVE, ROLE_AWAITS },
	{ "Condition.wait", LANGUAGE_PYTHON, ROLE_AWAITS },
	{ "wait", LANGUAGE_PYTHON, ROLE_AWAITS },
	{ "*_wait_for_tstate_lock", LANGUAGE_PYTHON, ROLE_AWAITS },
	{ "_shutdown", LANGUAGE_PYTHON, ROLE_AWAITS },
	/* Ruby */
	{ "Thread::Mutex#lock", LANGUAGE_RUBY, ROLE_LOCKS },
	{ "Thread::Mutex#synchronize", LANGUAGE_RUBY, ROLE_LOCKS },
	{ "Monitor#enter", LANGUAGE_RUBY, ROLE_LOCKS },
	{ "Monitor#mon_enter", LANGUAGE_RUBY, ROLE_LOCKS },
	{ "Monitor#*synchronize", LANGUAGE_RUBY, ROLE_LOCKS },
};

void lock_filter_deinit(struct lock_filter *filter)
{
	vec_free(&filter->roles);
}

static enum role look_up_role(const struct symbol *frame)
{
	const char *name = frame->name;

	if (frame->language == LANGUAGE_NATIVE) {
		name += starts_with(name, "__GI_") ? strlen("__GI_") : 0;
		name += strspn(name, "_<");
	}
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
	bool locks = false, may_lock = false, is_parked = false;

	for (int i = 0; stack && i < FRAME_LIMIT; i++) {
		u32 id = profile_stack_frame(profile, stack);
		struct symbol frame = profile_frame(profile, id);
		enum role role = role_of(filter, id, &frame);

		if (role == ROLE_AWAITS)
			return false;
		may_lock |= role == ROLE_MAY_LOCK;
		is_parked |= role == ROLE_PARKS;
		/* Elsewhere in a lock's code, a Java thread waits for the collector. */
		locks |= role == ROLE_LOCKS && (frame.language != LANGUAGE_JAVA || is_parked);
		if (language_is_managed(frame.language) && !is_parked)
			return locks || (may_lock && !profile_stack_truncation(profile, stack));
		/* A [stale] frame may be that managed one. Only the innermost can be a class. */
		if (frame.language == LANGUAGE_NONE && i)
			break;
		stack = profile_stack_caller(profile, stack);
	}
	return locks;
}

/* Puts a lock's class right on the managed function that waits, without the VM's own frames. */
static u32 drop_frames_below_class(struct profile *profile, u32 stack)
{
	for (u32 at = profile_stack_caller(profile, stack); at;
	     at = profile_stack_caller(profile, at)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, at));

		if (frame_is_managed_function(&frame))
			return profile_add_stack(profile, at, profile_stack_frame(profile, stack));
	}
	return stack;
}

bool lock_filter_keeps(struct lock_filter *filter, struct profile *profile,
		       const struct sample_event *event, u32 *stack)
{
	if (!(event->leaf.flags & FRAME_AWAITS_LOCK) && event->gil != GIL_WAITING &&
	    !names_show_lock(filter, profile, *stack))
		return false;
	if (event->leaf.owner != OWNER_NATIVE)
		*stack = drop_frames_below_class(profile, *stack);
	return true;
}
