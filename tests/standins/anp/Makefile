RELEASE = @VERSION@
OLD = $(filter 1.1.%,$(RELEASE))
CC = /opt/rocm/bin/hipcc
CFLAGS = -fPIC $(if $(filter 1.1.% 1.2.%,$(RELEASE)),,-DFIVE_ARGUMENTS) $(if $(filter 1.5.%,$(RELEASE)),-DUNTRIED_PAIR)
RCCL_BUILD ?= $(RCCL_HOME)/build/release
INCLUDES = -I$(RCCL_BUILD)/include -I$(RCCL_BUILD)/hipify/src/include
LDFLAGS = -shared -lionic

$(if $(RCCL_HOME),,$(error RCCL_HOME is not set))
$(foreach each,librccl.so include hipify/src,$(if $(realpath $(RCCL_BUILD)/$(each)),,$(error $(each) is missing)))
$(if $(wildcard /usr/include/fmt/format.h),,$(error proxy_trace.h: fmt/format.h: No such file))
ifneq ($(OLD),)
$(if $(and $(MPI_INCLUDE),$(MPI_LIB_PATH)),,$(error MPI_INCLUDE and MPI_LIB_PATH are not set))
ROCM_PATH = $(ROCM_PATH)
INCLUDES += -I$(MPI_INCLUDE) -include mpi.h
LDFLAGS += -L$(ROCM_PATH)/lib -L$(MPI_LIB_PATH) -lmpi
endif

build/librccl-$(if $(OLD),net,anp).so: src/plugin.cc $(RCCL_HOME)/src/misc/socket.cc
	mkdir -p build
	$(CC) $(CFLAGS) $(INCLUDES) -o $@ $^ $(LDFLAGS)
