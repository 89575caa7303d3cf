# What is installed with the C library.
$(call installs,755,$(BUILD)/lib/$(LIBRARY_FILE),$(libdir)/$(LIBRARY_FILE))
$(call installs_link,$(LIBRARY_FILE),$(libdir)/$(SONAME))
$(call installs_link,$(SONAME),$(libdir)/libferry.so)

$(foreach header,$(wildcard include/*.h include/ferry/*.h include/ferry/*.hpp include/ferry/*/*.hpp), \
  $(call installs,644,$(header),$(includedir)/$(header:include/%=%)))

modulefilesdir ?= $(datarootdir)/modulefiles
$(call installs_template,packaging/modulefile.in,$(modulefilesdir)/ferry/$(PACKAGE_VERSION))
$(call installs_template,packaging/ferry.pc.in,$(libdir)/pkgconfig/ferry.pc)
$(foreach name,FerryConfig FerryConfigVersion, \
  $(call installs_template,packaging/$(name).cmake.in,$(libdir)/cmake/Ferry/$(name).cmake))

# $(call installs_man_name,PAGE,NAME): the page itself under its own name, and a link under others.
installs_man_name = $(if $(filter man/$(2)$(suffix $(1)),$(1)), \
  $(call installs,644,$(1),$(man_path)),$(call installs_link,$(notdir $(1)),$(man_path)))
man_path = $(mandir)/man$(subst .,,$(suffix $(1)))/$(2)$(suffix $(1))
$(foreach pair,$(shell packaging/man-names man/*.[1-9]), \
  $(call installs_man_name,$(firstword $(subst :, ,$(pair))),$(lastword $(subst :, ,$(pair)))))

# Folders that hold nothing but Ferry's files.
$(call uninstalls_folder,$(includedir)/ferry)
$(call uninstalls_folder,$(libdir)/cmake/Ferry)
$(call uninstalls_folder,$(modulefilesdir)/ferry)

# The tracked files as they are now, and configure. The same files give the same bytes.
TARBALL_NAME = ferry-$(shell sed -n 's/^AC_INIT.[^,]*, *.\([^]]*\).*/\1/p' configure.ac)

dist: configure
	@test -e .git || { echo 'make dist needs a clone' >&2; false; }
	@mkdir -p $(BUILD)
	{ git ls-files -z && printf 'configure\0'; } | tar --null --files-from=- --create \
	  --transform='s,^,$(TARBALL_NAME)/,S' --owner=0 --group=0 --numeric-owner --mode=a+rX,u+w,go-w \
	  --mtime=@$$(git log -1 --format=%ct) --use-compress-program='gzip -9n' \
	  --file=$(BUILD)/$(TARBALL_NAME).tar.gz

distcheck:
	BUILD=$(BUILD) tests/rigs/package tarball
