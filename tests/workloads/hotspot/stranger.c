/* A library that has the first of HotSpot's tables, and none of the rest. */
const void *gHotSpotVMStructs;

int JNI_CreateJavaVM(void)
{
	return -1;
}
