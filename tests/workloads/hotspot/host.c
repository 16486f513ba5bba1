/*
 * host LIBRARY [CLASSPATH]: loads a JVM's library and spins without starting it. After a line on
 * its input, it starts the JVM in its own process and runs Twins.
 */
#include <dlfcn.h>
#include <jni.h>
#include <poll.h>
#include <stdlib.h>

static __attribute__((noinline, noipa)) void wait_for_input(void)
{
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0)) {
		for (int i = 0; i < 1000000; i++)
			__asm__ volatile("");
	}
}

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	jint (*create)(JavaVM * *vm, JNIEnv * *env, JavaVMInitArgs * args);
	JavaVMOption option = { 0 };
	JavaVMInitArgs args = { JNI_VERSION_1_8, 1, &option, JNI_FALSE };
	JavaVM *vm;
	JNIEnv *env;
	jclass class;

	if (!library)
		return 1;
	puts("ready");
	fflush(stdout);
	wait_for_input();

	create = dlsym(library, "JNI_CreateJavaVM");
	if (argc < 3 || asprintf(&option.optionString, "-Djava.class.path=%s", argv[2]) < 0 ||
	    create(&vm, &env, &args))
		return 1;
	class = (*env)->FindClass(env, "Twins");
	(*env)->CallStaticVoidMethod(
		env, class, (*env)->GetStaticMethodID(env, class, "main", "([Ljava/lang/String;)V"),
		NULL);
	return 1;
}
