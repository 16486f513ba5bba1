/* A program that embeds Python and is not called so. It runs its argument after a line of input. */
#include <Python.h>

__attribute__((noipa)) static int native_host(const char *source)
{
	return PyRun_SimpleString(source);
}

/* Its real type is internal. */
extern char _PyRuntime[];

int main(int argc, char **argv)
{
	/* The linker moves these out of the library, and into the program. */
	void *volatile used[] = { _PyRuntime, &PyCode_Type, &PyUnicode_Type, &PyBytes_Type };

	(void)used;
	Py_Initialize();
	puts("ready");
	fflush(stdout);
	getchar();
	return argc == 2 ? native_host(argv[1]) : 2;
}
