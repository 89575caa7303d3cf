# The loops must vectorise whatever CXXFLAGS says; under a sanitizer they cannot. Nor may it
# bring back fused multiply-add.
ALONE += src/memory/loops.cpp
$(call objects,src/memory/loops.cpp): private ALL_CXXFLAGS += \
  $(if $(SANITIZE),-O1,-O3 -fno-trapping-math) -ffp-contract=off
