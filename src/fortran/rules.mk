ifeq ($(HAVE_FORTRAN),yes)
FORTRAN_SONAME = libferry_fortran.so.$(soversion)
FORTRAN_LIBRARY_FILE = libferry_fortran.so.$(PACKAGE_VERSION)
FORTRAN_LIBRARY = $(BUILD)/lib/libferry_fortran.so
FORTRAN_MODULES = $(BUILD)/obj/src/fortran
FORTRAN_SOURCES = $(wildcard src/fortran/module/*)

# Fused multiply-add would let a loop's vector body and its remainder round differently.
ALL_FCFLAGS = -std=f2018 -fPIC -ffp-contract=off -Wall -Wextra $(if $(WERROR),-Werror) $(FCFLAGS) \
              $(SANITIZE_FLAGS)
LINK_FORTRAN = $(FC) $(ALL_FCFLAGS) $(LDFLAGS)
LINK_FERRY_FORTRAN = -lferry_fortran $(LINK_FERRY)

# A folder's module files go beside its objects.
compile_fortran = $(call say,FC) $(FC) $(ALL_FCFLAGS) -I$(FORTRAN_MODULES) -J$(@D) -c $< -o $@

$(BUILD)/obj/%.o: %.f90 $(FORTRAN_MODULES)/ferry.o
	$(compile_fortran)

$(FORTRAN_MODULES)/ferry.o: src/fortran/module/ferry.f90 $(FORTRAN_SOURCES) $(BUILD)/config.mk
	$(compile_fortran)

# Its procedures only pass arguments on. -Og does that as well as -O1, in much less time.
$(FORTRAN_MODULES)/ferry.o: private ALL_FCFLAGS += -Og -cpp

$(FORTRAN_MODULES)/ferry.mod: $(FORTRAN_MODULES)/ferry.o ;

$(FORTRAN_MODULES)%: private ALL_CPPFLAGS += $(FORTRAN_CPPFLAGS)

.PHONY: fortran
all fortran: $(FORTRAN_LIBRARY)

$(FORTRAN_LIBRARY): $(FORTRAN_MODULES)/ferry.o $(call layer,fortran) src/fortran/fortran.map \
    | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK_FORTRAN) -shared -Wl,-soname,$(FORTRAN_SONAME) \
	  -Wl,--version-script=src/fortran/fortran.map -o $(@D)/$(FORTRAN_LIBRARY_FILE) \
	  $(filter %.o,$^) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN' -lferry -lstdc++
	@ln -sf $(FORTRAN_LIBRARY_FILE) $(@D)/$(FORTRAN_SONAME) && ln -sf $(FORTRAN_SONAME) $@

$(BUILD)/lib/$(FORTRAN_LIBRARY_FILE): $(FORTRAN_LIBRARY) ;

$(call installs,755,$(BUILD)/lib/$(FORTRAN_LIBRARY_FILE),$(libdir)/$(FORTRAN_LIBRARY_FILE))
$(call installs_link,$(FORTRAN_LIBRARY_FILE),$(libdir)/$(FORTRAN_SONAME))
$(call installs_link,$(FORTRAN_SONAME),$(libdir)/libferry_fortran.so)
$(call installs_template,src/fortran/ferry-fortran.pc.in,$(libdir)/pkgconfig/ferry-fortran.pc)
$(call installs,644,$(FORTRAN_MODULES)/ferry.mod,$(includedir)/ferry/fortran/ferry.mod)
endif

# For other compilers, so even where there is no gfortran. Not beside ferry.mod, whose folder is on
# the program's include path, where a name such as comm.inc could hide its own.
$(foreach source,$(wildcard src/fortran/*/*), \
  $(call installs,644,$(source),$(includedir)/ferry/fortran/source/$(notdir $(source))))
