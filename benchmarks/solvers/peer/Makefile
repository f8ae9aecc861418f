# Builds the peers into the repository's build folder. A size takes 10 to 20 seconds.
OUT := ../../../build/peers
FLAGS := -O3 -march=native -DNDEBUG -shared -fPIC -fno-semantic-interposition -w
EIGEN ?= /usr/include/eigen3

$(OUT)/eigen_%.so: eigen.cpp | $(OUT)
	$(CXX) -std=c++17 $(FLAGS) -fvisibility-inlines-hidden -I$(EIGEN) -DSTATES=$* $< -o $@

$(OUT)/peak_%.so: peak.c | $(OUT)
	$(CC) $(FLAGS) -DLANES=$* $< -o $@

$(OUT):
	mkdir -p $@
