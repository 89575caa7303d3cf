# What is installed with the C library.
$(call installs,755,$(BUILD)/lib/$(LIBRARY_FILE),$(libdir)/$(LIBRARY_FILE))
$(call installs_link,$(LIBRARY_FILE),$(libdir)/$(SONAME))
$(call installs_link,$(SONAME),$(libdir)/libferry.so)
$(call installs_template,packaging/ferry.pc.in,$(libdir)/pkgconfig/ferry.pc)

$(foreach header,$(wildcard include/*.h include/ferry/*.h include/ferry/*.hpp), \
  $(call installs,644,$(header),$(includedir)/$(header:include/%=%)))

man_folder = $(mandir)/man$(subst .,,$(suffix $(1)))
$(foreach page,$(wildcard man/*.[1-9]), \
  $(call installs,644,$(page),$(call man_folder,$(page))/$(notdir $(page))))
