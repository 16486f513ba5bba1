/* Reads the fields of the class library's objects, and checks each object's class as it does. */
#pragma once

#include "runtime/hotspot/heap.h"

#define HASH_MAP "java/util/concurrent/ConcurrentHashMap"

/*
 * X(name, the class that an object must be of, the name of a field that this declares or inherits)
 */
#define JAVA_FIELDS(X)                                                                             \
	X(STRING_VALUE, "java/lang/String", "value")                                               \
	X(STRING_CODER, "java/lang/String", "coder")                                               \
	X(REFERENT, "java/lang/ref/Reference", "referent")                                         \
	X(THREAD_ID, "java/lang/Thread", "tid")                                                    \
	X(THREAD_NAME, "java/lang/Thread", "name")                                                 \
	X(THREAD_IN_VM, "java/lang/Thread", "eetop")                                               \
	X(THREAD_STATUS, "java/lang/Thread", "threadStatus") /* up to JDK 18 */                    \
	X(THREAD_HOLDER, "java/lang/Thread", "holder")                                             \
	X(HOLDER_STATUS, "java/lang/Thread$FieldHolder", "threadStatus")                           \
	X(THREAD_BLOCKER, "java/lang/Thread", "parkBlocker")                                       \
	X(THREAD_SCOPES, "java/lang/Thread", "headStackableScopes")                                \
	X(VIRTUAL_STATE, "java/lang/VirtualThread", "state")                                       \
	X(VIRTUAL_CARRIER, "java/lang/VirtualThread", "carrierThread")                             \
	X(VIRTUAL_CONTINUATION, "java/lang/VirtualThread", "cont")                                 \
	X(VIRTUAL_WAITER, "java/lang/VirtualThread", "objectWaiter") /* from JDK 24 on */          \
	X(CONTINUATION_TAIL, "jdk/internal/vm/Continuation", "tail")                               \
	X(CHUNK_PARENT, "jdk/internal/vm/StackChunk", "parent")                                    \
	X(SCOPE_PREVIOUS, "jdk/internal/vm/StackableScope", "previous")                            \
	X(SCOPE_FLOCK, "jdk/internal/misc/ThreadFlock$ThreadContainerImpl", "flock")               \
	X(FLOCK_THREADS, "jdk/internal/misc/ThreadFlock", "threads")                               \
	X(SHARED_THREADS, "jdk/internal/vm/SharedThreadContainer", "virtualThreads")               \
	X(EXECUTOR_THREADS, "java/util/concurrent/ThreadPerTaskExecutor", "threads")               \
	X(SET_MAP, HASH_MAP "$CollectionView", "map")                                              \
	X(MAP_TABLE, HASH_MAP, "table")                                                            \
	X(MAP_COUNT, HASH_MAP, "baseCount")                                                        \
	X(MAP_CELLS, HASH_MAP, "counterCells")                                                     \
	X(CELL_COUNT, HASH_MAP "$CounterCell", "value")                                            \
	X(NODE_HASH, HASH_MAP "$Node", "hash")                                                     \
	X(NODE_KEY, HASH_MAP "$Node", "key")                                                       \
	X(NODE_NEXT, HASH_MAP "$Node", "next")                                                     \
	X(NODE_FIRST, HASH_MAP "$TreeBin", "first")                                                \
	X(NODE_NEXT_TABLE, HASH_MAP "$ForwardingNode", "nextTable")                                \
	X(LOCK_OWNER, "java/util/concurrent/locks/AbstractOwnableSynchronizer",                    \
	  "exclusiveOwnerThread")                                                                  \
	X(MUTEX_OWNER, "java/util/concurrent/locks/ReentrantLock$Sync", "exclusiveOwnerThread")    \
	X(READ_WRITE_OWNER, "java/util/concurrent/locks/ReentrantReadWriteLock$Sync",              \
	  "exclusiveOwnerThread")                                                                  \
	X(STAMPED_STATE, "java/util/concurrent/locks/StampedLock", "state")

enum java_field {
#define X(name, ...) FIELD_##name,
	JAVA_FIELDS(X)
#undef X
	FIELD_COUNT
};

struct fields {
	const struct vm *vm;
	struct hashmap known; /* by class and field: the offset, or 0 */
	u32 unload_count;
};

void fields_deinit(struct fields *fields);
/* Forgets the offsets if classes have been unloaded. Call it before each series of reads. */
void fields_refresh(struct fields *fields);

/* The field's address. It is 0 if `object` is 0, or of a class that lacks the field. */
u64 field_address(struct fields *fields, u64 object, enum java_field field);
/* These give 0 in the same cases. */
u64 field_number(struct fields *fields, u64 object, enum java_field field, size_t size);
u64 field_object(struct fields *fields, u64 object, enum java_field field);
/* A String as heap_string() gives it. */
char *fields_text(struct fields *fields, u64 string);

/* Whether a thread that is parked on this object waits for a lock, and not for work or a signal. */
bool fields_is_lock(struct fields *fields, u64 blocker);
