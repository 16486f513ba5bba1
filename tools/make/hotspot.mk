# The HotSpot workloads. They are built once, for Java 8, and run on every JDK.

JDK ?= /usr/lib/jvm/java-17-openjdk-amd64
HOTSPOT := $(OUT)/workloads/hotspot
HOTSPOT_SOURCE := tests/workloads/hotspot

WORKLOADS += $(addprefix $(HOTSPOT)/,Demo.class libdemo.so libchain.so single_step)

# One run of javac makes all the classes.
$(HOTSPOT)/Demo.class: $(wildcard $(HOTSPOT_SOURCE)/*.java)
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -g -d $(@D) $^

$(HOTSPOT)/lib%.so: $(HOTSPOT_SOURCE)/%.c
	@mkdir -p $(@D)
	$(call say,CC)gcc -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -shared -fPIC \
		-fomit-frame-pointer -fno-optimize-sibling-calls \
		-I$(JDK)/include -I$(JDK)/include/linux $< -o $@

$(HOTSPOT)/single_step: $(OUT)/obj/$(HOTSPOT_SOURCE)/single_step.o $(LIB)
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
