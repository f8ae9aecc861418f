# With MFLQ_KERNELS=avx2 the peers lose AVX-512 too, but keep this processor's tuning.
KERNELS := $(or $(MFLQ_KERNELS),native)
FLAGS := -O3 -march=native $(if $(filter avx2,$(KERNELS)),-mno-avx512f) -fno-math-errno -DNDEBUG -shared -fPIC -fno-semantic-interposition -w
