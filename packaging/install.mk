# Each of these adds a file to `make install` and `make uninstall`. A DESTINATION is the file's
# whole path without DESTDIR, such as $(libdir)/x, and may hold spaces.
#
#   $(call installs,MODE,SOURCE,DESTINATION)
#   $(call installs_link,TARGET,DESTINATION)
#   $(call installs_template,SOURCE,DESTINATION)   fills in @libdir@ and the rest of TEMPLATE_NAMES
#   $(call installs_program,NAME)                  from $(BUILD)/bin

define newline


endef

quoted = '$(subst ','\'',$(1))'
staged = $(call quoted,$(DESTDIR)$(1))

# $(call install_step,COMMAND,DESTINATION): COMMAND ends where the staged path goes.
install_step = $(eval INSTALL_STEPS := $$(INSTALL_STEPS)$$(1) $$(call staged,$$(2))$$(newline)) \
               $(eval UNINSTALL_STEPS := $$(UNINSTALL_STEPS)rm -f $$(call staged,$$(2))$$(newline))

installs = $(eval install: $(2))$(call install_step,install -D -m $(1) $(2),$(3))
installs_program = $(call installs,755,$(BUILD)/bin/$(1),$(bindir)/$(1))
installs_link = $(call install_step,mkdir -p "$$(dirname $(call staged,$(2)))" && ln -sfn $(1),$(2))
installs_template = $(call install_step,$(call fill_in,$(1)) | install -D -m 644 /dev/stdin,$(2))

# Removes the folder, and those in it, unless something is left there.
uninstalls_folder = $(eval UNINSTALL_STEPS := $$(UNINSTALL_STEPS)test ! -d $$(call staged,$$(1)) || \
  find $$(call staged,$$(1)) -type d -empty -delete$$(newline))

TEMPLATE_NAMES = prefix bindir libdir includedir mandir version soversion
version = $(PACKAGE_VERSION)
space = $(subst ,, )
# For sed; and pkg-config wants a backslash before a space.
escaped = $(subst $(space),$(if $(filter %.pc.in,$(1)),\\) ,$(subst |,\|,$(subst &,\&,$(subst \,\\,$(2)))))
fill_in = sed $(foreach name,$(TEMPLATE_NAMES), \
            -e $(call quoted,s|@$(name)@|$(call escaped,$(1),$($(name)))|g)) $(1)

ifeq ($(V),)
.SILENT: install uninstall
endif

install: all
	$(INSTALL_STEPS)
	@echo Installed Ferry in $(call staged,$(prefix))

uninstall:
	$(UNINSTALL_STEPS)
