/*
 * The types of unspool's JFR files. Those named java.* and jdk.* have the JDK's fields in the JDK's
 * order, because some readers go by position and ignore these declarations.
 */
#include "base/cleanup.h"
#include "export/jfr_format.h"
#include "profile/pool.h"

#define MOST_FIELDS 8
#define ANNOTATION "java.lang.annotation.Annotation"
#define EVENT "jdk.jfr.Event"

enum storage {
	IN_PLACE,
	POOLED,
	ARRAY,
};

struct field {
	const char *name, *label;
	enum jfr_type type;
	enum storage storage;
	enum jfr_type unit; /* JFR_TIMESTAMP or JFR_TIMESPAN for ticks, JFR_DATA_AMOUNT for bytes */
};

struct type {
	const char *name, *label, *super;
	struct field fields[MOST_FIELDS];
	bool simple; /* readers show its one field in its place */
};

// clang-format off
#define FIELD(...) { .name = __VA_ARGS__ }
#define START_TIME FIELD("startTime", "Start Time", JFR_LONG, IN_PLACE, JFR_TIMESTAMP)
#define DURATION FIELD("duration", "Duration", JFR_LONG, IN_PLACE, JFR_TIMESPAN)
#define EVENT_THREAD FIELD("eventThread", "Thread", JFR_THREAD, POOLED)
#define STACK_TRACE FIELD("stackTrace", "Stack Trace", JFR_STACK_TRACE, POOLED)

