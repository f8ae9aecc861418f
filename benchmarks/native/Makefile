# Builds the peers into the repository's build folder. An Eigen peer takes 10 to 20 seconds a size.
include flags.mk
OUT := ../../build/peers/$(KERNELS)
EIGEN ?= /usr/include/eigen3
# The folder that holds BLASFEO's include and lib.
BLASFEO ?= ../../build/blasfeo
WITH_EIGEN = mkdir -p $(OUT) && $(CXX) -std=c++17 $(FLAGS) -fvisibility-inlines-hidden -I$(EIGEN) -DSTATES=$* $< -o $@

$(OUT)/eigen_%.so: ../solvers/peer/eigen.cpp
	$(WITH_EIGEN)

$(OUT)/one_input_%.so: ../solvers/peer/eigen.cpp
	$(WITH_EIGEN) -DINPUTS=1

$(OUT)/blasfeo.so: ../solvers/peer/blasfeo.cpp | $(BLASFEO)
	mkdir -p $(OUT) && $(CXX) -std=c++17 $(FLAGS) -I$(BLASFEO)/include $< -L$(BLASFEO)/lib -Wl,-rpath,$(abspath $(BLASFEO)/lib) -lblasfeo -o $@

$(BLASFEO):
	micromamba create -y -q -p $(abspath $@) -c conda-forge libblasfeo

$(OUT)/training_%.so: ../training/peer/training.cpp
	$(WITH_EIGEN)

$(OUT)/inlined_training_%.so: ../training/peer/training.cpp
	$(WITH_EIGEN) '-DINLINING=[[gnu::flatten]]'

$(OUT)/shortcut_training_%.so: ../training/peer/training.cpp
	$(WITH_EIGEN) '-DINLINING=[[gnu::flatten]]' -DSHORTCUTS=true

$(OUT)/finite_%.so: ../finite/peer/finite.cpp
	$(WITH_EIGEN)

$(OUT)/rollouts_%.so: ../rollouts/peer/rollouts.cpp ../rollouts/peer/normals.h
	$(WITH_EIGEN)

$(OUT)/fleet_%.so: ../fleet/peer/fleet.cpp
	$(WITH_EIGEN)

$(OUT)/peak_%.so: ../solvers/peer/peak.c
	mkdir -p $(OUT) && $(CC) $(FLAGS) -DLANES=$* $< -o $@
