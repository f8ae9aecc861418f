# Fetches the peers' sources with pip, and builds them into the repository's build folder.
include ../../native/flags.mk
OUT := ../../../build/peers/$(KERNELS)
PYTHON ?= python3
DAQP := $(OUT)/daqp-0.12.1
TINYMPC := $(OUT)/tinympc-0.0.8
TINY := $(TINYMPC)/tinympc/TinyMPC

.PRECIOUS: $(OUT)/%/PKG-INFO

$(OUT)/%/PKG-INFO:
	$(PYTHON) -m pip download --quiet --no-deps --no-binary daqp,tinympc --dest $(OUT) $(subst -,==,$*)
	tar -xmf $(OUT)/$*.tar.gz -C $(OUT)

# The further flags are those of DAQP's own build.
$(OUT)/lookahead_daqp.so: daqp.c flight.h $(DAQP)/PKG-INFO
	$(CC) $(FLAGS) -flto=auto -fassociative-math -fno-signed-zeros -fno-trapping-math -I$(DAQP)/csrc/include \
		$< $(filter-out %/multistage.c,$(wildcard $(DAQP)/csrc/src/*.c)) -lm -o $@

# TinyMPC ships with matrices of dynamic size. It is faster with the fixed sizes that its comments give.
$(OUT)/lookahead_tinympc_%.so: tinympc.cpp flight.h $(TINYMPC)/PKG-INFO
	cp -r $(TINY)/src/tinympc/. $@.src
	sed -E -i -e 's,tiny(Matrix|Vector) (\w+); +// (nx|nu) x (N-1|N|nx|nu|1)\b.*,Matrix<tinytype\, \3\, \4> \2;,' \
		-e '/^ *Matrix</{s/\bnx\b/12/g;s/\bnu\b/4/g;s/\bN\b/$*+1/g}' $@.src/types.hpp
	$(CXX) -std=c++17 $(FLAGS) -I$@.src -I$(TINY)/include/Eigen $< -o $@
