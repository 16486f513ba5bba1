/* How the agent divides the memory that it uses for samples on their way out, in bytes. */
#pragma once

#define AGENT_MEMORY_LIMIT (48 << 20)

#define INTERVAL_MEMORY_LIMIT (6 << 20) /* the interval that is open */
#define WRITER_MEMORY_LIMIT (7 << 20)	/* the intervals that wait for the disk */
#define HELD_MEMORY_LIMIT (3 << 19)	/* the totals of held blocks, while they are made */
#define SPOOL_MEMORY_LIMIT (1 << 20)	/* the list of files */
#define SENDER_MEMORY_LIMIT (10 << 20)	/* the interval that is being pushed */
/* All pulls, until their answers are sent. Encoding one takes about its size again. */
#define PULLS_MEMORY_LIMIT (11 << 20)

_Static_assert(INTERVAL_MEMORY_LIMIT + HELD_MEMORY_LIMIT + WRITER_MEMORY_LIMIT +
			       SPOOL_MEMORY_LIMIT + SENDER_MEMORY_LIMIT + 2 * PULLS_MEMORY_LIMIT <
		       AGENT_MEMORY_LIMIT,
	       "the parts must fit in the whole");
_Static_assert(INTERVAL_MEMORY_LIMIT < WRITER_MEMORY_LIMIT, "the writer must hold any interval");
_Static_assert(INTERVAL_MEMORY_LIMIT / 2 * 3 < SENDER_MEMORY_LIMIT,
	       "the sender must hold any interval and half of it");