static const struct type types[JFR_TYPE_COUNT] = {
	[JFR_BOOLEAN] = { .name = "boolean" },
	[JFR_INT] = { .name = "int" },
	[JFR_LONG] = { .name = "long" },
	[JFR_STRING] = { .name = "java.lang.String" },

	[JFR_LABEL] = { .name = "jdk.jfr.Label", NULL, ANNOTATION, { FIELD("value", NULL, JFR_STRING) } },
	[JFR_CATEGORY] = { .name = "jdk.jfr.Category", NULL, ANNOTATION, {
		FIELD("value", NULL, JFR_STRING, ARRAY) } },
	[JFR_CONTENT_TYPE] = { .name = "jdk.jfr.ContentType", NULL, ANNOTATION },
	[JFR_TIMESTAMP] = { .name = "jdk.jfr.Timestamp", "Timestamp", ANNOTATION, {
		FIELD("value", NULL, JFR_STRING) } },
	[JFR_TIMESPAN] = { .name = "jdk.jfr.Timespan", "Timespan", ANNOTATION, {
		FIELD("value", NULL, JFR_STRING) } },

	[JFR_SYMBOL] = { .name = "jdk.types.Symbol", "Symbol", NULL, {
		FIELD("string", "String", JFR_STRING) }, .simple = true },
	[JFR_PACKAGE] = { .name = "jdk.types.Package", "Package", NULL, {
		FIELD("name", "Name", JFR_SYMBOL, POOLED) } },
	[JFR_CLASS_LOADER] = { .name = "jdk.types.ClassLoader", "Class Loader", NULL, {
		FIELD("type", "Type", JFR_CLASS, POOLED),
		FIELD("name", "Name", JFR_SYMBOL, POOLED) } },
	[JFR_CLASS] = { .name = "java.lang.Class", "Class", NULL, {
		FIELD("classLoader", "Class Loader", JFR_CLASS_LOADER, POOLED),
		FIELD("name", "Name", JFR_SYMBOL, POOLED),
		FIELD("package", "Package", JFR_PACKAGE, POOLED),
		FIELD("modifiers", "Modifiers", JFR_INT) } },
	[JFR_METHOD] = { .name = "jdk.types.Method", "Method", NULL, {
		FIELD("type", "Type", JFR_CLASS, POOLED),
		FIELD("name", "Name", JFR_SYMBOL, POOLED),
		FIELD("descriptor", "Descriptor", JFR_SYMBOL, POOLED),
		FIELD("modifiers", "Modifiers", JFR_INT),
		FIELD("hidden", "Hidden", JFR_BOOLEAN) } },
	[JFR_FRAME_TYPE] = { .name = "jdk.types.FrameType", "Frame Type", NULL, {
		FIELD("description", "Description", JFR_STRING) }, .simple = true },
	[JFR_STACK_FRAME] = { .name = "jdk.types.StackFrame", "Stack Frame", NULL, {
		FIELD("method", "Method", JFR_METHOD, POOLED),
		FIELD("lineNumber", "Line Number", JFR_INT),
		FIELD("bytecodeIndex", "Bytecode Index", JFR_INT),
		FIELD("type", "Frame Type", JFR_FRAME_TYPE, POOLED) } },
	[JFR_STACK_TRACE] = { .name = "jdk.types.StackTrace", "Stack Trace", NULL, {
		FIELD("truncated", "Truncated", JFR_BOOLEAN),
		FIELD("frames", "Frames", JFR_STACK_FRAME, ARRAY) } },
	[JFR_THREAD_GROUP] = { .name = "jdk.types.ThreadGroup", "Thread Group", NULL, {
		FIELD("parent", "Parent", JFR_THREAD_GROUP, POOLED),
		FIELD("name", "Name", JFR_STRING) } },
	[JFR_THREAD] = { .name = "java.lang.Thread", "Thread", NULL, {
		FIELD("osName", "OS Thread Name", JFR_STRING),
		FIELD("osThreadId", "OS Thread Id", JFR_LONG),
		FIELD("javaName", "Java Thread Name", JFR_STRING),
		FIELD("javaThreadId", "Java Thread Id", JFR_LONG),
		FIELD("group", "Process", JFR_THREAD_GROUP, POOLED) } },
	[JFR_THREAD_STATE] = { .name = "jdk.types.ThreadState", "Thread State", NULL, {
		FIELD("name", "Name", JFR_STRING) }, .simple = true },

	[JFR_EXECUTION_SAMPLE] = { .name = "jdk.ExecutionSample", "CPU Sample", EVENT, {
		START_TIME,
		FIELD("sampledThread", "Thread", JFR_THREAD, POOLED),
		STACK_TRACE,
		FIELD("state", "Thread State", JFR_THREAD_STATE, POOLED) } },
	[JFR_ACTIVE_SETTING] = { .name = "jdk.ActiveSetting", "Recording Setting", EVENT, {
		START_TIME,
		FIELD("id", "Event Id", JFR_LONG),
		FIELD("name", "Name", JFR_STRING),
		FIELD("value", "Value", JFR_STRING) } },
	[JFR_OFF_CPU] = { .name = "unspool.OffCpu", "Time off the CPU", EVENT, {
		START_TIME, DURATION, EVENT_THREAD, STACK_TRACE } },
	[JFR_WALL_CLOCK] = { .name = "unspool.WallClock", "Wall-Clock Time", EVENT, {
		START_TIME, DURATION, EVENT_THREAD, STACK_TRACE } },
	[JFR_COUNT] = { .name = "unspool.Count", "Counted Events", EVENT, {
		START_TIME, EVENT_THREAD, STACK_TRACE,
		FIELD("weight", "Weight", JFR_LONG) } },
	[JFR_RUN] = { .name = "unspool.Run", "Profiling Run", EVENT, {
		START_TIME, DURATION,
		FIELD("target", "Target", JFR_STRING),
		FIELD("event", "Sampled Event", JFR_STRING),
		FIELD("unit", "Unit of Weights", JFR_STRING),
		FIELD("samples", "Samples", JFR_LONG),
		FIELD("complete", "Complete Samples", JFR_LONG),
		FIELD("lost", "Lost Samples", JFR_LONG) } },
	[JFR_LOCK_WAIT] = { .name = "unspool.LockWait", "Wait for a Lock", EVENT, {
		START_TIME, DURATION, EVENT_THREAD, STACK_TRACE } },

	[JFR_DATA_AMOUNT] = { .name = "jdk.jfr.DataAmount", "Data Amount", ANNOTATION, {
		FIELD("value", NULL, JFR_STRING) } },
	[JFR_ALLOCATION_SAMPLE] = { .name = "jdk.ObjectAllocationSample", "Allocation Sample", EVENT, {
		START_TIME, EVENT_THREAD, STACK_TRACE,
		FIELD("objectClass", "Class", JFR_CLASS, POOLED),
		FIELD("weight", "Weight", JFR_LONG, IN_PLACE, JFR_DATA_AMOUNT) } },
	[JFR_EXCEPTION_THROW] = { .name = "jdk.JavaExceptionThrow", "Throw", EVENT, {
		START_TIME, DURATION, EVENT_THREAD, STACK_TRACE,
		FIELD("message", "Message", JFR_STRING),
		FIELD("thrownClass", "Class", JFR_CLASS, POOLED) } },
	[JFR_ERROR_THROW] = { .name = "jdk.JavaErrorThrow", "Throw of an Error", EVENT, {
		START_TIME, DURATION, EVENT_THREAD, STACK_TRACE,
		FIELD("message", "Message", JFR_STRING),
		FIELD("thrownClass", "Class", JFR_CLASS, POOLED) } },
};
// clang-format on

