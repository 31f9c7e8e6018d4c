ROCM_PATH ?= /opt/rocm
GPU_TARGETS ?= gfx906 gfx908
FLAGS = $(foreach target,$(GPU_TARGETS),"--offload-arch=$(target)") -I$(NCCL_HOME)/include
LIBS = -L$(NCCL_HOME)/lib -L$(ROCM_PATH)/lib -lrccl
ifeq ($(MPI),1)
FLAGS += -DMPI_SUPPORT -I$(MPI_HOME)/include
LIBS += -L$(MPI_HOME)/lib -lmpi
endif

all: build/all_reduce_perf build/alltoall_perf

build/perf.cpp: perf.c
	mkdir -p build
	hipify-perl $< >$@

build/%_perf: build/perf.cpp
	$(ROCM_PATH)/llvm/bin/amdclang++ $(FLAGS) -o $@ $< $(LIBS)
