#include "export/origin.h"

#include "base/text.h"
#include "export/layers.h"
#include "export/measure.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static bool starts_with_any(const char *text, const char *const *starts)
{
	while (*starts && !starts_with(text, *starts))
		starts++;
	return *starts;
}

static bool contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts;
}

/* Other packages begin with a host's name, which has a dot, or with their module's own name. */
static bool is_go_standard(const struct symbol *frame)
{
	const char *ending = strrchr(frame->file, '.');

	return ending && (strcmp(ending, ".go") == 0 || strcmp(ending, ".s") == 0) &&
	       starts_with_any(frame->name,
			       LIST("runtime.", "runtime/", "syscall.", "internal/", "os.", "os/",
				    "net.", "net/", "io.", "bufio.", "sync.", "time.", "fmt.",
				    "crypto/", "database/sql.", "encoding/"));
}

static enum origin native_origin(const struct symbol *frame)
{
	if (starts_with_any(basename(frame->module),
			    LIST("libc.", "libc-", "ld-", "libpthread", "libm.", "libstdc++",
				 "libc++", "libgcc", "[vdso]")) ||
	    starts_with_any(frame->name,
			    LIST("std::", "core::", "alloc::", "<std::", "<core::", "__")) ||
	    is_go_standard(frame))
		return ORIGIN_SYSTEM;
	if (frame_layers(frame) & LAYER_RUNTIME ||
	    contains_any(frame->module, LIST("/lib/", "/lib64/")) ||
	    contains_any(frame->file, LIST("/pkg/mod/", "/.cargo/registry/")))
		return ORIGIN_NATIVE_LIBRARY;
	return ORIGIN_NATIVE_PROGRAM;
}

static enum origin java_origin(const char *name)
{
	if (starts_with_any(name, LIST("java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.",
				       "scala.", "clojure.")))
		return ORIGIN_STANDARD_LIBRARY;
	if (starts_with_any(name, LIST("jakarta.", "org.apache.", "org.springframework.",
				       "org.eclipse.", "org.hibernate.", "org.postgresql.",
				       "org.slf4j.", "com.google.", "com.mysql.", "com.fasterxml.",
				       "com.zaxxer.", "io.netty.", "io.grpc.", "io.vertx.",
				       "ch.qos.", "okhttp3.", "okio.", "reactor.", "kotlinx.")))
		return ORIGIN_PACKAGE;
	return ORIGIN_PROGRAM;
}

static enum origin script_origin(const char *file)
{
	/* A package's command is a short script in a bin folder, at the root of all its stacks. */
	if (contains_any(file, LIST("site-packages/", "dist-packages/", "node_modules/", "/gems/",
				    "/vendor_ruby/", "/share/nodejs/", "/bin/")))
		return ORIGIN_PACKAGE;
	if (!*file || starts_with_any(file, LIST("node:", "<frozen ", "<internal:")) ||
	    contains_any(file, LIST("/lib/python3", "/lib64/python3", "/lib/ruby/")))
		return ORIGIN_STANDARD_LIBRARY;
	return ORIGIN_PROGRAM;
}

enum origin frame_origin(const struct symbol *frame)
{
	if (frame->language == LANGUAGE_NATIVE)
		return native_origin(frame);
	if (!frame_is_managed_function(frame))
		return language_is_managed(frame->language) ? ORIGIN_NATIVE_LIBRARY : ORIGIN_NONE;
	if (frame->language == LANGUAGE_JAVA)
		return java_origin(frame->name);
	return frame->language == LANGUAGE_JIT ? ORIGIN_PROGRAM : script_origin(frame->file);
}

static bool is_named_like_an_allocator(const char *name)
{
	const char *const *part = LIST("malloc", "calloc", "realloc", "strdup", "strndup");
	size_t length = strlen(name);

	while (*part && !strcasestr(name, *part))
		part++;
	return *part ||
	       (length >= strlen("alloc") && !strcasecmp(name + length - strlen("alloc"), "alloc"));
}

/* These packages of Go's never wait, but they allocate much on behalf of their callers. */
static bool is_go_container(const char *name)
{
	return starts_with_any(
		name, LIST("bytes.", "strings.", "strconv.", "slices.", "maps.", "reflect."));
}

enum origin frame_origin_in(const struct profile *profile, u32 frame)
{
	struct symbol symbol = profile_frame(profile, frame);

	if (symbol.language == LANGUAGE_NATIVE && measure_of(profile) == MEASURE_BYTES &&
	    (is_named_like_an_allocator(symbol.name) || is_go_container(symbol.name)))
		return ORIGIN_SYSTEM;
	return frame_origin(&symbol);
}
