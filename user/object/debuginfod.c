#include "object/debuginfod.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "os/files.h"
#include "os/http.h"

/* The defaults of elfutils, in seconds. */
#define DEFAULT_TIMEOUT 90
#define DEFAULT_MISS_AGE 600
#define DEFAULT_UNUSED_AGE (7L * 24 * 3600)
/* A server must send this many bytes within DEBUGINFOD_TIMEOUT. */
#define LEAST_PROGRESS (100L << 10)
#define REDIRECT_LIMIT 8L
#define SETTINGS_SIZE_LIMIT (64 << 10)

enum answer {
	ANSWER_FILE,
	ANSWER_NOT_FOUND,
	ANSWER_FAILED
};

static long number_or(const char *text, long otherwise)
{
	u64 number;

	return text && text_to_number(text, 0, LONG_MAX, &number) ? (long)number : otherwise;
}

/* The caller frees it. */
static char *cache_folder(void)
{
	const char *given = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";
	AUTO_FREE char *old = xformat("%s/.debuginfod_client_cache", home);

	if (given && *given)
		return xdup_string(given);
	if (access(old, F_OK) == 0)
		return TAKE(old);
	return caches && *caches ? xformat("%s/debuginfod_client", caches)
				 : xformat("%s/.cache/debuginfod_client", home);
}

/* Each setting of the cache is a file in it that holds a number. */
static long cache_setting(const char *cache, const char *name, long otherwise)
{
	AUTO_FREE char *path = xformat("%s/%s", cache, name), *text = NULL;

	if (file_read_path(path, SETTINGS_SIZE_LIMIT, &text, NULL) == 0)
		text[strcspn(text, "\n")] = '\0';
	return number_or(text, otherwise);
}

static void remove_unused_files(const char *cache)
{
	time_t oldest = time(NULL) - cache_setting(cache, "max_unused_age_s", DEFAULT_UNUSED_AGE);
	AUTO_FREE char *pattern = xformat("%s/[0-9a-f]*/debuginfo*", cache);
	CLEANUP(globfree) glob_t files = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *path = files.gl_pathv[i];
		struct stat status;

		if (lstat(path, &status) || status.st_atime >= oldest || unlink(path))
			continue;
		*strrchr(path, '/') = '\0';
		rmdir(path);
	}
}

static struct curl_slist *read_headers(void)
{
	const char *path = getenv("DEBUGINFOD_HEADERS_FILE");
	struct curl_slist *headers = NULL;
	AUTO_FREE char *text = NULL;

	if (!path || file_read_path(path, SETTINGS_SIZE_LIMIT, &text, NULL))
		return NULL;
	for (char *rest = text, *line; (line = strtok_r(NULL, "\r\n", &rest));)
		headers = curl_slist_append(headers, line);
	return headers;
}

static void set_limits(CURL *curl)
{
	long timeout = number_or(getenv("DEBUGINFOD_TIMEOUT"), DEFAULT_TIMEOUT);

	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, timeout ? LEAST_PROGRESS / timeout : 0);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, number_or(getenv("DEBUGINFOD_MAXTIME"), 0));
	curl_easy_setopt(curl, CURLOPT_MAXFILESIZE, number_or(getenv("DEBUGINFOD_MAXSIZE"), 0));
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, REDIRECT_LIMIT);
}

static enum answer ask_server(const char *server, const char *build_id, FILE *out)
{
	AUTO_FREE char *url = xformat("%s%sbuildid/%s/debuginfo", server,
				      ends_with(server, "/") ? "" : "/", build_id);
	struct curl_slist *headers = read_headers();
	CURL *curl = http_transfer_create();
	long status = 0;
	CURLcode code;

	set_limits(curl);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
	code = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	if (code == CURLE_OK)
		return ANSWER_FILE;
	log_debug("debuginfod: %s: %s", build_id, curl_easy_strerror(code));
	return status == 404 || code == CURLE_FILE_COULDNT_READ_FILE ? ANSWER_NOT_FOUND
								     : ANSWER_FAILED;
}

/* Leaves `out` empty unless a server has the file. Not found means that all of them said so. */
static enum answer ask_servers(const char *servers, const char *build_id, FILE *out)
{
	AUTO_FREE char *list = xdup_string(servers);
	enum answer result = ANSWER_NOT_FOUND;

	for (char *rest = list, *server; (server = strtok_r(NULL, " \n", &rest));) {
		enum answer answer = ask_server(server, build_id, out);

		if (fflush(out))
			return ANSWER_FAILED;
		if (answer == ANSWER_FILE)
			return answer;
		if (fseek(out, 0, SEEK_SET) || ftruncate(fileno(out), 0))
			return ANSWER_FAILED;
		result = answer == ANSWER_FAILED ? answer : result;
	}
	return result;
}

/* The file gets its name only when it is whole, since other programs read the cache too. */
static void download(const char *servers, const char *build_id, const char *path)
{
	AUTO_FREE char *partial = xformat("%s.XXXXXX", path);
	AUTO_FCLOSE FILE *out = NULL;

	out = fdopen(mkostemp(partial, O_CLOEXEC), "w");
	if (!out)
		log_debug("debuginfod: cannot write %s: %m", path);
	else if (ask_servers(servers, build_id, out) == ANSWER_FAILED || rename(partial, path))
		unlink(partial);
}

/* An empty file says that no server had it, which is believed for a while. */
static bool is_cached(const char *cache, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 &&
	       (status.st_size || time(NULL) - status.st_mtime <
					  cache_setting(cache, "cache_miss_s", DEFAULT_MISS_AGE));
}

int debuginfod_open(const char *build_id)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	AUTO_FREE char *cache = NULL, *folder = NULL, *path = NULL;

	if (!servers || !*servers || !*build_id)
		return -1;
	cache = cache_folder();
	folder = xformat("%s/%s", cache, build_id);
	path = xformat("%s/debuginfo", folder);
	if (!is_cached(cache, path)) {
		remove_unused_files(cache);
		file_make_folders(folder);
		download(servers, build_id, path);
	}
	return open(path, O_RDONLY | O_CLOEXEC);
}
