# Times plans on a simulated cluster. Only scripts/simulate builds it, having installed SimGrid.
# smpirun loads it both as the platform and as the program.
$(BUILD)/tests/simgrid-time.so: $(call objects,$(wildcard tests/simgrid/*.cpp)) $(call layer,base collective)
	$(call say,LINK) $(LINK) -shared -o $@ $^ -lsimgrid