/* The metadata is a table of strings, and then a tree of elements as in XML that refers to it. */
struct tree {
	struct pool strings;
	jfr_bytes elements;
};

struct attribute {
	const char *key, *value; /* it is left out if the value is NULL */
};

static void put_text(struct tree *tree, const char *text)
{
	jfr_put_number(&tree->elements, pool_add_string(&tree->strings, text) - 1);
}

/* The element's children must follow. */
static void put_element(struct tree *tree, const char *name, u32 children,
			const struct attribute *attributes)
{
	u32 count = 0;

	for (const struct attribute *each = attributes; each->key; each++)
		count += each->value != NULL;
	put_text(tree, name);
	jfr_put_number(&tree->elements, count);
	for (const struct attribute *each = attributes; each->key; each++) {
		if (each->value) {
			put_text(tree, each->key);
			put_text(tree, each->value);
		}
	}
	jfr_put_number(&tree->elements, children);
}

#define ELEMENT(tree, name, children, ...)                                                         \
	put_element(tree, name, children, (const struct attribute[]){ __VA_ARGS__, { NULL, NULL } })

static void put_annotation(struct tree *tree, enum jfr_type type, const char *key,
			   const char *value)
{
	AUTO_FREE char *id = xformat("%d", type);

	ELEMENT(tree, "annotation", 0, { "class", id }, { key, value });
}

static void put_field(struct tree *tree, const struct field *field)
{
	AUTO_FREE char *id = xformat("%d", field->type);

	ELEMENT(tree, "field", !!field->label + !!field->unit, { "name", field->name },
		{ "class", id }, { "constantPool", field->storage == POOLED ? "true" : NULL },
		{ "dimension", field->storage == ARRAY ? "1" : NULL });
	if (field->label)
		put_annotation(tree, JFR_LABEL, "value", field->label);
	if (field->unit)
		put_annotation(tree, field->unit, "value",
			       field->unit == JFR_DATA_AMOUNT ? "BYTES" : "TICKS");
}

static void put_type(struct tree *tree, enum jfr_type number)
{
	const struct type *type = &types[number];
	bool is_event = type->super && strcmp(type->super, EVENT) == 0;
	bool is_unit =
		number == JFR_TIMESTAMP || number == JFR_TIMESPAN || number == JFR_DATA_AMOUNT;
	AUTO_FREE char *id = xformat("%d", number);
	u32 fields = 0;

	while (fields < MOST_FIELDS && type->fields[fields].name)
		fields++;
	ELEMENT(tree, "class", fields + !!type->label + is_event + is_unit, { "name", type->name },
		{ "id", id }, { "superType", type->super },
		{ "simpleType", type->simple ? "true" : NULL });
	for (u32 i = 0; i < fields; i++)
		put_field(tree, &type->fields[i]);
	if (type->label)
		put_annotation(tree, JFR_LABEL, "value", type->label);
	if (is_event)
		put_annotation(tree, JFR_CATEGORY, "value-0", "Profiling");
	if (is_unit)
		put_annotation(tree, JFR_CONTENT_TYPE, "value", NULL);
}

void jfr_put_metadata(jfr_bytes *out, enum jfr_type end)
{
	const u64 start = 0, duration = 0, version = 1;
	AUTO_VEC jfr_bytes fields = { 0 };
	struct tree tree = { 0 };

	ELEMENT(&tree, "root", 2, { NULL, NULL });
	ELEMENT(&tree, "metadata", end - JFR_BOOLEAN, { NULL, NULL });
	for (enum jfr_type type = JFR_BOOLEAN; type < end; type++)
		put_type(&tree, type);
	ELEMENT(&tree, "region", 0, { "locale", "en_US" }, { "gmtOffset", "0" });

	JFR_PUT(&fields, start, duration, version, pool_count(&tree.strings));
	for (u32 id = 1; id <= pool_count(&tree.strings); id++)
		jfr_put_string(&fields, pool_get(&tree.strings, id));
	jfr_put_bytes(&fields, &tree.elements);
	jfr_put_record(out, JFR_METADATA, &fields);
	pool_deinit(&tree.strings);
	vec_free(&tree.elements);
}
