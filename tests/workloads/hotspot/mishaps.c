/* The native methods of Mishaps.java. */
#include <jvmti.h>
#include <stdlib.h>

#define METHOD_SLOT (-3)

JNIEXPORT void JNICALL Java_Mishaps_redefine(JNIEnv *env, jclass class, jclass old,
					     jbyteArray array)
{
	static jvmtiEnv *tools;
	jbyte *bytes = (*env)->GetByteArrayElements(env, array, NULL);
	jvmtiClassDefinition new = { old, (*env)->GetArrayLength(env, array), (void *)bytes };
	JavaVM *vm;

	(void)class;
	if (!tools &&
	    ((*env)->GetJavaVM(env, &vm) || (*vm)->GetEnv(vm, (void **)&tools, JVMTI_VERSION_1_2) ||
	     (*tools)->AddCapabilities(tools, &(jvmtiCapabilities){ .can_redefine_classes = 1 })))
		abort();
	if ((*tools)->RedefineClasses(tools, 1, &new))
		abort();
	(*env)->ReleaseByteArrayElements(env, array, bytes, JNI_ABORT);
}

JNIEXPORT void JNICALL Java_Mishaps_spoilCaller(JNIEnv *env, jclass class, jlong method)
{
	jlong *volatile **own = __builtin_frame_address(0);

	(void)env;
	(void)class;
	/* Past the frame that the interpreter made for this native method. */
	own[0][0][METHOD_SLOT] = method;
	puts("ready");
	fflush(stdout);
	for (;;)
		__asm__ volatile("");
}
